// SPDX-License-Identifier: MIT
#include "proto/json_writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define NUMBER_MAX 32
#define LONGEST_ESCAPE 6

static void append(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text));
}

static char *write_escape(char *end, char byte)
{
	static const char bytes[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *known = strchr(bytes, byte);

	return end + (known ? sprintf(end, "\\%c", letters[known - bytes])
			    : sprintf(end, "\\u%04x", byte));
}

static void append_string(struct buffer *out, const char *text)
{
	char *start = buffer_room(out, LONGEST_ESCAPE * strlen(text) + sizeof("\"\""));
	char *end = start;

	*end++ = '"';
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
			end = write_escape(end, *text);
		else
			*end++ = *text;
	*end++ = '"';
	out->length += end - start;
}

/* By hand: a large reply is mostly integers, and printf() would dominate its cost. */
static void append_integer(struct buffer *out, uint64_t value)
{
	char digits[NUMBER_MAX];
	char *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	buffer_append(out, first, digits + sizeof(digits) - first);
}

/* value / scale, where the scale is a power of ten. */
static void append_scaled(struct buffer *out, uint64_t value, uint64_t scale)
{
	append_integer(out, value / scale);
	if (value % scale)
		append(out, ".");
	while ((value %= scale)) {
		scale /= 10;
		*BUFFER_PUSH(out, char) = (char)('0' + value / scale);
	}
}

static void append_formatted(struct buffer *out, const char *format, double value)
{
	char digits[NUMBER_MAX];

	snprintf(digits, sizeof(digits), format, value);
	append(out, digits);
}

/* llround() would make the client link libm. */
static uint64_t nearest_whole(double value)
{
	return (uint64_t)(value + 0.5);
}

void json_put_name(struct buffer *out, const char *name)
{
	if (out->length && out->data[out->length - 1] != '{' && out->data[out->length - 1] != '[')
		append(out, ",");
	if (!name)
		return;
	append_string(out, name);
	append(out, ":");
}

static void put_literal(struct buffer *out, const char *name, const char *literal)
{
	json_put_name(out, name);
	append(out, literal);
}

void json_open_object(struct buffer *out, const char *name)
{
	put_literal(out, name, "{");
}

void json_close_object(struct buffer *out)
{
	append(out, "}");
}

void json_open_list(struct buffer *out, const char *name)
{
	put_literal(out, name, "[");
}

void json_close_list(struct buffer *out)
{
	append(out, "]");
}

void json_put_null(struct buffer *out, const char *name)
{
	put_literal(out, name, "null");
}

void json_put_bool(struct buffer *out, const char *name, bool value)
{
	put_literal(out, name, value ? "true" : "false");
}

void json_put_text(struct buffer *out, const char *name, const char *text)
{
	json_put_name(out, name);
	if (text)
		append_string(out, text);
	else
		append(out, "null");
}

void json_put_u64(struct buffer *out, const char *name, uint64_t value)
{
	json_put_name(out, name);
	append_integer(out, value);
}

void json_put_u64_if(struct buffer *out, const char *name, bool known, uint64_t value)
{
	if (known)
		json_put_u64(out, name, value);
	else
		json_put_null(out, name);
}

void json_put_fraction(struct buffer *out, const char *name, double value)
{
	json_put_name(out, name);
	if (value >= 1e12 || (value > 0 && value < 1e-3)) {
		append_formatted(out, value < 1 ? "%.9g" : "%.1f", value);
		return;
	}

	uint64_t scale = value < 1e3 ? 1000000000 : 1000000;
	uint64_t scaled = nearest_whole(value * (double)scale);

	append_scaled(out, scaled, scale);
	if (scaled % scale == 0)
		append(out, ".0");
}

void json_put_rounded(struct buffer *out, const char *name, double value)
{
	if (!isfinite(value)) {
		json_put_null(out, name);
		return;
	}
	put_literal(out, name, value < 0 ? "-" : "");
	append_scaled(out, nearest_whole(fabs(value) * 1e3), 1000);
}

void json_put_time(struct buffer *out, const char *name, double unix_seconds)
{
	if (unix_seconds == 0 || !isfinite(unix_seconds)) {
		json_put_null(out, name);
		return;
	}
	json_put_name(out, name);
	append_formatted(out, "%.3f", unix_seconds);
}

static void put_number(struct buffer *out, const char *name, double value)
{
	char digits[NUMBER_MAX];

	snprintf(digits, sizeof(digits), "%.15g", value);
	if (strtod(digits, NULL) != value)
		snprintf(digits, sizeof(digits), "%.17g", value);
	put_literal(out, name, isfinite(value) ? digits : "null");
}

/* The parser's limit on nesting bounds the depth. */
void json_put_tree(struct buffer *out, const char *name, const cJSON *value)
{
	bool is_object = cJSON_IsObject(value);

	if (is_object || cJSON_IsArray(value)) {
		put_literal(out, name, is_object ? "{" : "[");
		for (const cJSON *child = value->child; child; child = child->next)
			json_put_tree(out, is_object ? child->string : NULL, child);
		append(out, is_object ? "}" : "]");
	} else if (cJSON_IsNumber(value) && value->valuestring) {
		put_literal(out, name, value->valuestring);
	} else if (cJSON_IsNumber(value)) {
		put_number(out, name, value->valuedouble);
	} else if (cJSON_IsBool(value)) {
		json_put_bool(out, name, cJSON_IsTrue(value));
	} else {
		json_put_text(out, name, cJSON_GetStringValue(value));
	}
}

void json_put_written(struct buffer *out, const char *name, const struct buffer *value)
{
	json_put_name(out, name);
	buffer_append(out, value->data, value->length);
}

void json_move_written(struct buffer *to, struct buffer *from)
{
	if (from->length < 2)
		return;
	buffer_append(to, from->data, from->length - 1);
	from->data[0] = from->data[from->length - 1];
	from->length = 1;
}
