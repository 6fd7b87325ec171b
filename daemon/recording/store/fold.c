// SPDX-License-Identifier: MIT
/* Takes the names that cost most and tell least out of a step, so that the others can stay. */
#include <stdlib.h>

#include "daemon/recording/store/history.h"
#include "proto/memory.h"

/* A series with this part of its total keeps its names: it may be an incident's victim or cause. */
#define NOTABLE_SHARE 32

static struct fate fold(struct store *store, struct series *series, const uint8_t *bytes,
			void *context)
{
	uint64_t *sums_of_totals = context;
	struct series_table *table = &store->series;
	enum metric_kind kind = series_metric(table, series->is.metric)->kind;
	uint64_t sum = sample_read(bytes, kind).sum;
	struct series_identity identity = series->is;

	/* A step's totals are read before its split. */
	if (!series->total)
		sums_of_totals[series->id] = sum;
	if (!series->total || kind == METRIC_GAUGE ||
	    sum > sums_of_totals[series->total->id] / NOTABLE_SHARE)
		return (struct fate){ .series = series };

	bool is_brief_pair = series->activity.seconds < LASTING_SECONDS &&
			     name_is_crowded(table, identity.cgroup) &&
			     name_is_real(table, identity.app);

	if (name_is_brief(table, identity.cgroup))
		identity.cgroup = table->other;
	if (name_is_brief(table, identity.app) || is_brief_pair)
		identity.app = table->other;
	if (identity.cgroup == series->is.cgroup && identity.app == series->is.app)
		return (struct fate){ .series = series };
	store->sacrifices |= SACRIFICE_BRIEF_NAMES;
	return (struct fate){ series_for(table, &identity), .unattributed = true };
}

void step_fold_names(struct store *store, struct step *step)
{
	uint64_t *sums_of_totals = xcalloc(series_id_limit(&store->series) + 1, sizeof(uint64_t));
	struct step folded = steps_merge(store, step, 1, &(struct mapping){ fold, sums_of_totals });

	step_release(store, step);
	*step = folded;
	free(sums_of_totals);
}
