// SPDX-License-Identifier: MIT
#include "daemon/answers/query/text.h"

#include <math.h>
#include <stdio.h>

#define NUMBER_MAX 32

void text_separate(struct buffer *out)
{
	if (out->length && out->data[out->length - 1] != '{' && out->data[out->length - 1] != '[')
		text_raw(out, ",");
}

void text_key(struct buffer *out, const char *name)
{
	text_separate(out);
	text_raw(out, "\"");
	text_raw(out, name);
	text_raw(out, "\":");
}

void text_string(struct buffer *out, const char *text)
{
	char *start = buffer_room(out, 6 * strlen(text) + 3);
	char *end = start;

	*end++ = '"';
	for (; *text; text++) {
		if ((unsigned char)*text < ' ') {
			end += sprintf(end, "\\u%04x", *text);
			continue;
		}
		if (*text == '"' || *text == '\\')
			*end++ = '\\';
		*end++ = *text;
	}
	*end++ = '"';
	out->length += end - start;
}

void text_integer(struct buffer *out, uint64_t value)
{
	char digits[NUMBER_MAX];
	char *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	buffer_append(out, first, digits + sizeof(digits) - first);
}

/* value / scale, where the scale is a power of ten. */
static void text_scaled(struct buffer *out, uint64_t value, uint64_t scale)
{
	text_integer(out, value / scale);
	if (value % scale)
		text_raw(out, ".");
	while ((value %= scale)) {
		scale /= 10;
		*BUFFER_PUSH(out, char) = (char)('0' + value / scale);
	}
}

void text_fraction(struct buffer *out, double value)
{
	if (value >= 1e12 || (value > 0 && value < 1e-3)) {
		char *room = buffer_room(out, NUMBER_MAX);

		out->length += snprintf(room, NUMBER_MAX, value < 1 ? "%.9g" : "%.1f", value);
		return;
	}

	uint64_t scale = value < 1e3 ? 1000000000 : 1000000;
	uint64_t scaled = llround(value * (double)scale);

	text_scaled(out, scaled, scale);
	if (scaled % scale == 0)
		text_raw(out, ".0");
}

void text_seconds(struct buffer *out, double seconds)
{
	if (seconds < 0)
		text_raw(out, "-");
	text_scaled(out, llround(fabs(seconds) * 1e3), 1000);
}
