// SPDX-License-Identifier: MIT
#include "client/lib/text.h"

#include "proto/label.h"
#include "proto/memory.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define ELLIPSIS "..."

char *text_vformat(const char *format, va_list args)
{
	va_list again;

	va_copy(again, args);
	int length = vsnprintf(NULL, 0, format, again);
	va_end(again);

	size_t size = length < 0 ? 1 : (size_t)length + 1;
	char *text = xcalloc(size, 1);

	vsnprintf(text, size, format, args);
	return text;
}

void text_append(char **text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *tail = text_vformat(format, args);
	va_end(args);

	size_t length = *text ? strlen(*text) : 0;
	size_t added = strlen(tail) + 1;

	*text = xreallocarray(*text, length + added, 1);
	memcpy(*text + length, tail, added);
	free(tail);
}

char *text_join(const cJSON *list, const char *separator)
{
	char *text = xstrdup("");
	const cJSON *item;

	cJSON_ArrayForEach (item, list)
		if (cJSON_IsString(item))
			text_append(&text, "%s%s", item == list->child ? "" : separator,
				    item->valuestring);
	return text;
}

size_t text_decode(const char *text, uint32_t *character)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] < 0x80 ? 1 : utf8_char_length(text);

	*character = length > 1 ? bytes[0] & (0x7fU >> length) : bytes[0];
	for (size_t i = 1; i < length; i++)
		*character = *character << 6 | (bytes[i] & 0x3fU);
	return length;
}

bool character_is_active(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_safe(const char *text)
{
	char *safe = xcalloc(LABEL_SIZE(strlen(text)), 1);
	char *out = safe;

	while (*text) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		if (length && !character_is_active(character)) {
			out = mempcpy(out, text, length);
			text += length;
		} else {
			/* The rest of an active character is invalid by itself, and follows. */
			out += sprintf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
	return safe;
}

static size_t character_width(uint32_t character)
{
	/* Loaded on first need: setting up a locale costs as much as a whole `iolens get`. */
	static locale_t utf8;

	if (character < 0x300)
		return 1;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	if (!utf8)
		return 1;
	locale_t before = uselocale(utf8);
	int width = wcwidth((wchar_t)character);

	uselocale(before);
	return width < 0 ? 1 : (size_t)width;
}

/* Steps over one character, and returns its width. */
static size_t step(const char **text)
{
	uint32_t character;
	size_t length = text_decode(*text, &character);

	*text += length ? length : 1;
	return character_width(character);
}

size_t text_width(const char *safe)
{
	size_t width = 0;

	while (*safe)
		width += step(&safe);
	return width;
}

size_t text_prefix_length(const char *safe, size_t width)
{
	const char *end = safe;

	for (const char *next = safe; *next; end = next) {
		size_t taken = step(&next);

		if (taken > width)
			break;
		width -= taken;
	}
	return (size_t)(end - safe);
}

size_t text_line_length(const char *safe, size_t width)
{
	/* Two columns hold any one character. */
	size_t length = text_prefix_length(safe, width > 2 ? width : 2);
	const char *space = safe[length] ? memrchr(safe, ' ', length + 1) : NULL;

	return space && space > safe + strspn(safe, " ") ? (size_t)(space - safe) : length;
}

char *text_fit(const char *text, size_t width)
{
	char *safe = text_safe(text);

	if (text_width(safe) <= width)
		return safe;
	const char *mark = width > strlen(ELLIPSIS) ? ELLIPSIS : "";
	/* Paths differ most at their ends, so the end gets more of the room. */
	size_t head = text_prefix_length(safe, (width - strlen(mark)) / 3);
	char *fitted = xasprintf("%.*s%s", (int)head, safe, mark);
	size_t room = width - text_width(fitted);
	const char *tail = safe + head;

	for (size_t left = text_width(tail); left > room;)
		left -= step(&tail);
	text_append(&fitted, "%s", tail);
	free(safe);
	return fitted;
}

char *text_csv(const char *text)
{
	char *safe = text_safe(text);
	char first = safe[strspn(safe, " ")];
	bool formula = first && strchr("=+-@", first);
	/* Some spreadsheets split at semicolons. */
	bool quoted = formula || strpbrk(safe, ",;\" ");
	char *field = xcalloc(2 * strlen(safe) + 4, 1);
	char *out = field;

	if (quoted)
		*out++ = '"';
	if (formula)
		*out++ = '\'';
	for (const char *in = safe; *in; in++) {
		if (*in == '"')
			*out++ = '"';
		*out++ = *in;
	}
	if (quoted)
		*out = '"';
	free(safe);
	return field;
}

bool text_ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

bool text_equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}
