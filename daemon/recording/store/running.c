// SPDX-License-Identifier: MIT
/*
 * The running totals are one step that grows by being rebuilt. What expires is a name, not a
 * series, and its counts stay under NAME_EXPIRED: so a cgroup's total does not fall when one of its
 * apps is let go, nor an app's when one of its cgroups is.
 */
#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/recording/store/history.h"
#include "proto/memory.h"

#define IDLE_SECONDS 3600
#define BUDGET_SHARE 8
/* A series with its share of names and tables. */
#define SERIES_COST (sizeof(struct series) + 80)

void running_steps(const struct store *store, struct buffer *steps)
{
	const struct step *step = &store->running;

	*BUFFER_PUSH(steps, struct step) = *step;
	for (int64_t second = step->end; second < store->now; second = step->end) {
		step = NULL;
		for (size_t level = LEVEL_COUNT; !step && level--;)
			step = level_step_from(&store->levels[level], second);
		/* history_trim() takes nothing from a step that the totals do not have yet. */
		assert(step);
		*BUFFER_PUSH(steps, struct step) = *step;
	}
}

static int64_t name_active(const struct series_table *table, const struct name *name)
{
	bool permanent =
		!name || name == table->empty || name == table->other || name == table->expired;

	return permanent ? INT64_MAX : name->active;
}

static bool is_forgotten(const struct store *store, uint32_t fsid)
{
	for (size_t i = 0; i < BUFFER_COUNT(&store->forgotten, uint32_t); i++)
		if (BUFFER_ITEMS(&store->forgotten, uint32_t)[i] == fsid)
			return true;
	return false;
}

static struct series *expire(struct store *store, struct series *series, int64_t cutoff)
{
	struct series_table *table = &store->series;
	struct series_identity identity = series->is;

	if (series_metric(table, identity.metric)->labels_expire)
		for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
			if (name_active(table, identity.labels[i]) < cutoff)
				return NULL;
	if (name_active(table, identity.cgroup) < cutoff)
		identity.cgroup = table->expired;
	if (name_active(table, identity.app) < cutoff)
		identity.app = table->expired;
	if (identity.fsid && is_forgotten(store, identity.fsid))
		identity.fsid = FSID_EXPIRED;
	if (memcmp(&identity, &series->is, sizeof(identity)) == 0)
		return series;
	return series_for(table, &identity);
}

static void rebuild(struct store *store, int64_t cutoff)
{
	struct buffer steps = { 0 };

	running_steps(store, &steps);

	struct step merged = steps_merge(store, BUFFER_ITEMS(&steps, struct step),
					 BUFFER_COUNT(&steps, struct step), expire, cutoff);

	step_release(store, &store->running);
	store->running = merged;
	buffer_release(&steps);
	buffer_reset(&store->forgotten);
}

/* For how long a name may have been idle, if the totals by WHO are to keep to their share. */
static int64_t affordable_idleness(const struct store *store)
{
	const struct series_table *table = &store->series;
	struct segment_reader reader =
		segment_read(store->running.segments, store->running.segments.who);
	uint64_t *cost_by_idleness = xcalloc(IDLE_SECONDS + 1, sizeof(uint64_t));
	uint64_t cost = 0;
	int64_t idle = 0;

	for (struct entry entry; segment_next(&reader, &entry);) {
		const struct series *series = series_by_id(table, entry.series_id);
		int64_t active = MIN(name_active(table, series->is.cgroup),
				     name_active(table, series->is.app));

		cost_by_idleness[store->now - MIN(active, store->now)] +=
			SERIES_COST + entry.length;
	}
	for (; idle <= IDLE_SECONDS; idle++) {
		cost += cost_by_idleness[idle];
		if (cost > store->budget_bytes / BUDGET_SHARE)
			break;
	}
	free(cost_by_idleness);
	return MAX(idle - 1, 0);
}

void running_advance(struct store *store)
{
	rebuild(store, store->now - IDLE_SECONDS);

	int64_t idle = affordable_idleness(store);

	if (idle < IDLE_SECONDS)
		rebuild(store, store->now - idle);
}

void store_forget_filesystem(struct store *store, uint32_t fsid)
{
	*BUFFER_PUSH(&store->forgotten, uint32_t) = fsid;
}
