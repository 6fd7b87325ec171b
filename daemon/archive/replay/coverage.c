// SPDX-License-Identifier: MIT
/* Each run's coverage, one after another, and time without a recording as not measured. */
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"

#define NO_REASON "the recording does not say why"

struct coverage coverage_take(struct loading *loading, const cJSON *object)
{
	struct coverage coverage = { 0 };

	members_take(object, coverage_members, &coverage,
		     (struct member_reading){ .log = &loading->recording->coverage });
	if (coverage.level != MEASURED && !coverage.reason)
		coverage.reason = NO_REASON;
	return coverage;
}

static const struct coverage_state *blind_state(struct loading *loading, const char *reason)
{
	struct shortfall all = { .coverage = { NOT_MEASURED, .reason = reason } };

	return coverage_keep_state(&loading->recording->coverage, &all, 1);
}

/* `list` may be NULL. */
static const struct coverage_state *take_state(struct loading *loading, const struct read_run *run,
					       enum collector_id collector, const cJSON *list)
{
	struct coverage_log *log = &loading->recording->coverage;
	struct buffer found = { 0 };
	const cJSON *item;

	cJSON_ArrayForEach (item, list) {
		const char *name = json_text(item, "metric");
		const struct metric *metric =
			name ? metric_by_name(loading->recording->catalogue, name) : NULL;

		if (metric || !name)
			*BUFFER_PUSH(&found, struct shortfall) = (struct shortfall){
				metric, coverage_keep_text(log, json_text(item, "value")),
				coverage_take(loading, item)
			};
	}
	catalogue_shortfalls(loading, run, collector, &found);

	const struct coverage_state *state =
		coverage_keep_state(log, BUFFER_ITEMS(&found, struct shortfall),
				    BUFFER_COUNT(&found, struct shortfall));

	buffer_release(&found);
	return state;
}

static const struct coverage_state *state_of(struct loading *loading, struct read_run *run,
					     const struct read_change *change)
{
	const struct subject *table = subject_of(run, ABOUT_COVERAGE);
	const cJSON *states = json_field(table ? table->record : NULL, "states");
	struct buffer *known = &run->states[change->collector];

	if (change->state >= (uint64_t)cJSON_GetArraySize(states))
		return blind_state(loading, "that part of the recording is damaged");
	while (BUFFER_COUNT(known, void *) <= change->state)
		*BUFFER_PUSH(known, const struct coverage_state *) = NULL;

	const struct coverage_state **state =
		&BUFFER_ITEMS(known, const struct coverage_state *)[change->state];

	if (!*state)
		*state = take_state(loading, run, change->collector,
				    cJSON_GetArrayItem(states, (int)change->state));
	return *state;
}

static void add_change(struct buffer *changes, int64_t from_ns, const struct coverage_state *state)
{
	struct coverage_change *last =
		changes->length ? (struct coverage_change *)(changes->data + changes->length) - 1
				: NULL;

	if (last && last->from_ns >= from_ns)
		last->state = state;
	else if (!last || last->state != state)
		*BUFFER_PUSH(changes, struct coverage_change) =
			(struct coverage_change){ from_ns, state };
}

void coverage_append(struct loading *loading, struct read_run *run, const struct buffer *changes,
		     struct coverage_history *history)
{
	BUFFER_FOR_EACH (const struct read_change, change, changes)
		add_change(&history->changes[change->collector],
			   change->from_ns + run->run->shift_ns, state_of(loading, run, change));
	/* Metrics of a collector that this version does not know are filed under this one. */
	if (!history->changes[COLLECTOR_SELF].length)
		add_change(&history->changes[COLLECTOR_SELF], 0,
			   take_state(loading, run, COLLECTOR_SELF, NULL));
}

void coverage_suspend(struct loading *loading, struct coverage_history *history, int64_t from_ns,
		      const char *reason)
{
	for (enum collector_id id = 0; id < COLLECTOR_SELF; id++)
		if (history->changes[id].length)
			add_change(&history->changes[id], from_ns, blind_state(loading, reason));
}

static void add_gaps(struct loading *loading, struct buffer *changes)
{
	const struct coverage_change *all = BUFFER_ITEMS(changes, struct coverage_change);
	size_t count = BUFFER_COUNT(changes, struct coverage_change), next = 0;
	struct buffer merged = { 0 };

	BUFFER_FOR_EACH (const struct gap, gap, &loading->replay->gaps) {
		for (; next < count && all[next].from_ns < gap->period.start_ns; next++)
			add_change(&merged, all[next].from_ns, all[next].state);
		add_change(&merged, gap->period.start_ns, blind_state(loading, gap->reason));
		while (next < count && all[next].from_ns <= gap->period.end_ns)
			next++;
		if (next)
			add_change(&merged, gap->period.end_ns, all[next - 1].state);
	}
	for (; next < count; next++)
		add_change(&merged, all[next].from_ns, all[next].state);
	buffer_release(changes);
	*changes = merged;
}

/* Until its programs are loaded, a later run's time belongs to the restart. */
static void add_loading_time(struct loading *loading, const struct read_run *run,
			     const struct buffer *running)
{
	int64_t start_ns = run_period(run->run).start_ns;

	if ((const char *)run == loading->runs.data || run->started_ns <= start_ns)
		return;
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		add_change(&loading->recording->coverage.running.changes[id], start_ns,
			   blind_state(loading, gap_before(run->run).reason));
	BUFFER_FOR_EACH (struct read_change, change, running)
		change->from_ns = MAX(change->from_ns, run->started_ns - run->run->shift_ns);
}

static void add_run(struct loading *loading, struct read_run *run, const struct subject *table)
{
	struct coverage_log *log = &loading->recording->coverage;
	bool is_there[COLLECTOR_COUNT] = { false };

	coverage_append(loading, run, &table->coverage, &log->host);
	add_loading_time(loading, run, &table->running);
	coverage_append(loading, run, &table->running, &log->running);
	BUFFER_FOR_EACH (const struct read_change, change, &table->running)
		is_there[change->collector] = true;
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		if (!is_there[id])
			add_change(&log->running.changes[id], run->started_ns,
				   blind_state(loading, "the version of iolens that recorded this "
							"did not have its collector"));
}

void coverage_build(struct loading *loading)
{
	BUFFER_FOR_EACH (struct read_run, run, &loading->runs)
		if (subject_of(run, ABOUT_COVERAGE))
			add_run(loading, run, subject_of(run, ABOUT_COVERAGE));
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		add_gaps(loading, &loading->recording->coverage.running.changes[id]);
}
