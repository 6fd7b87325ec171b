/* SPDX-License-Identifier: MIT */
/* Text from the system, made inert for a terminal or a spreadsheet. */
#ifndef IOLENS_TEXT_H
#define IOLENS_TEXT_H

#include <cjson/cJSON.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every returned string is released with free(). */
char *text_vformat(const char *format, va_list args)
	__attribute__((format(printf, 1, 0), returns_nonnull));
/* Appends to a string from malloc(), or to NULL. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The strings of a JSON array, with a separator between them. */
char *text_join(const cJSON *list, const char *separator) __attribute__((returns_nonnull));

/* Decodes the character at text, and returns its length in bytes: 0 when it is not UTF-8. */
size_t text_decode(const char *text, uint32_t *character);
/* Controls, and characters that break lines or reorder the text around them. */
bool character_is_active(uint32_t character);
/* Writes active characters and invalid bytes as \xNN. */
char *text_safe(const char *text) __attribute__((returns_nonnull));
/* The terminal columns that a safe text takes. */
size_t text_width(const char *safe);
/* How many bytes of a safe text fit in this many columns. */
size_t text_prefix_length(const char *safe, size_t width);
/* How many of them to put on a line of this width, so that it ends between two words. */
size_t text_line_length(const char *safe, size_t width);
/* The text made safe and at most this wide. What is too long loses its middle to "...". */
char *text_fit(const char *text, size_t width) __attribute__((returns_nonnull));
/* A CSV field that no spreadsheet takes for a formula. */
char *text_csv(const char *text) __attribute__((returns_nonnull));
bool text_ends_with(const char *text, const char *end);
/* Either may be NULL, which equals nothing. */
bool text_equal(const char *a, const char *b);

#endif
