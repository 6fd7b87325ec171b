// SPDX-License-Identifier: MIT
/*
 * The running totals are one step that grows by being rebuilt. A name that expires leaves its
 * counts under NAME_EXPIRED, and a pair under NAME_ANY: so a cgroup's total does not fall when one
 * of its apps is let go, nor an app's when one of its cgroups is.
 */
#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/recording/store/history.h"
#include "proto/memory.h"

#define IDLE_SECONDS 3600
#define NEVER INT64_MAX
#define BUDGET_SHARE 8
/* Of that share, what brief names and pairs keep at least, and leave free for what replaces them.
 */
#define MARGIN_SHARE 4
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

/* What can be let go, in the order in which it is. */
enum loser {
	BRIEF_NAMES,
	CROWDED_PAIRS,
	ALL_NAMES,
};

/* Those that have had no data since before `second` go. */
struct cut {
	enum loser loser;
	int64_t second;
	bool is_early; /* for want of memory */
};

static int64_t name_active(const struct series_table *table, const struct name *name,
			   enum loser loser)
{
	bool may_go = loser == BRIEF_NAMES ? name_is_brief(table, name)
					   : loser == ALL_NAMES && name_is_real(table, name);

	return may_go ? name->activity.last : NEVER;
}

static int64_t pair_active(const struct series_table *table, const struct series *series,
			   enum loser loser)
{
	bool may_go = loser == CROWDED_PAIRS && name_is_crowded(table, series->is.cgroup) &&
		      name_is_crowded(table, series->is.app) &&
		      series_metric(table, series->is.metric)->kind != METRIC_GAUGE;

	return may_go ? series->activity.last : NEVER;
}

static int by_fsid(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static bool is_forgotten(const struct store *store, uint32_t fsid)
{
	return store->forgotten.length &&
	       bsearch(&fsid, store->forgotten.data, BUFFER_COUNT(&store->forgotten, uint32_t),
		       sizeof(fsid), by_fsid);
}

static struct fate split_pair(struct series_table *table, const struct series *series)
{
	struct series_identity of_cgroup = series->is, of_app = series->is;

	of_cgroup.app = of_app.cgroup = table->any;
	return (struct fate){ series_for(table, &of_cgroup), series_for(table, &of_app), true };
}

static struct fate expire(struct store *store, struct series *series, const uint8_t *sample,
			  void *context)
{
	const struct cut *cut = context;
	struct series_table *table = &store->series;
	struct series_identity identity = series->is;

	if (series_metric(table, identity.metric)->labels_expire)
		for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
			if (name_active(table, identity.labels[i], cut->loser) < cut->second)
				return (struct fate){ 0 };
	if (pair_active(table, series, cut->loser) < cut->second)
		return split_pair(table, series);
	if (name_active(table, identity.cgroup, cut->loser) < cut->second)
		identity.cgroup = table->expired;
	if (name_active(table, identity.app, cut->loser) < cut->second)
		identity.app = table->expired;
	if (is_forgotten(store, identity.fsid))
		identity.fsid = FSID_EXPIRED;
	if (memcmp(&identity, &series->is, sizeof(identity)) == 0)
		return (struct fate){ .series = series };
	/* A pair's second copy is no part of the total. */
	return (struct fate){ series_for(table, &identity),
			      .unattributed = cut->is_early && identity.cgroup != table->any };
}

static struct segment_reader read_who(const struct store *store)
{
	return segment_read(store->running.segments, store->running.segments.who);
}

static void take_stock(struct store *store)
{
	struct segment_reader reader = read_who(store);

	store->saved_series = store->unsaved_series = store->saved_bytes = 0;
	for (struct entry entry; segment_next(&reader, &entry); store->saved_series++)
		store->saved_bytes += SERIES_COST + entry.length;
}

static void rebuild(struct store *store, struct cut cut)
{
	struct buffer steps = { 0 };

	running_steps(store, &steps);
	if (store->forgotten.length)
		qsort(store->forgotten.data, BUFFER_COUNT(&store->forgotten, uint32_t),
		      sizeof(uint32_t), by_fsid);

	struct step merged =
		steps_merge(store, BUFFER_ITEMS(&steps, struct step),
			    BUFFER_COUNT(&steps, struct step), &(struct mapping){ expire, &cut });

	step_release(store, &store->running);
	store->running = merged;
	buffer_release(&steps);
	buffer_reset(&store->forgotten);
	take_stock(store);
	if (cut.is_early)
		store->sacrifices |= SACRIFICE_RUNNING_NAMES;
}

/*
 * The longest idle go, until the rest fit. Those of the last tick stay, unless they are brief: a
 * burst of names would otherwise push out the lasting ones.
 */
static void cut_down(struct store *store, enum loser loser, uint64_t share)
{
	const struct series_table *table = &store->series;
	struct segment_reader reader = read_who(store);
	uint64_t *cost_by_idleness = xcalloc(IDLE_SECONDS + 1, sizeof(uint64_t));
	uint64_t margin = loser == ALL_NAMES ? 0 : share / MARGIN_SHARE;
	uint64_t cost = 0, of_others = 0;
	int64_t idle = 0;

	for (struct entry entry; segment_next(&reader, &entry);) {
		const struct series *series = series_by_id(table, entry.series_id);
		int64_t active = MIN(name_active(table, series->is.cgroup, loser),
				     name_active(table, series->is.app, loser));

		active = MIN(active, pair_active(table, series, loser));
		if (active == NEVER)
			of_others += SERIES_COST + entry.length;
		else
			cost_by_idleness[MIN(store->now - active, IDLE_SECONDS)] +=
				SERIES_COST + entry.length;
	}

	uint64_t allowed_bytes = MAX(share - MIN(of_others + margin, share), margin);

	while (idle <= IDLE_SECONDS && (cost += cost_by_idleness[idle]) <= allowed_bytes)
		idle++;
	free(cost_by_idleness);
	if (loser != BRIEF_NAMES)
		idle = MAX(idle, 1);
	if (idle <= IDLE_SECONDS)
		rebuild(store, (struct cut){ loser, store->now - idle + 1, true });
}

void running_drop_names(struct store *store)
{
	rebuild(store, (struct cut){ ALL_NAMES, store->now + 1, true });
}

void running_advance(struct store *store)
{
	uint64_t share = store->budget_bytes / BUDGET_SHARE;

	rebuild(store, (struct cut){ ALL_NAMES, .second = store->now - IDLE_SECONDS });
	for (enum loser loser = BRIEF_NAMES; loser <= ALL_NAMES && store->saved_bytes > share;
	     loser++)
		cut_down(store, loser, share);
	/* Even the names of the last tick are more than the split is sure to have room for. */
	if (store->saved_bytes > store->budget_bytes / WHO_BUDGET_SHARE)
		running_drop_names(store);
}

void store_forget_filesystem(struct store *store, uint32_t fsid)
{
	*BUFFER_PUSH(&store->forgotten, uint32_t) = fsid;
}
