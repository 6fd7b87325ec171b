/* SPDX-License-Identifier: MIT */
/* Words for one call of `slow` or `stuck`. */
#ifndef IOLENS_CALL_TEXT_H
#define IOLENS_CALL_TEXT_H

#include "proto/json.h"

struct call_words {
	char text[64];
};

/* "fsync", "read async", "wait in flock"; "" when it is not known. */
struct call_words call_operation(const cJSON *call);
/* What a stuck call waits for, or where most of a slow one's time went. May be NULL. */
const char *call_main_cause(const cJSON *call);
/* "lock held by tar (pid 812, /backup)", or NULL. Release with free(). */
char *describe_holder(const cJSON *call);

/* How many calls a result of `stuck` stands for, listed or not; and of those, on no known mount. */
double stuck_count(const cJSON *result);
double stuck_unplaced(const cJSON *result);
/* " or more" when that count may be short, else "". */
const char *stuck_or_more(const cJSON *result);

#endif
