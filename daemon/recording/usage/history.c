// SPDX-License-Identifier: MIT
#include "daemon/recording/usage/history.h"

#include <stdlib.h>

#include "proto/memory.h"

/* Within a tick or a merge there is far more room, so that few sums are begun twice. */
#define WORKING_PLACES 512
#define WORKING_ENTRIES 4096
#define MERGES_IN_A_TICK 4

/* The store's resolutions, so that a span that fits its steps fits these. In seconds. */
static const struct {
	int64_t resolution, retention;
} tiers[] = { { 1, 600 }, { 10, 7200 }, { 120, 86400 }, { 3600, 90000 } };
#define LAST_TIER (ARRAY_SIZE(tiers) - 1)

struct usage_step *usage_step_new(void)
{
	return usage_step_hold(xcalloc(1, sizeof(struct usage_step)));
}

struct usage_step *usage_step_hold(struct usage_step *step)
{
	step->holders++;
	return step;
}

void usage_step_release(struct usage_step *step)
{
	if (--step->holders)
		return;
	usage_clear(&step->table);
	free(step);
}

static void add_bounded(struct usage_table *table, enum usage_of of,
			const struct usage_entry *entry)
{
	size_t before = usage_count(table);

	usage_add(table, entry);
	if (usage_count(table) > before && usage_count(table) % WORKING_ENTRIES == 0)
		usage_fold(table, of, WORKING_PLACES);
}

void usage_note(struct usage_history *history, enum usage_of of, const struct usage_entry *entry)
{
	add_bounded(&history->open, of, entry);
}

struct usage_step *usage_steps_merge(struct usage_step *const *steps, size_t count,
				     enum usage_of of)
{
	struct usage_step *merged = usage_step_new();

	merged->period =
		(struct period){ steps[0]->period.start_ns, steps[count - 1]->period.end_ns };
	merged->second = steps[count - 1]->second;
	for (size_t i = 0; i < count; i++) {
		merged->covered_ns += steps[i]->covered_ns;
		FOR_EACH_USAGE (entry, &steps[i]->table)
			add_bounded(&merged->table, of, entry);
	}
	usage_fold(&merged->table, of, USAGE_PLACES);
	return merged;
}

static struct usage_step **steps_of(const struct usage_history *history)
{
	return BUFFER_ITEMS(&history->steps, struct usage_step *);
}

static size_t count_of(const struct usage_history *history)
{
	return BUFFER_COUNT(&history->steps, struct usage_step *);
}

static void weigh(struct usage_history *history, struct usage_step *step)
{
	hash_release(&step->table.index);
	step->table.index = (struct hash_table){ 0 };
	step->bytes = sizeof(*step) + usage_bytes(&step->table);
	history->bytes += step->bytes;
}

void usage_append(struct usage_history *history, struct usage_step *step)
{
	weigh(history, step);
	*BUFFER_PUSH(&history->steps, struct usage_step *) = step;
}

/* `with` may be NULL. */
static void replace(struct usage_history *history, size_t first, size_t count,
		    struct usage_step *with)
{
	struct usage_step **steps = steps_of(history);
	size_t end = first + count;

	for (size_t i = first; i < end; i++) {
		history->bytes -= steps[i]->bytes;
		usage_step_release(steps[i]);
	}
	if (with) {
		weigh(history, with);
		steps[first++] = with;
	}
	memmove(steps + first, steps + end, (count_of(history) - end) * sizeof(void *));
	history->steps.length -= (end - first) * sizeof(void *);
}

/* The second at which a step's successor in the next tier ends. */
static int64_t end_in_next_tier(const struct usage_step *step)
{
	int64_t resolution = tiers[step->tier + 1].resolution;

	return (step->second + resolution - 1) / resolution * resolution;
}

/* Merges a tier's oldest steps, if all that belong with them had ended by then. */
static bool coarsen(struct usage_history *history, enum usage_of of, size_t tier, int64_t second)
{
	struct usage_step **steps = steps_of(history);
	size_t first = 0, end;

	while (first < count_of(history) && steps[first]->tier > tier)
		first++;
	if (first == count_of(history) || steps[first]->tier != tier)
		return false;

	int64_t last_second = end_in_next_tier(steps[first]);

	for (end = first; end < count_of(history) && steps[end]->second <= last_second; end++)
		if (steps[end]->tier != tier)
			return false;
	if (last_second > second)
		return false;

	struct usage_step *merged = usage_steps_merge(steps + first, end - first, of);

	merged->tier = tier + 1;
	replace(history, first, end - first, merged);
	return true;
}

/* Over the budget, the tier that takes the most gives way first. */
static bool make_room(struct usage_history *history, enum usage_of of, int64_t now)
{
	size_t bytes[ARRAY_SIZE(tiers)] = { 0 };

	BUFFER_FOR_EACH (struct usage_step *, step, &history->steps)
		bytes[(*step)->tier] += (*step)->bytes;
	for (size_t tries = 0; tries < LAST_TIER; tries++) {
		size_t largest = 0;

		for (size_t tier = 1; tier < LAST_TIER; tier++)
			if (bytes[tier] > bytes[largest])
				largest = tier;
		if (coarsen(history, of, largest, now))
			return true;
		bytes[largest] = 0;
	}
	replace(history, 0, 1, NULL);
	return true;
}

static bool age_once(struct usage_history *history, enum usage_of of, int64_t now)
{
	if (!count_of(history))
		return false;
	if (steps_of(history)[0]->second < now - tiers[LAST_TIER].retention) {
		replace(history, 0, 1, NULL);
		return true;
	}
	for (size_t tier = 0; tier < LAST_TIER; tier++)
		if (coarsen(history, of, tier, now - tiers[tier].retention))
			return true;
	return history->bytes > USAGE_BUDGET_BYTES && count_of(history) > 1 &&
	       make_room(history, of, now);
}

void usage_commit(struct usage_history *history, enum usage_of of, struct period tick,
		  int64_t second, uint64_t covered_ns)
{
	if (covered_ns) {
		struct usage_step *step = usage_step_new();

		step->period = tick;
		step->covered_ns = covered_ns;
		step->second = second;
		step->table = history->open;
		history->open = (struct usage_table){ 0 };
		usage_fold(&step->table, of, USAGE_PLACES);
		usage_append(history, step);
	}
	for (int merges = 0; merges < MERGES_IN_A_TICK && age_once(history, of, second); merges++)
		continue;
}

struct usage_step **usage_steps_in(const struct usage_history *history, struct period period,
				   size_t *count)
{
	struct usage_step **steps = steps_of(history);
	size_t first = 0;

	for (size_t high = count_of(history); first < high;) {
		size_t middle = (first + high) / 2;

		if (steps[middle]->period.end_ns <= period.start_ns)
			first = middle + 1;
		else
			high = middle;
	}
	for (*count = 0; first + *count < count_of(history) &&
			 steps[first + *count]->period.start_ns < period.end_ns;)
		++*count;
	return *count ? steps + first : NULL;
}

void usage_history_release(struct usage_history *history)
{
	BUFFER_FOR_EACH (struct usage_step *, step, &history->steps)
		usage_step_release(*step);
	buffer_release(&history->steps);
	usage_clear(&history->open);
	*history = (struct usage_history){ 0 };
}
