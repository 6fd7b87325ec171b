/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

const struct filesystem *report_filesystem(const struct report *report, uint32_t fsid)
{
	return filesystem_by_fsid(&report->view.recording->filesystems, fsid);
}

struct query *report_query(const struct report *report, const struct metric *metric)
{
	struct query *query = query_new(report->view.recording, metric, report->window);

	filter_inherit(query_filter(query), report->view.filter, LABEL_COUNT);
	return query;
}

double report_timed(const struct report *report)
{
	return report
		->seen[view_keeps_common_ops(&report->view) ? SOURCE_CALLS : SOURCE_OTHER_CALLS]
		.covered;
}

double report_covered(const struct report *report)
{
	return fmax(report_timed(report), report->seen[SOURCE_WAITS].covered);
}

const struct breakdown_row *report_seen(const struct report *report,
					const struct activity *activity)
{
	const struct breakdown *seen = &report->seen[activity->source];

	for (size_t i = 0; i < seen->count; i++)
		if (fsid_of_label(seen->rows[i].labels[0]) == activity->fsid &&
		    !strcmp(seen->rows[i].labels[1], activity->act))
			return &seen->rows[i];
	return NULL;
}

bool report_has_refaults_of(const struct report *report, const struct activity *activity)
{
	return activity->who.cgroup && sources[activity->source].causes &&
	       (activity->op == OP_READ || activity->op == OP_FAULT) &&
	       breakdown_figures(&report->refaults, activity->who.cgroup, NULL).sum;
}

double suspicion_of(const struct breakdown_row *row)
{
	return (double)row->now.sum * sqrt((double)row->now.p99);
}

static int most_suspicious_first(const void *left, const void *right)
{
	double a = suspicion_of(*(const struct breakdown_row *const *)left);
	double b = suspicion_of(*(const struct breakdown_row *const *)right);

	return (a < b) - (a > b);
}

const struct breakdown_row **report_operations(const struct report *report, size_t *count)
{
	const struct breakdown_row **rows =
		xcalloc(2 * BREAKDOWN_MAX_ROWS, sizeof(const struct breakdown_row *));

	*count = 0;
	for (enum source_id source = SOURCE_CALLS; source <= SOURCE_OTHER_CALLS; source++)
		for (size_t i = 0; i < report->seen[source].count; i++)
			rows[(*count)++] = &report->seen[source].rows[i];
	qsort((void *)rows, *count, sizeof(const struct breakdown_row *), most_suspicious_first);
	return rows;
}

/* Takes over `what`, and copies `reason`. */
void report_add_gap(struct report *report, struct gap gap)
{
	BUFFER_FOR_EACH (struct gap, known, &report->gaps)
		if (!strcmp(known->what, gap.what) && !strcmp(known->reason, gap.reason)) {
			known->bears |= gap.bears;
			free(gap.what);
			return;
		}
	gap.reason = xstrdup(gap.reason);
	*BUFFER_PUSH(&report->gaps, struct gap) = gap;
}

void report_clear(struct report *report)
{
	batch_clear(&report->batch);
	call_view_release(&report->view);
	rpc_error_clear(&report->unmeasured);
	breakdown_clear(&report->causes);
	breakdown_clear(&report->other_calls);
	breakdown_clear(&report->waits);
	breakdown_clear(&report->async_requests);
	breakdown_clear(&report->submissions);
	breakdown_clear(&report->refaults);
	breakdown_clear(&report->cpu_waits);
	breakdown_clear(&report->cpu_users);
	breakdown_clear(&report->callers);
	for (enum source_id source = 0; source < SOURCE_COUNT; source++) {
		breakdown_clear(&report->seen[source]);
		breakdown_clear(&report->seen_by_who[source]);
	}
	BUFFER_FOR_EACH (struct suspect, suspect, &report->suspects)
		free(suspect->timeline.steps);
	buffer_release(&report->suspects);
	BUFFER_FOR_EACH (struct finding *, trouble, &report->troubles)
		finding_free(*trouble);
	buffer_release(&report->troubles);
	slow_sample_clear(&report->slow);
	stuck_group_clear(&report->unplaced);
	BUFFER_FOR_EACH (struct gap, gap, &report->gaps) {
		free(gap->what);
		free(gap->reason);
	}
	buffer_release(&report->gaps);
}
