// SPDX-License-Identifier: MIT
#include "daemon/recording/store/store.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/recording/store/history.h"
#include "proto/memory.h"
#include "proto/units.h"

#define SECOND ((int64_t)NS_PER_SECOND)
/* A tick this close to its second is taken to be on it, so that a minute covers exactly 60. */
#define JITTER_NS ((int64_t)(2 * NS_PER_MS))

/*
 * The first three keep a little more than they promise, since a span widens to whole steps. The
 * hours cover the same day as the third: they make a long query short, and outlast the others
 * when history is over its budget.
 */
static const struct level level_shapes[LEVEL_COUNT] = {
	{ .resolution = 1, .retention = 10 * 60 + 10, .shrink_divisor = 1 },
	{ .resolution = 10, .retention = 2 * 3600 + 120, .shrink_divisor = 1 },
	{ .resolution = 120, .retention = 24 * 3600 + 120, .shrink_divisor = 1 },
	{ .resolution = 3600, .retention = 24 * 3600 + 120, .shrink_divisor = 64 },
};
/* The running totals are rebuilt whenever this level gets a step. */
#define RUNNING_LEVEL 2
/* And once they lack this many series more than they have, which keeps each rebuilding short. */
#define MOST_UNSAVED_SERIES 20000

struct store *store_new(uint64_t start_ns, uint64_t budget_bytes)
{
	struct store *store = xcalloc(1, sizeof(*store));

	series_table_init(&store->series, start_ns);
	for (size_t i = 0; i < LEVEL_COUNT; i++) {
		struct level *level = &store->levels[i];

		*level = level_shapes[i];
		level->capacity = level->retention / level->resolution + 3;
		level->ring = xcalloc(level->capacity, sizeof(*level->ring));
	}
	store->budget_bytes = budget_bytes;
	store->start_ns = store->now_ns = start_ns;
	store->running.start_ns = store->running.end_ns = start_ns;
	store->running.segments = builder_finish(&store->builder, &store->series);
	TAILQ_INIT(&store->holds);
	return store;
}

/* Also notes in `measuring` the collectors that gave data. */
static struct segment_pair close_open_tick(struct store *store, uint32_t *measuring)
{
	struct open_entry *entries = BUFFER_ITEMS(&store->open_entries, struct open_entry);

	for (size_t i = 0; i < BUFFER_COUNT(&store->open_entries, struct open_entry); i++) {
		const uint8_t *sample = (uint8_t *)store->open_samples.data + entries[i].offset;
		struct series *series = entries[i].series;
		const struct metric *metric = series_metric(&store->series, series->is.metric);

		*measuring |= 1U << metric->collector;
		for (size_t label = 0; metric->labels_expire && label < METRIC_OWN_LABELS; label++)
			activity_note(&series->is.labels[label]->activity, store->now);
		builder_add(&store->builder, series, sample, entries[i].length, false);
		if (series->total) {
			builder_add(&store->builder, series->total, sample, entries[i].length,
				    false);
			store->unsaved_series += series->activity.last <= store->running.end;
			activity_note(&series->activity, store->now);
			activity_note(&series->is.cgroup->activity, store->now);
			activity_note(&series->is.app->activity, store->now);
		}
	}

	struct segment_pair segments = builder_finish(&store->builder, &store->series);

	buffer_reset(&store->open_entries);
	buffer_reset(&store->open_samples);
	return segments;
}

void store_free(struct store *store)
{
	if (!store)
		return;

	struct step open = { .segments = close_open_tick(store, &(uint32_t){ 0 }) };

	step_release(store, &open);
	step_release(store, &store->running);
	for (struct level *level = store->levels; level < store->levels + LEVEL_COUNT; level++) {
		for (size_t i = 0; i < level->count; i++)
			step_release(store, level_step(level, i));
		free(level->ring);
	}
	series_table_release(&store->series);
	builder_release(&store->builder);
	buffer_release(&store->open_entries);
	buffer_release(&store->open_samples);
	buffer_release(&store->forgotten);
	free(store);
}

void store_set_budget(struct store *store, uint64_t budget_bytes)
{
	store->budget_bytes = budget_bytes;
}

static void add_sample(struct store *store, const struct series_key *key, struct sample sample,
		       const struct histogram *histogram)
{
	struct series *series = series_for_key(&store->series, key);
	size_t offset = store->open_samples.length;

	if (key->metric->kind != METRIC_GAUGE && series->is.cgroup == store->series.other)
		sample.extra = sample_amount(&sample, key->metric->kind);
	sample_write(&store->open_samples, sample, histogram);
	*BUFFER_PUSH(&store->open_entries, struct open_entry) =
		(struct open_entry){ series, offset, store->open_samples.length - offset };
}

void store_add_counter(struct store *store, const struct series_key *key, uint64_t increase)
{
	if (increase)
		add_sample(store, key, (struct sample){ .sum = increase }, NULL);
}

void store_add_histogram(struct store *store, const struct series_key *key, uint64_t sum,
			 const struct bucket_count *buckets, size_t bucket_count)
{
	struct histogram *histogram = &store->builder.histogram;

	histogram_clear(histogram);

	uint64_t count = histogram_add_buckets(histogram, buckets, bucket_count);

	if (count || sum)
		add_sample(store, key, (struct sample){ .sum = sum, .count = count }, histogram);
}

void store_set_gauge(struct store *store, const struct series_key *key, uint64_t value)
{
	add_sample(store, key, (struct sample){ .sum = value, .extra = value }, NULL);
}

/* Timers are late but never early, so the earliest tick so far tells where the seconds end. */
static void advance_clock(struct store *store, int64_t now_ns)
{
	bool first = !store->now;
	int64_t second = first ? (now_ns - (int64_t)store->start_ns + SECOND / 2) / SECOND
			       : (now_ns - store->origin_ns + JITTER_NS) / SECOND;

	store->now = MAX(second, store->now + 1);

	int64_t lateness = now_ns - (store->origin_ns + store->now * SECOND);

	if (first || lateness < -JITTER_NS)
		store->origin_ns += lateness;
	else if (lateness <= JITTER_NS)
		now_ns -= lateness;
	store->now_ns = MAX((uint64_t)now_ns, store->now_ns + 1);
}

static void level_push(struct level *level, struct step step)
{
	*level_step(level, level->count++) = step;
	level->end = step.end;
}

static bool roll_up(struct store *store, struct level *level)
{
	const struct level *below = level - 1;
	struct buffer steps = { 0 };

	if (store->now / level->resolution == level->end / level->resolution)
		return false;
	for (size_t i = level_find(below, level->end); i < below->count; i++)
		*BUFFER_PUSH(&steps, struct step) = *level_step(below, i);
	level_push(level, steps_merge(store, BUFFER_ITEMS(&steps, struct step),
				      BUFFER_COUNT(&steps, struct step), NULL));
	buffer_release(&steps);
	if (!level_step(level, level->count - 1)->segments.who)
		while (level->without_who < level->count)
			level_drop_who(store, level);
	return true;
}

void store_commit(struct store *store, uint64_t now_ns, uint32_t measuring)
{
	struct step tick = { .start = store->now, .start_ns = store->now_ns };

	store->series.generation++;
	advance_clock(store, (int64_t)now_ns);
	tick.end = store->now;
	tick.end_ns = store->now_ns;
	tick.segments = close_open_tick(store, &measuring);
	for (unsigned collector = 0; collector < COLLECTOR_COUNT; collector++)
		if (measuring & 1U << collector)
			tick.covered_ns[collector] = tick.end_ns - tick.start_ns;
	level_push(&store->levels[0], tick);

	size_t level = 1;

	while (level < LEVEL_COUNT && roll_up(store, &store->levels[level]))
		level++;
	if (level > RUNNING_LEVEL ||
	    store->unsaved_series > store->saved_series + MOST_UNSAVED_SERIES)
		running_advance(store);
	history_trim(store);

	const struct store_hold *oldest = TAILQ_FIRST(&store->holds);

	series_table_sweep(&store->series, oldest ? oldest->generation : UINT64_MAX);
}

unsigned int store_take_sacrifices(struct store *store)
{
	unsigned int made = store->sacrifices;

	store->sacrifices = 0;
	return made;
}

uint64_t store_start_ns(const struct store *store)
{
	return store->start_ns;
}

uint64_t store_oldest_ns(const struct store *store)
{
	uint64_t oldest_ns = store->now_ns;

	for (size_t i = 0; i < LEVEL_COUNT; i++)
		if (store->levels[i].count)
			oldest_ns = MIN(oldest_ns, level_step(&store->levels[i], 0)->start_ns);
	return oldest_ns;
}

uint64_t store_oldest_tick_ns(const struct store *store)
{
	return store->levels->count ? level_step(store->levels, 0)->start_ns : store->now_ns;
}

uint64_t store_end_ns(const struct store *store)
{
	return store->now_ns;
}

uint64_t store_budget(const struct store *store)
{
	return store->budget_bytes;
}

uint64_t store_bytes(const struct store *store)
{
	uint64_t bytes = series_table_bytes(&store->series);

	for (size_t i = 0; i < LEVEL_COUNT; i++)
		bytes += store->levels[i].count * sizeof(struct step);
	return bytes;
}

size_t store_series_count(const struct store *store)
{
	return store->series.series.count;
}
