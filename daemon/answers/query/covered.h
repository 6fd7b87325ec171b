/* SPDX-License-Identifier: MIT */
/* For how much of each step a question's subjects were measured: what rates are divided by. */
#ifndef IOLENS_QUERY_COVERED_H
#define IOLENS_QUERY_COVERED_H

#include "daemon/answers/query/subjects.h"

/* Both are lists of struct period, in order and apart. */
struct covered {
	struct buffer measured; /* when any of the subjects was */
	struct buffer owed;     /* when one should have been; it takes in `measured` */
};

/*
 * Of one filesystem, only the time in which it was mounted and measured counts. Of several, so does
 * the time in which there was none, since nothing can have been missed then. `of_totals` is for
 * the running totals, which cannot be cut at a mount. Release with covered_release().
 */
struct covered covered_find(const struct subjects *subjects, bool of_totals);
uint64_t covered_ns(const struct covered *covered, struct period period);
void covered_release(struct covered *covered);

#endif
