// SPDX-License-Identifier: MIT
/*
 * Within a boot the monotonic clock gives the order, and its latest reading of the wall clock the
 * dates, as in the daemon. Between boots the files' numbers give the order. Where the wall clock
 * contradicts that, it is the dates that yield: the later boot's clock is the one that people have.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/source.h"

#define LEAST_GAP_NS ((int64_t)NS_PER_MS)

static bool same_boot(const struct run *a, const struct run *b)
{
	return a == b || (*a->boot && strcmp(a->boot, b->boot) == 0);
}

static void share_within_boots(struct buffer *runs)
{
	BUFFER_FOR_EACH (struct run, run, runs)
		BUFFER_FOR_EACH (const struct run, other, runs) {
			if (!same_boot(run, other))
				continue;
			run->sequence = MIN(run->sequence, other->sequence);
			if (other->clock_ns > run->clock_ns) {
				run->clock_ns = other->clock_ns;
				run->offset_ns = other->offset_ns;
			}
		}
	BUFFER_FOR_EACH (struct run, run, runs) {
		run->boot_start_ns = INT64_MAX;
		BUFFER_FOR_EACH (const struct run, other, runs)
			if (same_boot(run, other))
				run->boot_start_ns = MIN(run->boot_start_ns,
							 other->own.start_ns + other->offset_ns);
	}
}

static int in_order(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	if (a->sequence != b->sequence)
		return a->sequence < b->sequence ? -1 : 1;
	if (a->boot_start_ns != b->boot_start_ns)
		return a->boot_start_ns < b->boot_start_ns ? -1 : 1;
	return (a->own.start_ns > b->own.start_ns) - (a->own.start_ns < b->own.start_ns);
}

/* A boot that believed itself in 1970 must not drag all before it there. */
static void lift_early_boots(struct run *runs, size_t count)
{
	for (size_t first = 1, end; first < count; first = end) {
		for (end = first; end < count && same_boot(&runs[first], &runs[end]);)
			end++;

		int64_t lift_ns = run_period(&runs[first - 1]).end_ns + LEAST_GAP_NS;

		if (end == count || lift_ns <= run_period(&runs[first]).start_ns ||
		    lift_ns + (runs[end - 1].own.end_ns - runs[first].own.start_ns) >
			    run_period(&runs[end]).start_ns)
			continue;
		for (size_t i = first; i < end; i++)
			runs[i].shift_ns = lift_ns - runs[first].own.start_ns;
	}
}

/* Returns how many of the earliest runs no timeline has room for. */
static size_t make_room(struct run *runs, size_t count)
{
	for (size_t i = count - 1; i--;) {
		int64_t latest_ns = run_period(&runs[i + 1]).start_ns - LEAST_GAP_NS;

		if (same_boot(&runs[i], &runs[i + 1]))
			runs[i].shift_ns = runs[i + 1].shift_ns;
		runs[i].shift_ns = MIN(runs[i].shift_ns, latest_ns - runs[i].own.end_ns);
		if (run_period(&runs[i]).start_ns < -LATEST_NS)
			return i + 1;
	}
	return 0;
}

void source_place_runs(struct source *source)
{
	struct run *runs = BUFFER_ITEMS(&source->runs, struct run);
	size_t count = BUFFER_COUNT(&source->runs, struct run);

	if (!count)
		return;
	share_within_boots(&source->runs);
	qsort(runs, count, sizeof(*runs), in_order);
	for (size_t i = 0; i < count; i++)
		runs[i].shift_ns = runs[i].offset_ns;
	lift_early_boots(runs, count);

	size_t dropped = make_room(runs, count);

	for (size_t i = 0; i < dropped; i++) {
		free(runs[i].host);
		free(runs[i].kernel);
	}
	count -= dropped;
	source->runs.length = count * sizeof(*runs);
	memmove(runs, runs + dropped, source->runs.length);
	source->offset_ns = runs->shift_ns;
	for (size_t i = 0; i < count; i++) {
		runs[i].shift_ns -= source->offset_ns;
		runs[i].after_reboot = i && *runs[i].boot && !same_boot(&runs[i], &runs[i - 1]);
	}
	source->period = (struct period){ runs->own.start_ns, run_period(&runs[count - 1]).end_ns };
}
