/* SPDX-License-Identifier: MIT */
/* Filters as the protocol takes them: objects from a label to a list of values. */
#ifndef IOLENS_FILTER_H
#define IOLENS_FILTER_H

#include "proto/json.h"

#include <stdbool.h>

/* Adds label=value to where, or label!=value to where_not. False when the word is neither. */
bool filter_add(cJSON *where, cJSON *where_not, const char *word);
void filter_add_value(cJSON *filters, const char *label, const char *value);
/* A path's bytes as a `mount` filter. */
void filter_add_path(cJSON *where, const char *path);
/* The pattern that matches this label value alone. Release with free(). */
char *filter_literal(const char *value);
/* Whether a value passes the filters on one label, in a request's `where` and `not`. */
bool filter_accepts(const cJSON *params, const char *label, const char *value);
/* Whether the label is the cgroup, the app or one derived from them. */
bool label_is_who(const char *label);

#endif
