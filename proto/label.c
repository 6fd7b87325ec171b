// SPDX-License-Identifier: MIT
#include "proto/label.h"

#include <stdio.h>
#include <string.h>

#include "proto/memory.h"

size_t utf8_char_length(const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;
	unsigned char lead = bytes[0];

	if (lead < 0x80)
		return lead ? 1 : 0;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
	unsigned char low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	unsigned char high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
	size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;

	if (bytes[1] < low || bytes[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

size_t utf8_valid_length(const char *text)
{
	size_t offset = 0;

	for (size_t length; (length = utf8_char_length(text + offset));)
		offset += length;
	return offset;
}

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* The byte that an escape stands for, or 0. Others, such as systemd's \x2d, are plain text. */
static int escaped_byte(const char *text)
{
	if (text[0] != '\\' || text[1] != 'x' || hex_digit(text[2]) < 0 || hex_digit(text[3]) < 0)
		return 0;
	int byte = hex_digit(text[2]) * 16 + hex_digit(text[3]);

	return byte >= 0x80 || byte == '(' || byte == '\\' ? byte : 0;
}

void label_escape(char *label, const char *name)
{
	bool reserved = strcmp(name, LABEL_OTHER) == 0;

	while (*name) {
		size_t length = utf8_char_length(name);

		if (!length || reserved || escaped_byte(name)) {
			label += sprintf(label, "\\x%02x", (unsigned char)*name++);
			reserved = false;
			continue;
		}
		while (length--)
			*label++ = *name++;
	}
	*label = '\0';
}

char *label_from_name(const char *name)
{
	char *label = xcalloc(LABEL_SIZE(strlen(name)), 1);

	label_escape(label, name);
	return xreallocarray(label, strlen(label) + 1, 1);
}

char *label_to_name(const char *label)
{
	char *name = xcalloc(strlen(label) + 1, 1);

	for (char *out = name; *label; out++) {
		int byte = escaped_byte(label);

		*out = (char)(byte ? byte : *label);
		label += byte ? 4 : 1;
	}
	return name;
}

bool label_matches(const char *pattern, const char *label)
{
	return label_matches_counting(pattern, label, &(size_t){ 0 });
}

bool label_matches_counting(const char *pattern, const char *label, size_t *steps)
{
	const char *after_star = NULL;
	const char *retry = NULL;

	for (; *label; ++*steps) {
		bool quoted = pattern[0] == '\\' && pattern[1] == '*';

		if (*pattern == '*') {
			after_star = ++pattern;
			retry = label;
		} else if (pattern[quoted] == *label) {
			pattern += 1 + quoted;
			label++;
		} else if (after_star) {
			pattern = after_star;
			label = ++retry;
		} else {
			return false;
		}
	}
	for (; *pattern == '*'; ++*steps)
		pattern++;
	return !*pattern;
}

bool pattern_has_wildcard(const char *pattern)
{
	for (const char *star = strchr(pattern, '*'); star; star = strchr(star + 1, '*'))
		if (star == pattern || star[-1] != '\\')
			return true;
	return false;
}

void mount_tidy(char *path)
{
	char *out = path;

	for (const char *in = path; *in; in++)
		if (*in != '/' || (in[1] != '/' && (in[1] || out == path)))
			*out++ = *in;
	*out = '\0';
}

char *pattern_of_literal(const char *label)
{
	char *pattern = xcalloc(2 * strlen(label) + 1, 1);

	for (char *out = pattern; *label; *out++ = *label++)
		if (*label == '*')
			*out++ = '\\';
	return pattern;
}

bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}
