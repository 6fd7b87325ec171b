/* SPDX-License-Identifier: MIT */
/* Asking the simulated host, and checking what it says. */
#ifndef IOLENS_TEST_ANSWERS_H
#define IOLENS_TEST_ANSWERS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/host.h"

#define assert_near(actual, expected, tolerance)                                                   \
	do {                                                                                       \
		if (!(fabs((double)(actual) - (double)(expected)) <= (tolerance)))                 \
			fail_msg("%s is %.15g, not %.15g, in %s", #actual, (double)(actual),       \
				 (double)(expected), last_params);                                 \
	} while (0)
#define assert_field(object, name, expected) assert_near(json_number(object, name), expected, 0)
#define assert_no_data(object, name) assert_true(cJSON_IsNull(cJSON_GetObjectItem(object, name)))

static char *last_params;
static cJSON *last_answer;

/* Takes over the text. The answer lasts until the next one. */
static inline const cJSON *read_answer(char *text, const struct rpc_error *error)
{
	if (!text) {
		fail_msg("%s: %s", last_params, error->message);
		abort();
	}
	cJSON_Delete(last_answer);
	last_answer = json_parse_exact(text, strlen(text));
	if (!last_answer)
		fail_msg("not JSON: %s", text);
	free(text);
	return last_answer;
}

__attribute__((format(printf, 2, 3))) static inline const cJSON *
ask_method(const struct method *method, const char *format, ...)
{
	struct rpc_error error = { 0 };
	va_list args;

	va_start(args, format);
	char *params = xvasprintf(format, args);
	va_end(args);
	free(last_params);
	last_params = params;
	return read_answer(call_method(method, params, &error), &error);
}

#define ask(...) ask_method(&query_method, __VA_ARGS__)

static inline void assert_method_refused(const struct method *method, const char *params,
					 enum rpc_code code, const char *words)
{
	struct rpc_error error = { 0 };
	char *text = call_method(method, params, &error);

	if (text || error.code != code || !strstr(error.message, words))
		fail_msg("%s gave %d: %s", params, error.code, text ? text : error.message);
	free(text);
	rpc_error_clear(&error);
}

#define assert_refused(...) assert_method_refused(&query_method, __VA_ARGS__)

static inline const cJSON *item_of(const cJSON *object, const char *list, int index)
{
	return cJSON_GetArrayItem(json_field(object, list), index);
}

static inline int size_of(const cJSON *object, const char *list)
{
	return cJSON_GetArraySize(json_field(object, list));
}

static inline const cJSON *only_row(const cJSON *answer)
{
	assert_int_equal(size_of(answer, "rows"), 1);
	return item_of(answer, "rows", 0);
}

static inline const char *label_of(const cJSON *row, const char *label)
{
	return json_text(json_field(row, "labels"), label);
}

/* NULL when there is none. */
static inline const cJSON *row_with(const cJSON *answer, const char *label, const char *value)
{
	const cJSON *row;

	cJSON_ArrayForEach (row, json_field(answer, "rows"))
		if (strcmp(label_of(row, label), value) == 0)
			break;
	return row;
}

/* Null counts as 0. */
static inline double sum_over(const cJSON *object, const char *list, const char *field)
{
	const cJSON *item;
	double sum = 0;

	cJSON_ArrayForEach (item, json_field(object, list))
		sum += json_field(item, field) ? json_number(item, field) : 0;
	return sum;
}

static inline int stop_host(void **state)
{
	host_stop();
	return 0;
}

#endif
