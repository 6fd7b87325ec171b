/* SPDX-License-Identifier: MIT */
/* JSON written straight into a buffer: a tree of a large answer would cost ten times as much. */
#ifndef IOLENS_QUERY_TEXT_H
#define IOLENS_QUERY_TEXT_H

#include <stdint.h>

#include "proto/buffer.h"

static inline void text_raw(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text));
}

/* A comma, unless an object or a list has just been opened. */
void text_separate(struct buffer *out);
/* Separates, and writes a member's name, which must need no escapes. */
void text_key(struct buffer *out, const char *name);
void text_string(struct buffer *out, const char *text);
void text_integer(struct buffer *out, uint64_t value);
/* Not negative. Has at least seven significant digits. */
void text_fraction(struct buffer *out, double value);
/* To the millisecond, and without a fraction when it has none. */
void text_seconds(struct buffer *out, double seconds);

#endif
