// SPDX-License-Identifier: MIT
#include "proto/json.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

cJSON *json_u64(uint64_t value)
{
	char digits[24];
	char *first = digits + sizeof(digits) - 1;

	/* By hand: a large reply is mostly integers, and printf() would dominate its cost. */
	*first = '\0';
	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	return cJSON_CreateRaw(first);
}

void json_add_u64(cJSON *object, const char *name, uint64_t value)
{
	cJSON_AddItemToObject(object, name, json_u64(value));
}

void json_add_text(cJSON *object, const char *name, const char *text)
{
	cJSON_AddItemToObject(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_time(cJSON *object, const char *name, double unix_seconds)
{
	char digits[32];

	if (unix_seconds == 0 || !isfinite(unix_seconds)) {
		cJSON_AddNullToObject(object, name);
		return;
	}
	snprintf(digits, sizeof(digits), "%.3f", unix_seconds);
	cJSON_AddRawToObject(object, name, digits);
}

cJSON *json_append_object(cJSON *array)
{
	cJSON *object = cJSON_CreateObject();

	cJSON_AddItemToArray(array, object);
	return object;
}

void json_append_text(cJSON *array, const char *text)
{
	cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

/* A second pass over text that cJSON accepted. It also refuses what cJSON lets through. */
struct scan {
	const char *at, *end;
};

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
			return false;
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
		if (byte == '"' && !scan_string(scan))
			return false;
	}
	return true;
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

	struct scan scan = { text, rest.at };

	while (scan_take(&rest, " \t\r\n"))
		continue;
	if (rest.at == rest.end && keep_digits(value, &scan) && scan_to_number(&scan))
		return value;
	cJSON_Delete(value);
	return NULL;
}

const char *json_number_text(const cJSON *number)
{
	return cJSON_IsNumber(number) || cJSON_IsRaw(number) ? number->valuestring : NULL;
}

static void digits_to_raw(cJSON *value)
{
	if (cJSON_IsNumber(value) && value->valuestring)
		value->type = (value->type & ~cJSON_Number) | cJSON_Raw;
	for (cJSON *child = value->child; child; child = child->next)
		digits_to_raw(child);
}

char *json_print_exact(const cJSON *value)
{
	cJSON *copy = cJSON_Duplicate(value, true);

	if (!copy)
		return xstrdup("null");
	digits_to_raw(copy);

	char *text = cJSON_PrintUnformatted(copy);

	cJSON_Delete(copy);
	return text;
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

	if (cJSON_IsRaw(field))
		return strtod(field->valuestring, NULL);
	return cJSON_IsNumber(field) ? field->valuedouble : NAN;
}
