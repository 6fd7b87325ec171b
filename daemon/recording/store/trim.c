// SPDX-License-Identifier: MIT
/* What history gives up, and in which order. */
#include <math.h>
#include <sys/param.h>

#include "daemon/recording/store/history.h"

/* Where the last minute's split cannot be expected to fit in its share, it gets up to this part. */
#define RECENT_WHO_BUDGET_SHARE 2
#define WHO_BYTES_PER_TOTAL_BYTE 1.75
/* Of what totals leave, names may take this part before the brief ones are folded. */
#define NAMES_SHARE 2
/* These go last: what the next roll-up needs, and the default window. */
#define RECENT_WHO_SECONDS 120
#define RECENT_STEP_SECONDS 70
/* Until then a name that has come to stay cannot be told from a brief one. */
#define UNFOLDED_SECONDS (LASTING_SECONDS + 2)

/*
 * Older than `recent`, a step's age counts against its level's retention: each level is shortened
 * by the same fraction, so yesterday's coarse steps outlive much finer ones from an hour ago.
 */
static double staleness(const struct store *store, const struct level *level,
			const struct step *step, int64_t recent)
{
	int64_t age = store->now - step->start;

	return age <= recent ? (double)(age - recent) : (double)age / level->retention;
}

static bool is_last_tick(const struct store *store, const struct level *level, size_t index)
{
	return level == store->levels && index + 1 == level->count;
}

static void save_in_running_totals(struct store *store, const struct step *step)
{
	if (step->end > store->running.end)
		running_advance(store);
}

static void drop_oldest(struct store *store, struct level *level)
{
	struct step *step = level_step(level, 0);

	save_in_running_totals(store, step);
	step_release(store, step);
	level->first = (level->first + 1) % level->capacity;
	level->count--;
	level->without_who -= level->without_who > 0;
}

/* One that has not been rolled up yet would leave a hole, unless nothing older is left. */
static bool oldest_can_go(const struct store *store, const struct level *level)
{
	if (!level->count || is_last_tick(store, level, 0))
		return false;
	for (const struct level *above = level + 1; above < store->levels + LEVEL_COUNT; above++)
		if (above->count)
			return level_step(level, 0)->end <= level[1].end;
	return true;
}

static bool drop_stalest_step(struct store *store)
{
	struct level *stalest = NULL;
	double worst = 0;

	for (struct level *level = store->levels; level < store->levels + LEVEL_COUNT; level++) {
		if (!oldest_can_go(store, level))
			continue;

		double score = staleness(store, level, level_step(level, 0), RECENT_STEP_SECONDS) /
			       level->shrink_divisor;

		if (!stalest || score > worst) {
			stalest = level;
			worst = score;
		}
	}
	if (stalest)
		drop_oldest(store, stalest);
	return stalest;
}

void level_drop_who(struct store *store, struct level *level)
{
	struct step *step = level_step(level, level->without_who++);

	save_in_running_totals(store, step);
	segment_release(step->segments.who, &store->series);
	step->segments.who = NULL;
}

static bool drop_stalest_who(struct store *store)
{
	struct level *stalest = NULL;
	double worst = 0;

	for (struct level *level = store->levels; level < store->levels + LEVEL_COUNT; level++) {
		size_t index = level->without_who;

		if (index == level->count)
			continue;

		double score = is_last_tick(store, level, index)
				       ? -INFINITY
				       : staleness(store, level, level_step(level, index),
						   RECENT_WHO_SECONDS);

		if (!stalest || score > worst) {
			stalest = level;
			worst = score;
		}
	}
	if (stalest)
		level_drop_who(store, stalest);
	return stalest;
}

/* The oldest first, since a series is freed only when no level has it. */
static bool fold_oldest_names(struct store *store)
{
	struct level *oldest_level = NULL;
	struct step *oldest = NULL;

	for (struct level *level = store->levels; level < store->levels + LEVEL_COUNT; level++) {
		size_t index = MAX(level_find(level, level->folded_end), level->without_who);
		struct step *step = level_step(level, index);

		if (index < level->count && step->start < store->now - UNFOLDED_SECONDS &&
		    !is_last_tick(store, level, index) &&
		    (!oldest || step->start < oldest->start)) {
			oldest_level = level;
			oldest = step;
		}
	}
	if (!oldest)
		return false;
	save_in_running_totals(store, oldest);
	step_fold_names(store, oldest);
	oldest_level->folded_end = oldest->end;
	return true;
}

static uint64_t totals_bytes(const struct store *store)
{
	return store_bytes(store) - series_table_bytes(&store->series) + store->series.total_bytes;
}

/* No name has a part in this, so no load of them can shorten the history of totals. */
static uint64_t totals_allowance(const struct store *store)
{
	const struct level *ticks = store->levels;
	uint64_t budget = store->budget_bytes, recent_bytes = 0;

	for (size_t i = level_find(ticks, store->now - RECENT_STEP_SECONDS); i < ticks->count; i++)
		recent_bytes += segment_bytes(level_step(ticks, i)->segments.totals);

	uint64_t expected = (uint64_t)((double)recent_bytes * WHO_BYTES_PER_TOTAL_BYTE);

	return budget -
	       MAX(budget / WHO_BUDGET_SHARE, MIN(expected, budget / RECENT_WHO_BUDGET_SHARE));
}

static bool names_have_too_much(const struct store *store)
{
	uint64_t left = store->budget_bytes - MIN(totals_bytes(store), store->budget_bytes);

	return store->series.name_bytes > left / NAMES_SHARE;
}

/* While the whole day is there in finer steps, hours that reach further would only coarsen it. */
static void drop_spare_hour(struct store *store)
{
	struct level *hours = &store->levels[LEVEL_COUNT - 1];
	const struct level *finer = hours - 1;
	int64_t horizon = level_horizon(finer, false);

	if (horizon <= store->now - finer->retention && level_horizon(hours, false) < horizon)
		drop_oldest(store, hours);
}

/* What is still too much without any name is what the totals need beside their steps. */
static void keep_only_totals(struct store *store)
{
	running_drop_names(store);

	/* Numbers for the names that have just gone are given back only after the sweep. */
	size_t ids = store->series.by_id.size;
	uint64_t allowed = store->budget_bytes + (ids > SMALL_ID_TABLE_BYTES ? ids : 0);

	while (store_bytes(store) > allowed && drop_stalest_step(store))
		store->sacrifices |= SACRIFICE_STEPS;
}

void history_trim(struct store *store)
{
	for (struct level *level = store->levels; level < store->levels + LEVEL_COUNT; level++)
		while (level->count && level_step(level, 0)->end <= store->now - level->retention)
			drop_oldest(store, level);
	drop_spare_hour(store);

	uint64_t allowance = totals_allowance(store);

	while (totals_bytes(store) > allowance && drop_stalest_step(store))
		store->sacrifices |= SACRIFICE_STEPS;
	while (store_bytes(store) > store->budget_bytes) {
		if (names_have_too_much(store) && fold_oldest_names(store))
			continue;
		if (!drop_stalest_who(store)) {
			keep_only_totals(store);
			return;
		}
		store->sacrifices |= SACRIFICE_WHO;
	}
}
