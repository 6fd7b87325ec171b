/* SPDX-License-Identifier: MIT */
/* A query's rows, kept for later, each beside the same row of an earlier span. */
#ifndef IOLENS_WHY_BREAKDOWN_H
#define IOLENS_WHY_BREAKDOWN_H

#include "daemon/answers/query/batch.h"

#define BREAKDOWN_LABELS 4
#define BREAKDOWN_MAX_ROWS 256

struct breakdown_row {
	char *labels[BREAKDOWN_LABELS]; /* in the order of `by`; "" beyond it */
	struct figures now, before;
};

/* Starts zeroed. */
struct breakdown {
	struct breakdown_row *rows; /* the largest sum first */
	size_t count;
	bool measured;
	double covered;
	double seconds; /* of its span, as the steps of history made it */
	uint64_t lost, unattributed;
	const struct metric *metric; /* of a comparison */
	struct rpc_error failure;    /* why it has no rows, or no earlier figures */
};

/* An empty one may have no rows to point into. */
#define FOR_EACH_BREAKDOWN_ROW(row, breakdown)                                                     \
	for (const struct breakdown_row *row = (breakdown)->rows;                                  \
	     row && row < (breakdown)->rows + (breakdown)->count; row++)

/*
 * by ends with NULL. The batch takes over the query, and the breakdown must outlast it. Of a
 * failure, only "not measured" is kept as its own: any other is the batch's.
 */
void breakdown_ask(struct batch *batch, struct breakdown *breakdown, struct query *query,
		   const char *const *by);

/* Makes the same query for any span. */
typedef struct query *query_maker(const struct metric *metric, struct span span,
				  const void *subject);

struct comparison {
	const struct metric *metric;
	const char *const *by; /* a constant */
	query_maker *make;
	const void *subject;
	struct span now, before;
	bool only_before; /* its figures then take the place of `now` */
};

/* Fills in both sides, or keeps any failure. Rows of only the earlier span are left out. */
void breakdown_compare(struct batch *batch, struct breakdown *breakdown,
		       const struct comparison *comparison);

/* The row with the same labels as one of another breakdown, or NULL. */
const struct breakdown_row *breakdown_match(const struct breakdown *breakdown,
					    const struct breakdown_row *row);
/* second may be NULL. */
const struct breakdown_row *breakdown_find(const struct breakdown *breakdown, const char *first,
					   const char *second);
/* Zero for a row that is not there. */
struct figures breakdown_figures(const struct breakdown *breakdown, const char *first,
				 const char *second);
/* Unknown figures for a breakdown without rows. */
struct breakdown_row breakdown_first(const struct breakdown *breakdown);
uint64_t breakdown_sum(const struct breakdown *breakdown);
/* Whether it could not be worked out, though it may have been measured. */
bool breakdown_went_wrong(const struct breakdown *breakdown);
void breakdown_clear(struct breakdown *breakdown);

#endif
