/* SPDX-License-Identifier: MIT */
/*
 * JSON written straight into a buffer: a tree of a large answer would cost ten times as much.
 * Commas take care of themselves. `name` is NULL at the top, and for the items of a list.
 */
#ifndef IOLENS_JSON_WRITER_H
#define IOLENS_JSON_WRITER_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/buffer.h"

void json_open_object(struct buffer *out, const char *name);
void json_close_object(struct buffer *out);
void json_open_list(struct buffer *out, const char *name);
void json_close_list(struct buffer *out);

void json_put_null(struct buffer *out, const char *name);
void json_put_bool(struct buffer *out, const char *name, bool value);
/* A NULL text gives null. */
void json_put_text(struct buffer *out, const char *name, const char *text);
void json_put_u64(struct buffer *out, const char *name, uint64_t value);
/* Null unless it is known. */
void json_put_u64_if(struct buffer *out, const char *name, bool known, uint64_t value);
/* Not negative. Has a fraction, and at least seven significant digits. */
void json_put_fraction(struct buffer *out, const char *name, double value);
/* Rounded to three places, and without a fraction when it has none. */
void json_put_rounded(struct buffer *out, const char *name, double value);
/* Unix seconds with three places; 0 gives null. */
void json_put_time(struct buffer *out, const char *name, double unix_seconds);
/* A parsed or built value. Numbers from json_parse_exact() keep their digits. */
void json_put_tree(struct buffer *out, const char *name, const cJSON *value);
/* What was written into another buffer: a value, or without a name, some items or members. */
void json_put_written(struct buffer *out, const char *name, const struct buffer *value);
/* Moves out all but the last byte, by which the writing can go on. */
void json_move_written(struct buffer *to, struct buffer *from);
/* Only the name, for a value that is sent from elsewhere. */
void json_put_name(struct buffer *out, const char *name);

#endif
