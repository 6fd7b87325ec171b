// SPDX-License-Identifier: MIT
/* Writes the coverage log. */
#include <stdlib.h>

#include "daemon/recording/coverage_changes.h"
#include "proto/label.h"
#include "proto/memory.h"

/* Of one collector and one subject. Past this, the oldest are run together. */
#define MOST_CHANGES 512

const struct coverage coverage_while_attaching = {
	.level = NOT_MEASURED,
	.reason = "its hooks are being attached: ask again in a moment",
	.past_reason = "its hooks were not attached yet",
	.routine = true,
};

const char *coverage_keep_text(struct coverage_log *log, const char *text)
{
	if (!text)
		return NULL;
	BUFFER_FOR_EACH (char *, kept, &log->texts)
		if (strcmp(*kept, text) == 0)
			return *kept;
	return *BUFFER_PUSH(&log->texts, char *) = xstrdup(text);
}

struct coverage coverage_keep(struct coverage_log *log, struct coverage coverage)
{
	coverage.reason = coverage_keep_text(log, coverage.reason);
	coverage.past_reason = coverage_keep_text(log, coverage.past_reason);
	return coverage;
}

static bool same_coverage(struct coverage a, struct coverage b)
{
	return a.level == b.level && same_text(a.reason, b.reason);
}

static bool state_is(const struct coverage_state *state, const struct shortfall *shortfalls,
		     size_t count)
{
	for (size_t i = 0; i < count && count == state->count; i++)
		if (state->shortfalls[i].metric != shortfalls[i].metric ||
		    state->shortfalls[i].value != shortfalls[i].value ||
		    !same_coverage(state->shortfalls[i].coverage, shortfalls[i].coverage))
			return false;
	return count == state->count;
}

const struct coverage_state *coverage_keep_state(struct coverage_log *log,
						 const struct shortfall *shortfalls, size_t count)
{
	BUFFER_FOR_EACH (struct coverage_state *, kept, &log->states)
		if (state_is(*kept, shortfalls, count))
			return *kept;

	struct coverage_state *state = xcalloc(1, sizeof(*state) + count * sizeof(*shortfalls));

	for (; state->count < count; state->count++) {
		struct shortfall *copy = &state->shortfalls[state->count];

		*copy = shortfalls[state->count];
		copy->coverage = coverage_keep(log, copy->coverage);
	}
	return *BUFFER_PUSH(&log->states, struct coverage_state *) = state;
}

static void merge_oldest(struct coverage_log *log, struct buffer *changes)
{
	static const struct shortfall forgotten = {
		.coverage = { PARTLY_MEASURED, .reason = "what was measured changed too often for "
							 "each change to be kept" },
	};
	struct coverage_change *all = BUFFER_ITEMS(changes, struct coverage_change);

	all[0].state = coverage_keep_state(log, &forgotten, 1);
	changes->length -= sizeof(*all);
	memmove(all + 1, all + 2, changes->length - sizeof(*all));
}

static void add_change(struct coverage_log *log, struct buffer *changes,
		       const struct shortfall *shortfalls, size_t count, int64_t from_ns)
{
	size_t kept = BUFFER_COUNT(changes, struct coverage_change);
	struct coverage_change *last =
		kept ? &BUFFER_ITEMS(changes, struct coverage_change)[kept - 1] : NULL;

	if (last && state_is(last->state, shortfalls, count))
		return;

	const struct coverage_state *state = coverage_keep_state(log, shortfalls, count);

	if (last && last->from_ns >= from_ns)
		last->state = state;
	else
		*BUFFER_PUSH(changes, struct coverage_change) =
			(struct coverage_change){ from_ns, state };
	if (BUFFER_COUNT(changes, struct coverage_change) > MOST_CHANGES)
		merge_oldest(log, changes);
}

static void find_shortfalls(struct buffer *found, const struct metric *metric,
			    struct coverage_subject subject, coverage_source *source)
{
	struct coverage whole = source(metric, subject);

	if (whole.level != MEASURED)
		*BUFFER_PUSH(found, struct shortfall) = (struct shortfall){ metric, NULL, whole };
	if (!coverage_sees_any(whole))
		return;
	for (const struct label_value *value = metric->labels[0].values; value && value->name;
	     value++) {
		subject.value = value->name;

		struct coverage own = source(metric, subject);

		if (!same_coverage(own, whole))
			*BUFFER_PUSH(found, struct shortfall) =
				(struct shortfall){ metric, value->name, own };
	}
}

static bool applies(const struct metric *metric, struct coverage_subject subject)
{
	return subject.fs ? metric->by_filesystem : !subject.disk || metric_is_by_disk(metric);
}

void coverage_publish(struct recording *recording, enum collector_id collector,
		      struct coverage_subject subject, coverage_source *source, uint64_t from_ns)
{
	/* Every subject belongs to the recording, which may be changed here. */
	struct coverage_history *history = (void *)history_of(recording, subject);
	struct buffer found = { 0 };
	bool concerned = false;

	for (const struct metric *const *metric = recording->catalogue; *metric; metric++)
		if ((*metric)->collector == collector && applies(*metric, subject)) {
			find_shortfalls(&found, *metric, subject, source);
			concerned = true;
		}
	if (concerned)
		add_change(&recording->coverage, &history->changes[collector],
			   BUFFER_ITEMS(&found, struct shortfall),
			   BUFFER_COUNT(&found, struct shortfall), (int64_t)from_ns);
	buffer_release(&found);
}

void coverage_publish_running(struct recording *recording, enum collector_id collector,
			      struct coverage coverage, uint64_t from_ns)
{
	struct coverage_log *log = &recording->coverage;

	add_change(log, &log->running.changes[collector],
		   &(struct shortfall){ .coverage = coverage }, coverage.level != MEASURED,
		   (int64_t)from_ns);
}

bool coverage_is_published(const struct coverage_history *history, enum collector_id collector)
{
	return history->changes[collector].length;
}

void coverage_history_release(struct coverage_history *history)
{
	for (enum collector_id collector = 0; collector < COLLECTOR_COUNT; collector++)
		buffer_release(&history->changes[collector]);
}

void coverage_log_release(struct coverage_log *log)
{
	coverage_history_release(&log->running);
	coverage_history_release(&log->host);
	BUFFER_FOR_EACH (struct coverage_state *, state, &log->states)
		free(*state);
	BUFFER_FOR_EACH (char *, text, &log->texts)
		free(*text);
	buffer_release(&log->states);
	buffer_release(&log->texts);
}
