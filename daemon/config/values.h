/* SPDX-License-Identifier: MIT */
/* The values of a config file, in the spellings that people use. */
#ifndef IOLENS_CONFIG_VALUES_H
#define IOLENS_CONFIG_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ignores letter case, and reads `-` as `_`. names ends with NULL. Returns -1 for none. */
int name_index(const char *name, const char *const *names);
/* yes, true, on, 1 and their opposites. */
bool parse_switch(const char *text, bool *on);
/* "4096", "4,096", "4_096". */
bool parse_count(const char *text, uint64_t *count);

/* These work in place, and return where the text now starts. */
char *trim(char *text);
/* Removes one pair of quotes that holds the whole text. */
char *unquote(char *text);

/* Ends the line where a comment starts: at a `#` or `;` that follows a space, outside quotes. */
void cut_comment(char *line);
/*
 * Cuts the next word out of *rest. Spaces and commas separate words, and quotes hold one together.
 * Returns NULL at the end, and then *rest is not empty if a quote was left open.
 */
char *next_word(char **rest);

#endif
