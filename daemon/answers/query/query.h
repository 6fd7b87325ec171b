/* SPDX-License-Identifier: MIT */
/*
 * A question to a recording. To answer a request:
 *
 *	query = query_parse(recording, params, now, &error);
 *	query_start(query, now, max_reply_bytes, &error);
 *	while (query_work(query))
 *		let the loop turn;
 *	query_take_json(query, &result, &error);
 *
 * Ticks may be committed between the pieces: a query reads history as it was at query_start().
 * Every query must be freed before its recording.
 */
#ifndef IOLENS_QUERY_H
#define IOLENS_QUERY_H

#include "daemon/answers/query/filter.h"
#include "daemon/answers/query/span.h"

struct query;

/* Checks every parameter, unknown ones too. Keeps nothing of params. NULL on an error. */
struct query *query_parse(const struct recording *recording, const cJSON *params, struct moment now,
			  struct rpc_error *error);
/* At any stage. */
void query_free(struct query *query);

/* A query may be started again, which drops its answer. */
int query_start(struct query *query, struct moment now, uint64_t max_reply_bytes,
		struct rpc_error *error);
/* Does about a millisecond of the work. Returns whether more is waiting. */
bool query_work(struct query *query);
/* The memory that it holds now. */
size_t query_bytes(const struct query *query);
/* After a start with ANY_LENGTH, moves on what has been written of the method's `result`. */
void query_stream_json(struct query *query, struct buffer *result);
/* Moves the rest of it, or all. */
int query_take_json(struct query *query, struct buffer *result, struct rpc_error *error);

/*
 * Makes it a subscription's query, which begins after the last tick, or at its `after`. Fails if
 * it has `start` or `end`, or if a query would fail now.
 */
int query_follow(struct query *query, struct rpc_error *error);
/* Whether a tick has been committed that the subscription has not been started on. */
bool query_is_behind(const struct query *query);
/* As query_start(), for the oldest such tick. An error skips that tick. */
int query_start_next(struct query *query, struct moment now, uint64_t max_reply_bytes,
		     struct rpc_error *error);
/* Undoes query_start_next(), unless its answer or error has been taken. */
void query_take_back(struct query *query);

/* The rest is the same without JSON. */

/* What a row or a point says. With `known` false, nothing was measured. */
struct figures {
	bool known;
	uint64_t count; /* histogram; a ratio's denominator */
	uint64_t sum;   /* histogram, counter; a ratio's numerator */
	double rate;    /* a histogram's count, or a counter's sum, in a second */
	uint64_t mean, p50, p90, p95, p99, p999; /* histogram, unless count is 0 */
	uint64_t max;                            /* the same, and gauge */
	uint64_t value;                          /* gauge */
	double ratio;                            /* ratio, unless count is 0 */
	uint64_t over;                           /* histogram, with query_set_over() */
	uint64_t over_sum;                       /* their sum, as near as the buckets tell */
};

struct answer_point {
	uint64_t end_ns;
	double covered;
};

struct answer {
	int64_t start_ns, end_ns;
	uint32_t step;
	double covered;
	uint64_t lost, unattributed;
	size_t row_count; /* after `limit` */
	bool truncated;
	const struct answer_point *points; /* with query_set_step() */
	size_t point_count;
};

struct query *query_new(const struct recording *recording, const struct metric *metric,
			struct span span);
/* For filter_inherit(). query_start() resolves it. */
struct filter *query_filter(struct query *query);
/* As filter_require(). */
void query_where(struct query *query, const char *label, const char *value);
void query_where_fsid(struct query *query, uint32_t fsid);
/* `labels` ends with NULL. One that the metric lacks makes the query fail at its start. */
void query_by(struct query *query, const char *const *labels);
/* Only so many rows, those with the largest sum first. */
void query_keep_largest(struct query *query, size_t rows);
void query_set_step(struct query *query, uint32_t seconds);
void query_set_over(struct query *query, uint64_t value);

/* As query_start(), but renders no JSON. After query_work(), ask query_answer(). */
int query_start_plain(struct query *query, struct moment now, struct rpc_error *error);
/* NULL and the error if it failed. Lasts until the query is started again or freed. */
const struct answer *query_answer(struct query *query, struct rpc_error *error);

/* `by` counts the labels in the order in which they were grouped by. */
const char *query_row_label(const struct query *query, size_t row, size_t by);
struct figures query_row(const struct query *query, size_t row);
struct figures query_point(const struct query *query, size_t row, size_t point);

#endif
