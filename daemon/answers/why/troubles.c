/* SPDX-License-Identifier: MIT */
/* Makes a trouble of each suspect's slow episodes. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/answers/why/report.h"

#define BULK_SHARE 0.75
#define DISK_LEAST_NS (SECONDS(5) / 2)
#define MOST_JUDGED 24

static void add_to_sample(struct slow_sample *sample, const struct call_record *record)
{
	sample->count++;
	sample->time_ns += record->duration_ns;
	if ((double)record->bytes >= BULK_BYTES_PER_NS * (double)record->duration_ns)
		sample->bulk_ns += record->duration_ns;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sample->cause_ns[cause] += record->cause_ns[cause];
	if (!sample->longest || record->duration_ns > sample->longest->duration_ns) {
		free(sample->longest);
		sample->longest = call_record_copy(record);
	}
}

static bool is_call_of(const struct activity *activity, const struct call_identity *call)
{
	if (call->fsid != activity->fsid ||
	    (activity->who.app &&
	     !same_who(activity->who, (struct who){ call->cgroup, call->app })))
		return false;

	struct activity its = activity_of_call(call);

	return its.source == activity->source && !strcmp(its.act, activity->act);
}

/* Of a trouble, or without one, of all the window's timed calls. */
static void sample_slow_calls(struct report *report, struct finding *trouble)
{
	struct span span = trouble ? trouble->span : report->window;

	for (const struct call_record *record = call_log_first(&report->view.recording->slow_calls);
	     record; record = call_log_next(record)) {
		if (!span_holds(&span, record->end_ns) ||
		    (trouble ? !is_call_of(&trouble->activity, &record->call)
			     : record->call.kind != KIND_TIMED) ||
		    !view_keeps_slow_call(&report->view, record))
			continue;
		add_to_sample(trouble ? &trouble->sample : &report->slow, record);
		if (trouble)
			finding_add_holder(trouble, &record->call, record->cause_ns[CAUSE_LOCK]);
	}
}

/* Large transfers among many small calls, which the totals cannot tell from slow ones. */
static bool is_only_bulk(const struct finding *trouble)
{
	const struct slow_sample *sample = &trouble->sample;
	enum cause cause = largest_cause(sample->cause_ns);

	return trouble->episode.symptom != SYMPTOM_HELD && cause != CAUSE_RUNQ &&
	       cause != CAUSE_THROTTLE && sample->count &&
	       (double)sample->bulk_ns >= BULK_SHARE * (double)sample->time_ns &&
	       (trouble->episode.symptom == SYMPTOM_THRESHOLD ||
		(double)sample->bulk_ns >= BULK_SHARE * trouble->episode.lost_ns);
}

/* No task need have waited for a disk's few long requests; if one did, that is found by itself. */
static bool is_a_disks_hiccup(const struct finding *trouble)
{
	return trouble->activity.source == SOURCE_DISK &&
	       trouble->episode.until_ns - trouble->episode.since_ns < DISK_LEAST_NS;
}

static void add_episode(struct report *report, const struct suspect *suspect,
			struct episode episode, int64_t start_ns)
{
	struct finding *trouble = finding_new(report, &suspect->activity);
	enum measure measure = finding_source(trouble)->measure;

	trouble->episode = episode;
	trouble->span = span_between(MAX(episode.since_ns, start_ns), episode.until_ns);
	if (measure == MEASURE_FAILURES)
		trouble->episode.lost_ns = 0;
	if (measure == MEASURE_AGE)
		trouble->episode.symptom = SYMPTOM_STUCK;
	if (source_is_by_disk(suspect->activity.source)) {
		const struct filesystem *fs = filesystem_on_disk(
			&report->view, suspect->activity.disk, span_period(trouble->span));

		trouble->activity.fsid = fs ? fs->fsid : 0;
	}
	sample_slow_calls(report, trouble);
	if (is_only_bulk(trouble) || is_a_disks_hiccup(trouble))
		finding_free(trouble);
	else
		*BUFFER_PUSH(&report->troubles, struct finding *) = trouble;
}

static void judge_suspect(struct report *report, const struct suspect *suspect,
			  const struct score *scores)
{
	const struct timeline *timeline = &suspect->timeline;
	int64_t end_ns = report->window.end_ns;
	struct episode worst, latest;

	if (!episode_find(timeline, scores, report->window.start_ns, end_ns, &worst))
		return;
	add_episode(report, suspect, worst, report->window.start_ns);
	/* That the worst is over must not hide a milder trouble that is not. */
	for (int64_t start_ns = worst.until_ns; !worst.ongoing && start_ns < end_ns;
	     start_ns = latest.until_ns) {
		if (!episode_find(timeline, scores, start_ns, end_ns, &latest))
			break;
		if (latest.ongoing) {
			latest.others = 0;
			add_episode(report, suspect, latest, start_ns);
			break;
		}
	}
}

void troubles_find(struct report *report)
{
	sample_slow_calls(report, NULL);
	BUFFER_FOR_EACH (struct suspect, suspect, &report->suspects) {
		struct score *scores = timeline_score(&suspect->timeline);

		judge_suspect(report, suspect, scores);
		free(scores);
		free(suspect->timeline.steps);
		suspect->timeline = (struct timeline){ 0 };
	}
}

static bool is_urgent(const struct finding *trouble)
{
	return trouble->episode.symptom == SYMPTOM_ERRORS ||
	       (trouble->stuck.ongoing && trouble->activity.fsid);
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;

	if (is_urgent(a) != is_urgent(b))
		return is_urgent(b) - is_urgent(a);
	return (a->episode.lost_ns < b->episode.lost_ns) -
	       (a->episode.lost_ns > b->episode.lost_ns);
}

void troubles_limit(struct report *report)
{
	struct finding **troubles = BUFFER_ITEMS(&report->troubles, struct finding *);
	size_t count = BUFFER_COUNT(&report->troubles, struct finding *);

	if (count <= MOST_JUDGED)
		return;
	qsort(troubles, count, sizeof(struct finding *), worst_first);
	while (count > MOST_JUDGED)
		finding_free(troubles[--count]);
	report->troubles.length = count * sizeof(struct finding *);
	report->truncated = true;
}
