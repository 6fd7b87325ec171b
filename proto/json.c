// SPDX-License-Identifier: MIT
#include "proto/json.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json_writer.h"
#include "proto/memory.h"

void json_add_text(cJSON *object, const char *name, const char *text)
{
	cJSON_AddItemToObject(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

/* A pass over the text, for what cJSON lets through or does not keep. The grammar is cJSON's. */
struct scan {
	const char *at, *end;
	long depth, max_depth;
	enum json_fault fault;
};

static bool scan_fail(struct scan *scan, enum json_fault fault)
{
	scan->fault = fault;
	return false;
}

static bool scan_take(struct scan *scan, const char *any_of)
{
	if (scan->at == scan->end || !*scan->at || !strchr(any_of, *scan->at))
		return false;
	scan->at++;
	return true;
}

static size_t scan_digits(struct scan *scan)
{
	const char *first = scan->at;

	while (scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9')
		scan->at++;
	return (size_t)(scan->at - first);
}

static bool scan_number(struct scan *scan)
{
	scan_take(scan, "-");

	const char *first = scan->at;
	size_t digits = scan_digits(scan);

	if (!digits || (digits > 1 && *first == '0'))
		return false;
	if (scan_take(scan, ".") && !scan_digits(scan))
		return false;
	if (!scan_take(scan, "eE"))
		return true;
	scan_take(scan, "+-");
	return scan_digits(scan) > 0;
}

/* Starts after the opening quote. \u0000 is refused, since it would cut the string short. */
static bool scan_string(struct scan *scan)
{
	while (scan->at < scan->end) {
		unsigned char byte = (unsigned char)*scan->at++;

		if (byte == '"' || byte < ' ')
			return byte == '"';
		if (byte != '\\' || scan_take(scan, "\"\\/bfnrt"))
			continue;
		if (!scan_take(scan, "u"))
			return false;
		for (int i = 0; i < 4; i++)
			if (!scan_take(scan, "0123456789abcdefABCDEF"))
				return false;
		if (memcmp(scan->at - 4, "0000", 4) == 0)
			return scan_fail(scan, JSON_HOLDS_NUL);
	}
	return false;
}

/* Stops at the next number, or at the end. */
static bool scan_to_number(struct scan *scan)
{
	while (scan->at < scan->end) {
		unsigned char byte = (unsigned char)*scan->at;

		if (byte == '-' || (byte >= '0' && byte <= '9'))
			break;
		if (byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n')
			return false;
		scan->at++;
		scan->depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
		if (scan->depth > scan->max_depth)
			return scan_fail(scan, JSON_TOO_DEEP);
		if (byte == '"' && !scan_string(scan))
			return false;
	}
	return true;
}

enum json_fault json_check(const char *text, size_t length, uint32_t max_depth)
{
	struct scan scan = { text, text + length, .max_depth = max_depth };

	while (scan.at < scan.end)
		if (!scan_to_number(&scan) || (scan.at < scan.end && !scan_number(&scan)))
			return scan.fault ? scan.fault : JSON_MALFORMED;
	return JSON_SOUND;
}

/* cJSON frees and copies the valuestring of any type, so a number can carry its digits there. */
static bool keep_digits(cJSON *value, struct scan *scan)
{
	if (cJSON_IsNumber(value)) {
		if (!scan_to_number(scan))
			return false;

		const char *first = scan->at;

		if (!scan_number(scan))
			return false;

		size_t length = (size_t)(scan->at - first);

		value->valuestring = memcpy(xcalloc(length + 1, 1), first, length);
	}
	for (cJSON *child = value->child; child; child = child->next)
		if (!keep_digits(child, scan))
			return false;
	return true;
}

cJSON *json_parse_exact(const char *text, size_t length)
{
	struct scan rest = { .end = text + length };
	cJSON *value = cJSON_ParseWithLengthOpts(text, length, &rest.at, false);

	if (!value)
		return NULL;

	struct scan scan = { text, rest.at, .max_depth = CJSON_NESTING_LIMIT };

	while (scan_take(&rest, " \t\r\n"))
		continue;
	if (rest.at == rest.end && keep_digits(value, &scan) && scan_to_number(&scan))
		return value;
	cJSON_Delete(value);
	return NULL;
}

const char *json_number_text(const cJSON *number)
{
	return cJSON_IsNumber(number) ? number->valuestring : NULL;
}

char *json_print_exact(const cJSON *value)
{
	struct buffer out = { 0 };

	json_put_tree(&out, NULL, value);
	return buffer_take_text(&out);
}

const cJSON *json_field(const cJSON *object, const char *name)
{
	if (!cJSON_IsObject(object))
		return NULL;

	const cJSON *field = cJSON_GetObjectItemCaseSensitive(object, name);

	return cJSON_IsNull(field) ? NULL : field;
}

const char *json_text(const cJSON *object, const char *name)
{
	return cJSON_GetStringValue(json_field(object, name));
}

double json_number(const cJSON *object, const char *name)
{
	const cJSON *field = json_field(object, name);

	return cJSON_IsNumber(field) ? field->valuedouble : NAN;
}
