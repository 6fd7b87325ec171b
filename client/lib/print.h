/* SPDX-License-Identifier: MIT */
/* Printing for people. Whatever the arguments hold is inert in a terminal. */
#ifndef IOLENS_PRINT_H
#define IOLENS_PRINT_H

#include "proto/json.h"

#include <stdbool.h>

#define CLEAR_SCREEN "\033[H\033[J"

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_DIM,
	STYLE_WARNING,
	STYLE_ALERT,
};

/*
 * To standard output. A terminal gets it wrapped between words, and in colour unless NO_COLOR is
 * set. print_line() must end the line.
 */
void print_text(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same, and a newline. A newline in the format or the arguments is shown as \x0a. */
void print_line(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A safe text that is never wrapped. */
void print_cell(enum style style, const char *safe);
/* One line, with integers in full. */
void print_json(const cJSON *value);
/* To standard error, after "iolens: " and "iolens: warning: ". */
void print_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether standard output understands escape sequences. */
bool output_is_terminal(void);
/* The terminal's columns, or 0 when standard output is not a terminal. */
size_t output_width(void);

#endif
