/* SPDX-License-Identifier: MIT */
/* A look at one tick's samples, for code that runs at every tick and cannot afford a query. */
#ifndef IOLENS_PEEK_H
#define IOLENS_PEEK_H

#include "daemon/recording/store/store.h"

struct peeked {
	struct series_key key; /* its texts last until the next commit */
	uint64_t sum;          /* of a gauge: its value */
	uint64_t count;        /* of a histogram */
	uint64_t ceiling; /* of a histogram: no value is above it, and one is above half of it */
	uint32_t hash;    /* of the series, the same in every tick */
};

/* Must not add to the store. */
typedef void peek_visitor(const struct peeked *sample, void *context);

/* What has been added to the open tick so far, in which a series may come several times. */
void peek_open_tick(const struct store *store, const struct metric *metric, peek_visitor *visit,
		    void *context);
/* The totals of the tick that was committed last, without their split by WHO. */
void peek_last_tick(const struct store *store, const struct metric *metric, peek_visitor *visit,
		    void *context);

/* The value of one of the metric's own labels, or NULL when it has no such label. */
const char *peeked_label(const struct peeked *sample, const char *name);

#endif
