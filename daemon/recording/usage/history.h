/* SPDX-License-Identifier: MIT */
/* A day of one collector's tables, in steps that do not overlap and grow longer with age. */
#ifndef IOLENS_USAGE_HISTORY_H
#define IOLENS_USAGE_HISTORY_H

#include "daemon/recording/usage/table.h"
#include "proto/moment.h"

/* How many files or processes a step keeps. */
#define USAGE_PLACES 64
#define USAGE_BUDGET_BYTES (12 << 20)

/* Never changes once it is in a history. */
struct usage_step {
	unsigned holders;
	struct period period;
	uint64_t covered_ns;
	int64_t second; /* the store's, in which it ends */
	size_t tier;
	size_t bytes;
	struct usage_table table;
};

/* Starts zeroed. */
struct usage_history {
	struct usage_table open;
	struct buffer steps; /* of struct usage_step *, oldest first */
	size_t bytes;
};

static inline enum collector_id usage_collector(enum usage_of of)
{
	return of == USAGE_OF_FILES ? COLLECTOR_FILES : COLLECTOR_PROCESSES;
}

/* Adds to the open tick. */
void usage_note(struct usage_history *history, enum usage_of of, const struct usage_entry *entry);
/* Closes it. A tick in which nothing was covered leaves no step. */
void usage_commit(struct usage_history *history, enum usage_of of, struct period tick,
		  int64_t second, uint64_t covered_ns);
/* Takes over a step that begins where the last one ends, or later. */
void usage_append(struct usage_history *history, struct usage_step *step);
void usage_history_release(struct usage_history *history);

/* Those that overlap the period. Valid until the history next changes. */
struct usage_step **usage_steps_in(const struct usage_history *history, struct period period,
				   size_t *count);
/* A new step with the sum of some, which are in order. */
struct usage_step *usage_steps_merge(struct usage_step *const *steps, size_t count,
				     enum usage_of of);
struct usage_step *usage_step_new(void);
struct usage_step *usage_step_hold(struct usage_step *step);
void usage_step_release(struct usage_step *step);

#endif
