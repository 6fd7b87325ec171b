/* SPDX-License-Identifier: MIT */
/* A query from the inside: what was asked, and how far the answer has come. */
#ifndef IOLENS_QUERY_EXECUTION_H
#define IOLENS_QUERY_EXECUTION_H

#include <inttypes.h>

#include "daemon/answers/query/covered.h"
#include "daemon/answers/query/figures.h"
#include "daemon/answers/query/plan.h"

/* The run, and the second. */
#define CURSOR_FORMAT "%" PRIx64 "-%" PRId64

struct cursor {
	uint64_t run; /* a store's start_ns tells its run from any other */
	int64_t second;
};

struct row_points {
	struct tally tally; /* of the point being read */
	struct buffer done; /* JSON, or struct figures for a query without JSON */
};

struct row {
	struct hash_node node;
	struct tally tally;
	struct row_points *points; /* only once it is known to be in the answer */
	double sort_key;
	uint32_t index; /* in exec.rows */
	uint32_t labels_length;
	char labels[]; /* the values, each ended by a NUL */
};

enum term_role {
	TERM_MAIN,
	TERM_DENOMINATOR,
	TERM_LOST,
};

/* A stored metric that the query reads. */
struct term {
	enum term_role role;
	const struct metric *metric;
	uint32_t index;
	const char *const *values; /* of its first label; NULL: all */
	uint32_t *verdicts;        /* by series id: see scan.c */
};

/* Where in the plan the reading has got to. */
struct scan_place {
	size_t step, term;
	bool begun, in_who;
	struct segment_reader reader;
};

enum phase {
	PHASE_IDLE,
	PHASE_SCAN,
	PHASE_ORDER,
	PHASE_PICK,
	PHASE_POINTS,
	PHASE_RENDER,
	PHASE_DONE,
};

/* Everything that one start of a query makes. Starts zeroed. */
struct execution {
	enum phase phase;
	bool as_json;
	struct moment now;
	uint64_t max_reply_bytes;
	int64_t effort; /* what is left of this piece, in rough nanoseconds */
	struct rpc_error error;

	bool holding, restarted;
	struct store_hold hold;
	struct plan plan;
	struct period asked;         /* before it was widened to whole steps */
	struct cursor followed_from; /* where a subscription stood before */
	enum metric_unit unit;
	struct term terms[3];
	size_t term_count;
	struct scan_place place;
	bool has_data, has_attributed_data;
	uint64_t memory_bytes; /* of the rows */
	uint64_t verdict_bytes;

	struct hash_table row_table;
	struct buffer rows, heap, picked; /* of struct row * */
	struct buffer key;
	size_t next_row, next_point, point_first_step;
	uint64_t points_bytes;

	struct extent extent;
	struct answer answer;
	struct buffer
		qualifiers; /* the members that say what it is about, and what it leaves out */
	struct buffer json;
};

struct query {
	const struct recording *recording;
	const struct metric *metric;
	struct filter *filter;
	cJSON *where; /* as it was given, or NULL */
	struct span span;
	enum label_id by[LABEL_COUNT];
	size_t by_count;
	enum field sort;
	size_t limit;
	uint32_t step;
	bool buckets, has_over;
	uint32_t over_bucket;
	bool has_cursor;
	struct cursor cursor;
	struct rpc_error refusal; /* of something that the daemon asked itself */

	struct execution exec;
};

#define ROW_COUNT(buffer) BUFFER_COUNT(buffer, struct row *)
#define ROW_AT(buffer, index) (BUFFER_ITEMS(buffer, struct row *)[index])

/* question.c. The unit of the answer, or an error if it would add up what cannot be added. */
int query_check_distinct(const struct query *query, enum metric_unit *unit,
			 struct rpc_error *error);
bool query_wants_who(const struct query *query);

/* grouping.c. The first returns an index into exec.rows, or -1 for a series that has no row. */
int64_t rows_find(struct query *query, const struct series_key *key);
/* These two go on while there is effort left, and return whether they have finished. */
bool rows_order(struct query *query);
bool rows_pick(struct query *query);
void rows_release(struct execution *exec);

/* scan.c */
void scan_prepare(struct query *query, const struct covered *covered);
/* Reads the planned steps before `end`, into the rows or into their points. Returns as above. */
bool scan_steps(struct query *query, size_t end, bool for_points);
struct extent scan_extent(const struct execution *exec, size_t first, size_t end);

/* render.c */
void render_qualifiers(struct query *query, struct period period);
void render_head(struct query *query);
void render_row(struct query *query, struct row *row);
void render_point(struct query *query, struct row *row, const struct answer_point *point,
		  const struct figures *figures);

#endif
