/* SPDX-License-Identifier: MIT */
/* What a finding's calls were waiting for, and whose calls they were. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define SAMPLE_LEAST_CALLS 20
#define WAITER_LEAST_SHARE 0.01

static void set_cause(struct finding *finding, enum cause cause, const uint64_t *cause_ns)
{
	uint64_t total = cause_total(cause_ns);

	finding->cause = cause;
	finding->cause_share = total ? (double)cause_ns[cause] / (double)total : 0;
}

/* The cause of the time that was lost, which need not be where most of all time went. */
static void choose(struct finding *finding)
{
	const struct episode *episode = &finding->episode;
	const struct slow_sample *sample = &finding->sample;
	uint64_t waits[CAUSE_COUNT];

	memcpy(waits, finding->cause_ns, sizeof(waits));
	waits[CAUSE_CPU] = 0;
	if (episode->symptom == SYMPTOM_STUCK) {
		set_cause(finding, largest_cause(finding->stuck.cause_ns), finding->stuck.cause_ns);
		return;
	}
	if (episode->symptom == SYMPTOM_HELD)
		set_cause(finding,
			  waits[CAUSE_DIRTY] > waits[CAUSE_RUNQ] ? CAUSE_DIRTY : CAUSE_RUNQ,
			  finding->cause_ns);
	else if ((double)cause_total(waits) >= episode->lost_ns / 2)
		set_cause(finding, largest_cause(waits), finding->cause_ns);
	else
		set_cause(finding, largest_cause(finding->cause_ns), finding->cause_ns);

	/* Where the slow calls are a small part of the time, their own split is the better guide.
	 */
	if (episode->symptom == SYMPTOM_THRESHOLD &&
	    episode->lost_ns < 0.75 * (double)cause_total(finding->cause_ns) &&
	    (sample->count >= SAMPLE_LEAST_CALLS ||
	     (double)sample->time_ns >= episode->lost_ns / 2) &&
	    (largest_cause(sample->cause_ns) != finding->cause || finding->cause_share < 0.5)) {
		set_cause(finding, largest_cause(sample->cause_ns), sample->cause_ns);
		finding->cause_is_of_sample = true;
	}
}

struct waiters {
	struct waiter all[BREAKDOWN_MAX_ROWS];
	size_t count;
};

static void add_time(struct waiters *waiters, const char *cgroup, const char *app, enum cause cause,
		     uint64_t time_ns)
{
	struct waiter *waiter = waiters->all;

	if (!cgroup || !app || (!*cgroup && !*app) || cause >= CAUSE_COUNT)
		return;
	while (waiter < waiters->all + waiters->count &&
	       (strcmp(waiter->cgroup, cgroup) != 0 || strcmp(waiter->app, app) != 0))
		waiter++;
	if (waiter == waiters->all + waiters->count)
		waiters->all[waiters->count++] = (struct waiter){ .cgroup = cgroup, .app = app };
	waiter->time_ns += time_ns;
	waiter->cause_ns[cause] += time_ns;
}

static int most_of_cause_first(const void *left, const void *right, void *context)
{
	enum cause cause = *(const enum cause *)context;
	uint64_t a = ((const struct waiter *)left)->cause_ns[cause];
	uint64_t b = ((const struct waiter *)right)->cause_ns[cause];

	return (a < b) - (a > b);
}

static void find_waiters(struct finding *finding)
{
	struct waiters *waiters = xcalloc(1, sizeof(*waiters));

	if (finding->episode.symptom == SYMPTOM_STUCK) {
		for (size_t i = 0; i < MAX_NAMED && finding->stuck.longest[i]; i++) {
			const struct call_record *record = finding->stuck.longest[i];

			add_time(waiters, record->call.cgroup, record->call.app, record->waiting,
				 record->duration_ns);
		}
	} else {
		for (size_t i = 0; i < finding->waiter_times.count; i++) {
			const struct breakdown_row *row = &finding->waiter_times.rows[i];

			add_time(waiters, row->labels[0], row->labels[1],
				 index_of_name(cause_names, row->labels[2]), row->now.sum);
		}
	}
	qsort_r(waiters->all, waiters->count, sizeof(struct waiter), most_of_cause_first,
		&finding->cause);
	for (size_t i = 0; i < waiters->count && i < MAX_NAMED; i++)
		if ((double)waiters->all[i].cause_ns[finding->cause] >
		    WAITER_LEAST_SHARE * (double)waiters->all[0].cause_ns[finding->cause])
			finding->waiters[finding->waiter_count++] = waiters->all[i];
	free(waiters);
}

void cause_choose(struct finding *finding)
{
	cause_times_of(&finding->causes, finding->cause_ns);
	choose(finding);
	find_waiters(finding);
}
