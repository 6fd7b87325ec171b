/* SPDX-License-Identifier: MIT */
/* What a reader must know about how complete an answer is, as sentences. */
#ifndef IOLENS_CAVEATS_H
#define IOLENS_CAVEATS_H

#include "client/lib/connection.h"

/* caveats is an array of strings, and holds each sentence once. */
void caveat_add(cJSON *caveats, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Short coverage, lost events, and lost WHO when the query asks for WHO. */
void caveats_of_counting(cJSON *caveats, const cJSON *params, const cJSON *result);
/* What the query's `unmeasured` lists. */
void caveats_of_scope(cJSON *caveats, const cJSON *result);
/* The same, with one short sentence for all the operations. */
void caveats_of_scope_in_brief(cJSON *caveats, const cJSON *result);
/* Prints each as a warning, and releases the array. */
void caveats_finish(cJSON *caveats);

/* remarks is an object that gathers the subjects to which the same remark applies. */
void remark_add(cJSON *remarks, const char *subject, const char *remark);
/* Prints them to standard output, and releases the object. */
void remarks_finish(cJSON *remarks);

#endif
