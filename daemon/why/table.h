/* SPDX-License-Identifier: MIT */
/* A query's rows, kept for later, each beside the same row of an earlier span. */
#ifndef IOLENS_WHY_TABLE_H
#define IOLENS_WHY_TABLE_H

#include "daemon/query/batch.h"

#define TABLE_LABELS 3
#define TABLE_MAX_ROWS 256

struct table_row {
	char *labels[TABLE_LABELS]; /* in the order of `by`; "" beyond it */
	struct figures now, before;
};

/* Starts zeroed. */
struct table {
	struct table_row *rows; /* the largest sum first */
	size_t count;
	bool measured;
	double covered;
	uint64_t lost, unattributed;
};

/* by ends with NULL. The batch takes over the query, and the table must outlast it. */
void table_ask(struct batch *batch, struct table *table, struct query *query,
	       const char *const *by);

/* Makes the same query for any span. */
typedef struct query *query_maker(const struct metric *metric, struct span span,
				  const void *subject);

struct comparison {
	const char *metric;
	const char *const *by; /* a constant */
	query_maker *make;
	const void *subject;
	struct span now, before;
};

/* Fills in both sides. Rows that exist only in the earlier span are left out. */
void table_compare(struct batch *batch, struct table *table, const struct comparison *comparison);

/* second may be NULL. */
const struct table_row *table_find(const struct table *table, const char *first,
				   const char *second);
/* Unknown figures for a table without rows. */
struct table_row table_first(const struct table *table);
uint64_t table_sum(const struct table *table);
void table_clear(struct table *table);

#endif
