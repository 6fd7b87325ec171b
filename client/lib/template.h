/* SPDX-License-Identifier: MIT */
/* The templates of `iolens line`: text with fields such as {fs.latency p99 op=fsync}. Pure. */
#ifndef IOLENS_TEMPLATE_H
#define IOLENS_TEMPLATE_H

#include <stddef.h>

#define TEMPLATE_MOST_FIELDS 32
#define TEMPLATE_MOST_WORDS 16

struct template_field {
	const char *before; /* the text since the last field */
	const char *words[TEMPLATE_MOST_WORDS];
	size_t word_count; /* two or more */
};

struct line_template {
	struct template_field fields[TEMPLATE_MOST_FIELDS];
	size_t field_count;
	const char *tail; /* the text after the last field */
	char *storage;
};

/*
 * {{ and }} stand for braces. In a field, single or double quotes protect spaces and braces.
 * Returns NULL, or a constant text that says what is wrong. Call template_clear() either way.
 */
const char *template_parse(struct line_template *line, const char *text);
void template_clear(struct line_template *line);

#endif
