/* SPDX-License-Identifier: MIT */
/* Which stored steps answer a span: as few as will do, and no second twice. */
#ifndef IOLENS_QUERY_PLAN_H
#define IOLENS_QUERY_PLAN_H

#include "daemon/answers/query/query.h"
#include "daemon/recording/store/history.h"

#define NO_CURSOR (-1)

/* Seconds are the store's: see history.h. */
struct plan_request {
	struct span span;
	int64_t after; /* takes the place of the span, unless it is NO_CURSOR */
	int64_t until; /* where a trailing span, or one after a cursor, ends */
	uint32_t step; /* 0: no points */
	bool wants_who;
	bool wants_detail; /* take no coarse step where there are finer ones */
};

struct planned_step {
	struct step step;
	size_t point;
	/* The scan's to fill in. */
	uint64_t covered_ns;
};

/* Starts zeroed. */
struct plan {
	struct buffer steps;  /* of struct planned_step, oldest first */
	struct buffer points; /* of struct answer_point */
	int64_t start_ns, end_ns;
	int64_t end; /* for the cursor */
	int64_t gap;
	uint32_t step;
};

int plan_make(struct plan *plan, const struct store *store, const struct plan_request *request,
	      struct rpc_error *error);
void plan_release(struct plan *plan);
/* When a second ends, if its tick is on time. */
int64_t plan_time_of(const struct store *store, int64_t second);
/* The end of the shortest step that can be given after a cursor before the last tick. */
int64_t plan_next_end(const struct store *store, int64_t after);

static inline size_t plan_step_count(const struct plan *plan)
{
	return BUFFER_COUNT(&plan->steps, struct planned_step);
}

static inline struct planned_step *plan_step(const struct plan *plan, size_t index)
{
	return &BUFFER_ITEMS(&plan->steps, struct planned_step)[index];
}

#endif
