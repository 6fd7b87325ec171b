/* SPDX-License-Identifier: MIT */
/* What a reader must know about how complete an answer is, as sentences. */
#ifndef IOLENS_CAVEATS_H
#define IOLENS_CAVEATS_H

#include "client/lib/connection.h"

/* caveats is an array of strings, and holds each sentence once. */
void caveat_add(cJSON *caveats, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Short coverage, lost events, and lost WHO when the query asks for WHO. */
void caveats_of_counting(cJSON *caveats, const cJSON *params, const cJSON *result);
/*
 * Without function hooks, calls that take a path are always missed in part. That bears on a
 * question about them, and on little else.
 */
bool gap_is_of_path_calls(const cJSON *gap);
/* What the query's `unmeasured` lists; those gaps only if it filters on `op`. */
void caveats_of_main_scope(cJSON *caveats, const cJSON *params, const cJSON *result);
/* The same, and also if it groups by `op`, or params is NULL. */
void caveats_of_scope(cJSON *caveats, const cJSON *params, const cJSON *result);
/* The names in its filters that were never seen. */
void caveats_of_unseen(cJSON *caveats, const cJSON *result);
/* Prints each as a warning, and releases the array. */
void caveats_finish(cJSON *caveats);

/* remarks is an object that gathers the subjects to which the same remark applies. */
void remark_add(cJSON *remarks, const char *subject, const char *remark);
/* Prints them to standard output, and releases the object. */
void remarks_finish(cJSON *remarks);

#endif
