/* SPDX-License-Identifier: MIT */
/* Calls that have not returned are in no histogram: they join a trouble, or make one. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/answers/why/report.h"

#define SAME_TROUBLE_NS SECONDS(10)
/* Mounting, syncing and the like put a task to sleep for a second or two on a healthy host. */
#define UNPLACED_LEAST_NS SECONDS(5)
#define MOST_TROUBLES 256

static bool lasts_past(const struct call_record *record, struct span window)
{
	return record->ongoing || (int64_t)record->end_ns >= window.end_ns;
}

/* A call that has returned is judged with the others, unless the hooks did not see it wait. */
static bool is_judged_by_its_time(const struct report *report, const struct call_record *record)
{
	struct activity activity = activity_of_call(&record->call);
	const struct breakdown_row *row = report_seen(report, &activity);

	return !lasts_past(record, report->window) && row &&
	       (double)row->now.max >= 0.9 * (double)record->duration_ns &&
	       activity_is_judged(&report->view, &activity) &&
	       (activity.fsid || !filter_picks_filesystems(report->view.filter));
}

/* Calls come longest first. Returns its time within the window. */
static uint64_t add_to_group(struct stuck_group *group, const struct call_record *record,
			     struct span window)
{
	int64_t since_ns = (int64_t)(record->end_ns - record->duration_ns);
	uint64_t time_ns = (uint64_t)MAX(0, MIN((int64_t)record->end_ns, window.end_ns) -
						    MAX(since_ns, window.start_ns));
	size_t named = 0;

	while (named < MAX_NAMED && group->longest[named])
		named++;
	if (named < MAX_NAMED)
		group->longest[named] = call_record_copy(record);
	group->count += 1 + record->left_out;
	group->ongoing += lasts_past(record, window) ? 1 + record->left_out : 0;
	group->time_ns += time_ns;
	group->cause_ns[record->waiting] += time_ns;
	return time_ns;
}

static struct finding *trouble_for(struct report *report, const struct activity *activity,
				   int64_t since_ns, int64_t until_ns)
{
	BUFFER_FOR_EACH (struct finding *, at, &report->troubles) {
		struct finding *trouble = *at;

		if (trouble->activity.fsid == activity->fsid &&
		    activities_are_alike(&trouble->activity, activity) &&
		    since_ns <= trouble->episode.until_ns + SAME_TROUBLE_NS &&
		    until_ns >= trouble->episode.since_ns - SAME_TROUBLE_NS)
			return trouble;
	}
	if (BUFFER_COUNT(&report->troubles, struct finding *) >= MOST_TROUBLES)
		return NULL;

	struct finding *trouble = finding_new(report, activity);

	trouble->episode = (struct episode){
		.symptom = SYMPTOM_STUCK,
		.since_ns = since_ns,
		.since_step_ns = SECONDS(1),
		.until_step_ns = SECONDS(1),
		.better_from_ns = MAX(since_ns - BEFORE_NS, report->history_start_ns),
		.better_to_ns = since_ns - SECONDS(1),
	};
	trouble->span = span_between(until_ns, until_ns);
	*BUFFER_PUSH(&report->troubles, struct finding *) = trouble;
	return trouble;
}

static void add_stuck_call(struct report *report, const struct call_record *record)
{
	int64_t since_ns = (int64_t)(record->end_ns - record->duration_ns);
	int64_t until_ns = MIN((int64_t)record->end_ns, report->window.end_ns);
	struct activity activity = activity_of_call(&record->call);
	struct finding *trouble = trouble_for(report, &activity, since_ns, until_ns);

	if (!trouble) {
		report->truncated = true;
		return;
	}
	struct episode *episode = &trouble->episode;

	finding_add_holder(trouble, &record->call,
			   add_to_group(&trouble->stuck, record, report->window));
	episode->since_ns = MIN(episode->since_ns, since_ns);
	episode->better_to_ns = MIN(episode->better_to_ns, since_ns - SECONDS(1));
	if (episode->since_ns <= episode->milder_since_ns)
		episode->milder_since_ns = 0;
	episode->until_ns = MAX(episode->until_ns, until_ns);
	episode->ongoing |= lasts_past(record, report->window);
	trouble->span.start_ns =
		MIN(trouble->span.start_ns, MAX(since_ns, report->window.start_ns));
	trouble->span.end_ns = episode->until_ns;
	if ((double)trouble->stuck.time_ns > episode->lost_ns) {
		episode->symptom = SYMPTOM_STUCK;
		episode->lost_ns = (double)trouble->stuck.time_ns;
	}
}

void stuck_calls_add(struct report *report)
{
	struct stuck_calls stuck = stuck_calls_during(&report->view.recording->stuck_calls,
						      span_period(report->window));

	for (size_t i = 0; i < stuck.count; i++) {
		const struct call_record *record = stuck.calls[i];
		bool notable = lasts_past(record, report->window) ||
			       (int64_t)record->duration_ns >= UNPLACED_LEAST_NS;

		if (!view_keeps_stuck_call(&report->view, record) ||
		    is_judged_by_its_time(report, record) || (!record->call.fsid && !notable))
			continue;
		/* It may be on the filesystem that was asked about, but nothing says so. */
		if (!record->call.fsid && filter_picks_filesystems(report->view.filter))
			add_to_group(&report->unplaced, record, report->window);
		else
			add_stuck_call(report, record);
	}
	free(stuck.calls);
}
