/* SPDX-License-Identifier: MIT */
/* What a trouble's calls were waiting for, and whose calls they were. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/evidence.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define SAMPLE_LEAST_CALLS 20
#define WAITER_LEAST_SHARE 0.01

static void set_split(struct finding *finding, enum share_base base, const uint64_t *split_ns)
{
	uint64_t total = cause_total(split_ns);

	finding->share_base = base;
	memcpy(finding->split_ns, split_ns, sizeof(finding->split_ns));
	finding->cause = largest_cause(split_ns);
	finding->share = total ? (double)split_ns[finding->cause] / (double)total : 0;
}

/* The time of each cause beyond what as many calls took before. False if that is not known. */
static bool find_added_time(const struct finding *finding, const struct breakdown *causes,
			    uint64_t added_ns[CAUSE_COUNT])
{
	struct breakdown_row calls = breakdown_first(finding->calls);

	for (size_t i = 0; calls.before.count && i < causes->count; i++) {
		const struct breakdown_row *row = &causes->rows[i];
		enum cause cause = index_of_name(cause_names, row->labels[0]);
		double added = (double)row->now.sum - (double)row->before.sum *
							      (double)calls.now.count /
							      (double)calls.before.count;

		if (cause < CAUSE_COUNT && added > 0)
			added_ns[cause] = (uint64_t)added;
	}
	/* Calls that are new, and busy on a CPU, add time and lose none. */
	return (double)cause_total(added_ns) >= finding->episode.lost_ns / 2 &&
	       (double)(cause_total(added_ns) - added_ns[CAUSE_CPU]) >=
		       (largest_cause(added_ns) == CAUSE_CPU ? (double)cause_total(added_ns) : 0);
}

/* The cause of the time that was lost, which need not be where most of all time went. */
static void choose_cause(struct finding *finding, const struct breakdown *causes)
{
	const struct episode *episode = &finding->episode;
	const struct slow_sample *sample = &finding->sample;
	uint64_t waits[CAUSE_COUNT], added[CAUSE_COUNT] = { 0 };

	cause_times_of(causes, finding->cause_ns);
	memcpy(waits, finding->cause_ns, sizeof(waits));
	waits[CAUSE_CPU] = 0;
	if (episode->symptom == SYMPTOM_STUCK) {
		set_split(finding, SHARE_OF_STUCK, finding->stuck.cause_ns);
		return;
	}
	if (episode->symptom == SYMPTOM_THRESHOLD &&
	    episode->lost_ns < 0.75 * (double)cause_total(finding->cause_ns) &&
	    (sample->count >= SAMPLE_LEAST_CALLS ||
	     (double)sample->time_ns >= episode->lost_ns / 2))
		set_split(finding, SHARE_OF_SLOW_CALLS, sample->cause_ns);
	else if (episode->symptom != SYMPTOM_HELD && find_added_time(finding, causes, added))
		set_split(finding, SHARE_OF_ADDED_TIME, added);
	else if ((double)cause_total(waits) >= episode->lost_ns / 2)
		set_split(finding, SHARE_OF_WAITING, waits);
	else
		set_split(finding, SHARE_OF_TIME, finding->cause_ns);
	/* Where all the time tells the same, that is the plainer thing to say. */
	if (largest_cause(finding->cause_ns) == finding->cause || !cause_total(finding->split_ns))
		set_split(finding, SHARE_OF_TIME, finding->cause_ns);
}

static struct waiter *waiter_named(struct buffer *waiters, const struct finding *finding,
				   struct who who)
{
	BUFFER_FOR_EACH (struct waiter, waiter, waiters)
		if (same_who(waiter->who, who))
			return waiter;

	struct waiter *added = BUFFER_PUSH(waiters, struct waiter);

	*added = (struct waiter){ .who = who, .activity = &finding->activity };
	return added;
}

static struct who who_of(const struct breakdown_row *row)
{
	return (struct who){ row->labels[0], row->labels[1] };
}

static void add_stuck_waiters(struct buffer *waiters, const struct finding *finding)
{
	for (size_t i = 0; i < MAX_NAMED && finding->stuck.longest[i]; i++) {
		const struct call_record *record = finding->stuck.longest[i];
		struct who who = { record->call.cgroup, record->call.app };

		if (who.cgroup && who.app)
			waiter_named(waiters, finding, who)->cause_ns[record->waiting] +=
				record->duration_ns;
	}
}

static void add_timed_waiters(struct buffer *waiters, struct finding *finding)
{
	const struct source *source = finding_source(finding);
	const struct breakdown *calls = evidence(
		finding,
		(struct question){
			.metric = source->metric, of_its_activity, COMPARED, { "cgroup", "app" } });
	const struct breakdown *times = &no_evidence;

	if (finding->episode.symptom == SYMPTOM_STUCK)
		add_stuck_waiters(waiters, finding);
	else if (source->causes)
		times = evidence(finding, (struct question){ .metric = source->causes,
							     of_its_activity,
							     DURING,
							     { "cgroup", "app", "cause" } });
	for (size_t i = 0; i < times->count; i++) {
		enum cause cause = index_of_name(cause_names, times->rows[i].labels[2]);

		if (cause < CAUSE_COUNT)
			waiter_named(waiters, finding, who_of(&times->rows[i]))->cause_ns[cause] =
				times->rows[i].now.sum;
	}
	for (size_t i = 0; i < calls->count; i++) {
		struct waiter *waiter = waiter_named(waiters, finding, who_of(&calls->rows[i]));

		waiter->calls = calls->rows[i].now;
		waiter->calls_before = calls->rows[i].before;
	}
	BUFFER_FOR_EACH (struct waiter, waiter, waiters) {
		if (source->causes)
			waiter->waited_ns = waiter->cause_ns[finding->cause];
		else
			waiter->waited_ns = waiter->calls.sum + cause_total(waiter->cause_ns);
	}
}

static struct query *of_its_tasks_requests(const struct finding *finding,
					   const struct question *question, struct span span)
{
	struct query *query = of_its_activity(finding, question, span);

	query_where(query, "origin", "task");
	return query;
}

/* Those whose calls failed, or whose requests were slow: their time is not known. */
static void add_counted_waiters(struct buffer *waiters, struct finding *finding)
{
	struct question question = { .metric = finding_source(finding)->metric,
				     of_its_activity,
				     DURING,
				     { "cgroup", "app" } };

	if (source_is_by_disk(finding->activity.source)) {
		if (finding->activity.source != SOURCE_DISK)
			return;
		question.metric = &block_requests_metric;
		question.of = of_its_tasks_requests;
	}
	const struct breakdown *counts = evidence(finding, question);

	for (size_t i = 0; i < counts->count; i++)
		waiter_named(waiters, finding, who_of(&counts->rows[i]))->count =
			counts->rows[i].now.sum;
}

static uint64_t weight_of(const struct waiter *waiter)
{
	return waiter->waited_ns + waiter->count;
}

static int heaviest_first(const void *left, const void *right)
{
	uint64_t a = weight_of(left), b = weight_of(right);

	return (a < b) - (a > b);
}

static void keep_main_waiters(struct finding *finding, struct buffer *waiters)
{
	struct waiter *all = BUFFER_ITEMS(waiters, struct waiter);
	size_t count = BUFFER_COUNT(waiters, struct waiter);

	if (count)
		qsort(all, count, sizeof(*all), heaviest_first);
	finding->waiter_count = 0;
	for (size_t i = 0; i < count && finding->waiter_count < MAX_WAITERS; i++)
		if ((*all[i].who.cgroup || *all[i].who.app) &&
		    ((double)weight_of(&all[i]) > WAITER_LEAST_SHARE * (double)weight_of(all) ||
		     (double)all[i].waited_ns >= LEAST_LOST_NS))
			finding->waiters[finding->waiter_count++] = all[i];
	buffer_release(waiters);
}

static void find_times(struct finding *finding)
{
	const struct source *source = finding_source(finding);
	struct question calls = { .metric = source->metric, of_its_activity, COMPARED };
	const struct breakdown *causes = &no_evidence;

	finding->calls = evidence(finding, calls);
	calls.by[0] = source->lane;
	if (source->lane)
		finding->calls_by_io = evidence(finding, calls);
	if (source->causes)
		causes = evidence(finding, (struct question){ .metric = source->causes,
							      of_its_activity,
							      COMPARED,
							      { "cause" } });
	choose_cause(finding, causes);
	if (finding->episode.symptom == SYMPTOM_STUCK)
		finding->episode.has_better_past |= breakdown_first(finding->calls).before.count;
}

/* Slower calls that others made earlier say nothing of a newcomer's, and must not excuse them. */
static bool is_compared_with_others(const struct finding *finding)
{
	const struct episode *episode = &finding->episode;

	return (episode->symptom == SYMPTOM_HELD || episode->symptom == SYMPTOM_THRESHOLD) &&
	       !episode->only_refaults && finding->waiter_count &&
	       !finding->waiters[0].calls_before.count && finding_is_no_slower(finding);
}

static void forget_the_past(struct finding *finding)
{
	finding->episode.better_from_ns = finding->episode.better_to_ns;
	finding->episode.has_better_past = false;
	finding->episode.usual_ns = 0;
	finding->waiter_count = 0;
	evidence_release(finding);
	finding->awaits_evidence = true;
}

void waiters_find(struct finding *finding)
{
	const struct source *source = finding_source(finding);
	struct buffer waiters = { 0 };

	if (source->measure == MEASURE_TIMES)
		find_times(finding);
	if (source->measure == MEASURE_TIMES && !source_is_by_disk(finding->activity.source))
		add_timed_waiters(&waiters, finding);
	else
		add_counted_waiters(&waiters, finding);
	keep_main_waiters(finding, &waiters);
	if (!finding->awaits_evidence && is_compared_with_others(finding))
		forget_the_past(finding);
}
