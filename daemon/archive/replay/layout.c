// SPDX-License-Identifier: MIT
/*
 * Steps of any resolutions, from any files, into the store's levels. A query walks from each
 * step's end to a step that begins there, so it counts each second once as long as every step that
 * is kept leads on to another. Empty steps bridge the gaps.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"
#include "proto/memory.h"

#define SECOND ((int64_t)NS_PER_SECOND)
#define HOUR 3600
#define MINUTES_LEVEL 2
#define HOURS_LEVEL 3
/* A span widens to whole steps, so the gaps of the period are cut into about this many. */
#define GAP_PIECES 4000

static int latest_first(const void *left, const void *right)
{
	const struct read_step *a = left, *b = right;

	if (a->step.end != b->step.end)
		return a->step.end < b->step.end ? 1 : -1;
	if (a->level != b->level)
		return a->level < b->level ? 1 : -1;
	if (a->step.start != b->step.start)
		return a->step.start < b->step.start ? -1 : 1;
	return !a->step.segments.who - !b->step.segments.who;
}

/* Whether a walk can go on from a step's end, given the later steps that each level keeps. */
static bool leads_on(const struct step *step, const struct step *const *earliest)
{
	bool is_inside = false;

	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		const struct step *other = earliest[level];

		if (other && other->start == step->end)
			return other->start_ns == step->end_ns;
		if (other && other->end == step->end)
			return other->end_ns == step->end_ns;
		is_inside |= other && (other->start < step->end || other->start_ns <= step->end_ns);
	}
	return !is_inside;
}

/* Drops what is there twice, and what leads nowhere. Leaves the rest latest first. */
static void sift(struct store *store, struct buffer *steps)
{
	struct read_step *all = BUFFER_ITEMS(steps, struct read_step);
	size_t count = BUFFER_COUNT(steps, struct read_step), kept = 0;
	const struct step *earliest[LEVEL_COUNT] = { NULL };

	if (!count)
		return;
	qsort(all, count, sizeof(*all), latest_first);
	for (size_t i = 0; i < count; i++) {
		const struct step *later = earliest[all[i].level];

		if ((later && later->start < all[i].step.end) ||
		    !leads_on(&all[i].step, earliest)) {
			step_release(store, &all[i].step);
			continue;
		}
		all[kept] = all[i];
		earliest[all[kept].level] = &all[kept].step;
		kept++;
	}
	steps->length = kept * sizeof(*all);
}

/* Leaves only the steps that no coarser one holds, earliest first. */
static void keep_coarsest(struct store *store, struct buffer *steps)
{
	struct read_step *all = BUFFER_ITEMS(steps, struct read_step);
	size_t kept = 0;

	sift(store, steps);
	for (size_t i = 0; i < BUFFER_COUNT(steps, struct read_step); i++)
		if (kept && all[i].step.end > all[kept - 1].step.start)
			step_release(store, &all[i].step);
		else
			all[kept++] = all[i];
	steps->length = kept * sizeof(*all);
	for (size_t i = 0; i < kept / 2; i++) {
		struct read_step swapped = all[i];

		all[i] = all[kept - 1 - i];
		all[kept - 1 - i] = swapped;
	}
}

static void flush(struct buffer *group, struct buffer *out)
{
	buffer_append(out, group->data, group->length);
	group->length = 0;
}

static struct read_step merge_group(struct store *store, struct buffer *group)
{
	struct buffer parts = { 0 };

	BUFFER_FOR_EACH (const struct read_step, read, group)
		*BUFFER_PUSH(&parts, struct step) = read->step;

	struct step merged = steps_merge(store, BUFFER_ITEMS(&parts, struct step),
					 BUFFER_COUNT(&parts, struct step), NULL);

	BUFFER_FOR_EACH (struct step, step, &parts)
		step_release(store, step);
	buffer_release(&parts);
	group->length = 0;
	return (struct read_step){ merged, HOURS_LEVEL };
}

void steps_roll_up(struct store *store, struct buffer *steps)
{
	struct buffer out = { 0 }, group = { 0 };

	keep_coarsest(store, steps);
	BUFFER_FOR_EACH (const struct read_step, read, steps) {
		if (group.length && (read[-1].step.end != read->step.start ||
				     !read[-1].step.segments.who != !read->step.segments.who))
			flush(&group, &out);
		*BUFFER_PUSH(&group, struct read_step) = *read;
		if (read->level == HOURS_LEVEL) {
			flush(&group, &out);
		} else if (read->level == MINUTES_LEVEL &&
			   read->step.end / HOUR != read->step.start / HOUR) {
			struct read_step hour = merge_group(store, &group);

			*BUFFER_PUSH(&out, struct read_step) = hour;
		}
	}
	flush(&group, &out);
	buffer_release(&group);
	buffer_release(steps);
	*steps = out;
	series_table_sweep(&store->series, UINT64_MAX);
}

static const struct step *first_of(const struct buffer *steps)
{
	const struct step *first = NULL;

	BUFFER_FOR_EACH (const struct read_step, read, steps)
		if (!first || read->step.start < first->start)
			first = &read->step;
	return first;
}

struct boundary {
	int64_t second, ns;
};

static int64_t seconds_until(struct boundary from, int64_t ns)
{
	return ns > from.ns ? MAX((ns - from.ns + SECOND / 2) / SECOND, 1) : 0;
}

/* Numbers the seconds on through all runs, so that the last one's hours stay whole hours. */
static void join_runs(struct loading *loading, struct boundary *start)
{
	struct buffer *all = &loading->replay->steps;
	struct boundary end = *start;
	int64_t base = 0;

	BUFFER_FOR_EACH (struct read_run, run, &loading->runs) {
		sift(loading->recording->store, &run->steps);

		const struct step *first = first_of(&run->steps);
		const struct read_step *last = BUFFER_ITEMS(&run->steps, struct read_step);

		if (!first)
			continue;
		if (!all->length && (int64_t)first->start_ns <= start->ns)
			*start = end = (struct boundary){ first->start, (int64_t)first->start_ns };
		base = end.second + seconds_until(end, (int64_t)first->start_ns) - first->start;
		BUFFER_FOR_EACH (struct read_step, read, &run->steps) {
			read->step.start += base;
			read->step.end += base;
		}
		end = (struct boundary){ last->step.end, (int64_t)last->step.end_ns };
		flush(&run->steps, all);
	}
	base = (HOUR - base % HOUR) % HOUR;
	start->second += base;
	BUFFER_FOR_EACH (struct read_step, read, all) {
		read->step.start += base;
		read->step.end += base;
	}
}

struct gap gap_before(const struct run *run)
{
	return (struct gap){
		{ run_period(run - 1).end_ns, run_period(run).start_ns },
		run->after_reboot ? "the host was rebooted" : "iolensd was restarted",
		.reboot = run->after_reboot,
	};
}

static void add_gap(struct replay *replay, struct gap gap, struct period within)
{
	gap.period = period_common(gap.period, within);
	if (!period_is_empty(gap.period))
		*BUFFER_PUSH(&replay->gaps, struct gap) = gap;
}

static void explain_gap(struct loading *loading, struct period period)
{
	struct replay *replay = loading->replay;
	struct period read = period_common(period, replay->period);

	BUFFER_FOR_EACH (const struct read_run, run, &loading->runs) {
		if ((char *)run != loading->runs.data)
			add_gap(replay, gap_before(run->run), read);
		add_gap(replay,
			(struct gap){ run_period(run->run),
				      .reason = run->damaged
							? "that part of the recording is damaged"
							: "nothing was recorded" },
			read);
	}
}

static void bridge(struct loading *loading, struct boundary from, struct boundary to, size_t level,
		   struct buffer *out)
{
	struct store *store = loading->recording->store;
	struct period period = loading->replay->period;
	int64_t resolution = store->levels[level].resolution;
	int64_t piece = ((period.end_ns - period.start_ns) / SECOND / GAP_PIECES / resolution + 1) *
			resolution;

	if (from.second < to.second)
		explain_gap(loading, (struct period){ from.ns, to.ns });
	while (from.second < to.second) {
		struct boundary next = { (from.second / piece + 1) * piece, to.ns };

		next.ns -= MIN(to.second - next.second, (to.ns - from.ns) / SECOND) * SECOND;
		if (next.second >= to.second || from.ns >= period.end_ns || next.ns < from.ns ||
		    BUFFER_COUNT(out, struct read_step) > 4 * (size_t)GAP_PIECES)
			next = to;
		*BUFFER_PUSH(out, struct read_step) = (struct read_step){
			{ from.second, next.second, from.ns, next.ns,
			  .segments = builder_finish(&store->builder, &store->series) },
			level,
		};
		from = next;
	}
}

static int earliest_first(const void *left, const void *right)
{
	const struct read_step *a = left, *b = right;

	if (a->step.start != b->step.start)
		return a->step.start < b->step.start ? -1 : 1;
	return (a->level > b->level) - (a->level < b->level);
}

static void sort_steps(struct buffer *steps)
{
	if (steps->length)
		qsort(steps->data, BUFFER_COUNT(steps, struct read_step), sizeof(struct read_step),
		      earliest_first);
}

/* A gap has the resolution of what follows it. Returns where the last step ends. */
static struct boundary bridge_gaps(struct loading *loading, struct boundary end)
{
	struct buffer *all = &loading->replay->steps, empty = { 0 };
	int64_t now_ns = loading->source->period.end_ns;
	size_t level = 0;

	sort_steps(all);
	BUFFER_FOR_EACH (const struct read_step, read, all) {
		level = read->level;
		bridge(loading, end,
		       (struct boundary){ read->step.start, (int64_t)read->step.start_ns }, level,
		       &empty);
		if (read->step.end > end.second)
			end = (struct boundary){ read->step.end, (int64_t)read->step.end_ns };
	}

	struct boundary now = { end.second + seconds_until(end, now_ns), MAX(now_ns, end.ns) };

	bridge(loading, end, now, level, &empty);
	flush(&empty, all);
	buffer_release(&empty);
	sort_steps(all);
	return now;
}

static bool is_in_coarser(const struct store *store, size_t level, const struct step *step)
{
	while (++level < LEVEL_COUNT) {
		const struct level *coarser = &store->levels[level];
		size_t index = level_find(coarser, step->start);

		if (index < coarser->count && level_step(coarser, index)->start < step->end)
			return true;
	}
	return false;
}

static void fill_level(struct level *level, const struct buffer *steps)
{
	free(level->ring);
	level->count = level->without_who = 0;
	level->capacity = BUFFER_COUNT(steps, struct step) + 1;
	level->ring = xcalloc(level->capacity, sizeof(*level->ring));
	BUFFER_FOR_EACH (const struct step, step, steps) {
		level->ring[level->count++] = *step;
		level->end = step->end;
		if (!step->segments.who)
			level->without_who = level->count;
	}
}

/* Where a level has no step and no coarser one has, it borrows the finer ones. */
static void fill_levels(struct store *store, const struct buffer *all)
{
	struct buffer lists[LEVEL_COUNT] = { 0 };

	BUFFER_FOR_EACH (const struct read_step, read, all)
		*BUFFER_PUSH(&lists[read->level], struct step) = read->step;
	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		fill_level(&store->levels[level], &lists[level]);
		lists[level].length = 0;
	}
	BUFFER_FOR_EACH (const struct read_step, read, all) {
		size_t end = is_in_coarser(store, read->level, &read->step) ? read->level + 1
									    : LEVEL_COUNT;

		for (size_t level = read->level; level < end; level++)
			*BUFFER_PUSH(&lists[level], struct step) = read->step;
	}
	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		fill_level(&store->levels[level], &lists[level]);
		buffer_release(&lists[level]);
	}
}

/* A capture of all the daemon's memory has totals that reach back further than its steps. */
static void set_totals(struct loading *loading, struct boundary start)
{
	struct store *store = loading->recording->store;
	struct step *totals = &BUFFER_ITEMS(&loading->runs, struct read_run)->totals;
	bool fits = totals->end == store->now;

	for (size_t level = 0; level < LEVEL_COUNT; level++)
		fits |= level_step_from(&store->levels[level], totals->end) != NULL;
	loading->has_totals = fits && totals->segments.who &&
			      BUFFER_COUNT(&loading->runs, struct read_run) == 1 &&
			      loading->replay->period.start_ns == loading->source->period.start_ns;
	if (loading->has_totals) {
		step_release(store, &store->running);
		store->running = *totals;
		totals->segments = (struct segment_pair){ 0 };
	} else {
		store->running.start = store->running.end = start.second;
		store->running.start_ns = store->running.end_ns = start.ns;
	}
	store->start_ns = store->running.start_ns;
}

void steps_lay_out(struct loading *loading)
{
	struct store *store = loading->recording->store;
	struct replay *replay = loading->replay;
	struct boundary start = { 0, replay->period.start_ns };

	join_runs(loading, &start);

	struct boundary now = bridge_gaps(loading, start);

	fill_levels(store, &replay->steps);
	store->now = now.second;
	store->now_ns = loading->recording->last_tick_ns = now.ns;
	store->origin_ns = (int64_t)(now.ns - now.second * NS_PER_SECOND);
	set_totals(loading, start);
	if (loading->has_totals)
		return;

	struct gap before = { { 0, start.ns }, "nothing was recorded", .leads_in = true };

	buffer_extend(&replay->gaps, sizeof(before));
	memmove(replay->gaps.data + sizeof(before), replay->gaps.data,
		replay->gaps.length - sizeof(before));
	*BUFFER_ITEMS(&replay->gaps, struct gap) = before;
}
