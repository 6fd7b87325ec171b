/* SPDX-License-Identifier: MIT */
/* Drawing on the curses screen. Any text is made inert, and nothing runs over its line. */
#ifndef IOLENS_PAINT_H
#define IOLENS_PAINT_H

#include "proto/json.h"

#include <stdbool.h>

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_DIM,
	INK_BAR,
	INK_CHART,
	INK_WARNING,
	INK_ALERT,
};

/* False when the terminal is of an unknown type. */
bool paint_start(void);
void paint_stop(void);
/* While it is set, all is drawn dim. */
void paint_fade(bool faded);
/* The text as this terminal can show it. Release with free(). */
char *displayable(const char *text);

/* Fills exactly `width` columns. A text that is too long loses its middle. */
void paint_field(int line, int column, int width, enum ink ink, const char *text);
/* Fills the whole line. A text that is too long loses its end. */
void paint_line(int line, enum ink ink, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Adds a text to an array of lines, broken at spaces to the screen's width. */
void wrap_text(cJSON *lines, int indent, const char *text);
/* Those from *scroll on, which it keeps in range. A heading starts in the first column. */
void paint_scrolled(const cJSON *lines, size_t *scroll, int first, int last);

/* One column for a level from 0 to 1: a bar's height, or a shade. */
const char *spark_glyph(double level);
const char *shade_glyph(double level);
/* Stands for a step of time that was not measured. */
const char *unmeasured_glyph(void);
/* The first of the last `count` points. */
const cJSON *last_points(const cJSON *points, int count);

#endif
