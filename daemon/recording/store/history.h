/* SPDX-License-Identifier: MIT */
/*
 * The store from the inside, for its own files and for queries.
 *
 * Ticks are numbered by the second in which they end, counted from the start, so that jitter
 * changes no window and no roll-up. A late tick spans several seconds. Each step of a level is
 * made of whole steps of the level below, and a level that is being measured has no holes.
 */
#ifndef IOLENS_HISTORY_H
#define IOLENS_HISTORY_H

#include <sys/queue.h>

#include "daemon/recording/store/segment.h"

#define LEVEL_COUNT 4
/* Totals leave this part of the budget to WHO, or a busy host would never know who is busy now. */
#define WHO_BUDGET_SHARE 4

struct step {
	int64_t start, end; /* (start, end], in those seconds */
	uint64_t start_ns, end_ns;
	uint64_t covered_ns[COLLECTOR_COUNT];
	struct segment_pair segments;
};

struct level {
	uint32_t resolution, retention; /* seconds */
	uint32_t shrink_divisor;        /* how many times slower it shrinks over the budget */
	struct step *ring;
	size_t capacity, first, count;
	size_t without_who; /* this many of the oldest steps have lost their WHO */
	int64_t folded_end; /* the steps up to here have been through step_fold_names() */
	int64_t end;        /* of the newest step that it ever had */
};

/* While one is held, no segment or series that existed at its start is freed. */
struct store_hold {
	TAILQ_ENTRY(store_hold) link;
	uint64_t generation;
};

struct open_entry {
	struct series *series;
	uint32_t offset, length; /* in open_samples */
};

struct store {
	struct series_table series;
	struct level levels[LEVEL_COUNT];
	struct step running; /* the running totals: everything from the start to running.end */
	/* Of the series with a WHO: those in the running totals, and those with data since. */
	size_t saved_series, saved_bytes, unsaved_series;
	uint64_t budget_bytes;
	uint64_t start_ns;
	int64_t now; /* the end of the last tick */
	uint64_t now_ns;
	int64_t origin_ns; /* when second 0 would have ended, had every tick been on time */
	struct segment_builder builder;
	struct buffer open_entries, open_samples;
	struct buffer forgotten; /* fsids that are still in the running totals */
	unsigned int sacrifices; /* of enum sacrifice, since they were last asked for */
	TAILQ_HEAD(, store_hold) holds;
};

void store_hold(struct store *store, struct store_hold *hold);
void store_unhold(struct store *store, struct store_hold *hold);

static inline struct step *level_step(const struct level *level, size_t index)
{
	return &level->ring[(level->first + index) % level->capacity];
}

/* The index of the first step that ends after that second; the count when there is none. */
size_t level_find(const struct level *level, int64_t second);
/* NULL unless a step begins just there. */
const struct step *level_step_from(const struct level *level, int64_t second);
/* The step that this second is the start or the inside of, or NULL. */
const struct step *level_step_at(const struct level *level, int64_t second);
/* Whether only a coarser level has that second. Only the levels of a replay have such holes. */
bool level_has_hole(const struct store *store, size_t level, int64_t second);
/* Where its steps begin, or those with WHO. INT64_MAX when it has none. */
int64_t level_horizon(const struct level *level, bool with_who);

/* Appends copies of the running totals and of the steps since: together, the whole run. */
void running_steps(const struct store *store, struct buffer *steps);
/* Brings the running totals up to the last tick. */
void running_advance(struct store *store);
/* The same, and every cgroup and app in them expires. */
void running_drop_names(struct store *store);

/* What becomes of one entry as a roll-up goes. */
struct fate {
	struct series *series; /* NULL: it is left out */
	struct series *second; /* another that gets it too, or NULL */
	bool unattributed;     /* it has lost a name to the budget, which answers must say */
};

struct mapping {
	struct fate (*map)(struct store *store, struct series *series, const uint8_t *sample,
			   void *context);
	void *context;
};

/* One step out of consecutive ones, with WHO only if all have it. The mapping may be NULL. */
struct step steps_merge(struct store *store, const struct step *steps, size_t count,
			const struct mapping *mapping);
void step_release(struct store *store, struct step *step);

/* Counts the small series of brief names and pairs under LABEL_OTHER. It must have its WHO. */
void step_fold_names(struct store *store, struct step *step);
/* Throws away the WHO of the oldest step that has it. */
void level_drop_who(struct store *store, struct level *level);
/* Drops what is too old, and then what is over the budget. */
void history_trim(struct store *store);

#endif
