/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/report.h"

#include <stdlib.h>
#include <string.h>

#include "proto/label.h"
#include "proto/memory.h"

const struct filesystem *report_filesystem(const struct report *report, uint32_t fsid)
{
	return filesystem_by_fsid(&report->view.recording->filesystems, fsid);
}

const struct metric *latency_metric_of(enum fs_op op)
{
	return op < FIRST_OTHER_OP ? &fs_latency_metric : &fs_other_latency_metric;
}

const struct metric *time_metric_of(enum fs_op op)
{
	return op < FIRST_OTHER_OP ? &fs_time_metric : &fs_other_time_metric;
}

struct query *report_query(const struct report *report, const struct metric *metric,
			   struct span span)
{
	struct query *query = query_new(report->view.recording, metric, span);

	filter_inherit(query_filter(query), report->view.filter, LABEL_COUNT);
	return query;
}

void report_narrow(struct query *query, enum fs_op op)
{
	filter_forget(query_filter(query), LABEL_FSID);
	filter_forget(query_filter(query), LABEL_OWN);
	query_where(query, "op", fs_op_names[op]);
}

void slow_sample_clear(struct slow_sample *sample)
{
	free(sample->longest);
	*sample = (struct slow_sample){ 0 };
}

void stuck_group_clear(struct stuck_group *group)
{
	for (size_t i = 0; i < MAX_NAMED; i++)
		free(group->longest[i]);
	*group = (struct stuck_group){ 0 };
}

void finding_free(struct finding *finding)
{
	BUFFER_FOR_EACH (struct breakdown *, breakdown, &finding->asked)
		breakdown_clear(*breakdown);
	buffer_release(&finding->asked);
	slow_sample_clear(&finding->sample);
	stuck_group_clear(&finding->stuck);
	free(finding);
}

void report_clear(struct report *report)
{
	batch_clear(&report->batch);
	call_view_release(&report->view);
	rpc_error_clear(&report->unmeasured);
	breakdown_clear(&report->operations);
	breakdown_clear(&report->other_operations);
	breakdown_clear(&report->other_calls);
	breakdown_clear(&report->waits);
	breakdown_clear(&report->async_requests);
	breakdown_clear(&report->causes);
	for (size_t i = 0; i < report->suspect_count; i++)
		free(report->suspects[i].timeline.steps);
	for (size_t i = 0; i < report->finding_count; i++)
		finding_free(report->findings[i]);
	slow_sample_clear(&report->slow);
	stuck_group_clear(&report->unplaced);
	BUFFER_FOR_EACH (struct gap, gap, &report->gaps) {
		free(gap->what);
		free(gap->reason);
	}
	buffer_release(&report->gaps);
}

unsigned index_of_name(const char *const *names, const char *name)
{
	unsigned index = 0;

	while (names[index] && strcmp(names[index], name) != 0)
		index++;
	return index;
}

uint32_t fsid_of_label(const char *label)
{
	return (uint32_t)strtoul(label, NULL, 10);
}

void cause_times_of(const struct breakdown *by_cause, uint64_t cause_ns[CAUSE_COUNT])
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		const struct breakdown_row *row =
			breakdown_find(by_cause, cause_names[cause], NULL);

		cause_ns[cause] = row ? row->now.sum : 0;
	}
}

uint64_t cause_total(const uint64_t cause_ns[CAUSE_COUNT])
{
	uint64_t total = 0;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		total += cause_ns[cause];
	return total;
}

enum cause largest_cause(const uint64_t cause_ns[CAUSE_COUNT])
{
	enum cause largest = CAUSE_OTHER;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (cause_ns[cause] > cause_ns[largest])
			largest = cause;
	return largest;
}

bool who_is_known(const char *cgroup, const char *app)
{
	return (*cgroup || *app) && strcmp(app, LABEL_OTHER) != 0;
}

/* The archive's writes follow a stall and are tiny: naming them would lead the reader astray. */
bool who_may_be_blamed(const char *cgroup, const char *app)
{
	return who_is_known(cgroup, app) && strcmp(app, "iolens-record") != 0;
}

bool finding_may_be_older(const struct finding *finding)
{
	const struct episode *episode = &finding->episode;

	if (episode->symptom == SYMPTOM_STUCK)
		return false;
	return episode->at_edge ||
	       episode->since_ns <= finding->report->history_start_ns + episode->resolution_ns / 2;
}

const char *finding_cause_name(const struct finding *finding)
{
	if (finding->cause == CAUSE_RUNQ && finding->quota.reached)
		return "quota";
	return cause_names[finding->cause];
}
