/* SPDX-License-Identifier: MIT */
/* Names from the system as label values: valid UTF-8 that can be turned back into the bytes. */
#ifndef IOLENS_LABEL_H
#define IOLENS_LABEL_H

#include <stdbool.h>
#include <stddef.h>

/* What a cgroup or an app is called once it has been folded. */
#define LABEL_OTHER "(other)"
/* Room for the label of a name of this many bytes. */
#define LABEL_SIZE(bytes) (4 * (bytes) + 1)

/* The length of the valid UTF-8 character at text, or 0. */
size_t utf8_char_length(const char *text);
/* How many bytes at the start of the text are valid UTF-8. */
size_t utf8_valid_length(const char *text);
/* label needs LABEL_SIZE(strlen(name)) bytes. */
void label_escape(char *label, const char *name);
/* The same, allocated. Release with free(). */
char *label_from_name(const char *name);
/* The name's bytes again. Release with free(). */
char *label_to_name(const char *label);
/* In a pattern, `*` matches anything, `/` too, and `\*` is a star. */
bool label_matches(const char *pattern, const char *label);
/* The same, and adds the steps that it took: at worst, the product of the two lengths. */
bool label_matches_counting(const char *pattern, const char *label, size_t *steps);
bool pattern_has_wildcard(const char *pattern);
/* The pattern that matches just this label. Release with free(). */
char *pattern_of_literal(const char *label);
/* Either may be NULL. */
bool same_text(const char *a, const char *b);
/* Removes doubled and trailing slashes. */
void mount_tidy(char *path);

#endif
