// SPDX-License-Identifier: MIT
#include "daemon/recording/store/history.h"

size_t level_find(const struct level *level, int64_t second)
{
	size_t low = 0;

	for (size_t high = level->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (level_step(level, middle)->end <= second)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct step *level_step_from(const struct level *level, int64_t second)
{
	size_t index = level_find(level, second);

	if (index == level->count || level_step(level, index)->start != second)
		return NULL;
	return level_step(level, index);
}

const struct step *level_step_at(const struct level *level, int64_t second)
{
	size_t index = level_find(level, second);

	if (index == level->count || level_step(level, index)->start > second)
		return NULL;
	return level_step(level, index);
}

bool level_has_hole(const struct store *store, size_t level, int64_t second)
{
	if (level_step_at(&store->levels[level], second))
		return false;
	while (++level < LEVEL_COUNT)
		if (level_step_at(&store->levels[level], second))
			return true;
	return false;
}

int64_t level_horizon(const struct level *level, bool with_who)
{
	size_t index = with_who ? level->without_who : 0;

	return index < level->count ? level_step(level, index)->start : INT64_MAX;
}

void store_hold(struct store *store, struct store_hold *hold)
{
	hold->generation = store->series.generation;
	TAILQ_INSERT_TAIL(&store->holds, hold, link);
}

void store_unhold(struct store *store, struct store_hold *hold)
{
	TAILQ_REMOVE(&store->holds, hold, link);
}

void step_release(struct store *store, struct step *step)
{
	segment_release(step->segments.who, &store->series);
	segment_release(step->segments.totals, &store->series);
	step->segments = (struct segment_pair){ 0 };
}

struct merge {
	struct store *store;
	const struct mapping *mapping;
	uint32_t measured_later; /* a bit for each collector */
};

static void mark_unattributed(struct segment_builder *builder, struct series *series,
			      const uint8_t *bytes, enum metric_kind kind)
{
	struct sample sample = sample_read(bytes, kind);
	uint64_t unmarked = sample_amount(&sample, kind) - sample.extra;

	builder_add_unattributed(builder, series, unmarked);
	builder_add_unattributed(builder, series->total, unmarked);
}

static void prefetch_next(const struct series_table *table, struct segment_reader *ahead)
{
	struct entry entry;

	if (segment_next(ahead, &entry))
		series_prefetch(series_by_id(table, entry.series_id));
}

static void merge_segment(const struct merge *merge, struct segment_pair pair,
			  const struct segment *segment)
{
	struct store *store = merge->store;
	struct segment_reader reader = segment_read(pair, segment);
	struct segment_reader ahead = reader;

	for (int i = 0; i < PREFETCH_DISTANCE; i++)
		prefetch_next(&store->series, &ahead);
	for (struct entry entry; segment_next(&reader, &entry);
	     prefetch_next(&store->series, &ahead)) {
		struct series *series = series_by_id(&store->series, entry.series_id);
		const struct metric *metric = series_metric(&store->series, series->is.metric);
		bool superseded = metric->kind == METRIC_GAUGE &&
				  merge->measured_later & 1U << metric->collector;
		struct fate fate = { .series = series };

		if (merge->mapping)
			fate = merge->mapping->map(store, series, entry.sample,
						   merge->mapping->context);
		if (!fate.series)
			continue;
		builder_add(&store->builder, fate.series, entry.sample, entry.length, superseded);
		if (fate.second)
			builder_add(&store->builder, fate.second, entry.sample, entry.length,
				    superseded);
		if (fate.unattributed && fate.series->total && metric->kind != METRIC_GAUGE)
			mark_unattributed(&store->builder, fate.series, entry.sample, metric->kind);
	}
}

struct step steps_merge(struct store *store, const struct step *steps, size_t count,
			const struct mapping *mapping)
{
	struct merge merge = { store, mapping, 0 };
	struct step merged = {
		.start = steps[0].start,
		.start_ns = steps[0].start_ns,
		.end = steps[count - 1].end,
		.end_ns = steps[count - 1].end_ns,
	};

	/* The oldest steps lose their WHO first. */
	bool with_who = steps[0].segments.who;

	while (count--) {
		const struct step *step = &steps[count];

		merge_segment(&merge, step->segments, step->segments.totals);
		if (with_who)
			merge_segment(&merge, step->segments, step->segments.who);
		for (unsigned collector = 0; collector < COLLECTOR_COUNT; collector++) {
			merged.covered_ns[collector] += step->covered_ns[collector];
			if (step->covered_ns[collector])
				merge.measured_later |= 1U << collector;
		}
	}
	merged.segments = builder_finish(&store->builder, &store->series);
	if (!with_who) {
		segment_release(merged.segments.who, &store->series);
		merged.segments.who = NULL;
	}
	return merged;
}
