/* SPDX-License-Identifier: MIT */
/*
 * A kernel that does not preempt takes the CPU away as a call returns. The call then looks quick,
 * so an all-clear must own up to any caller that hardly got to run.
 */
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define LEAST_SHARE_OF_WINDOW 0.25
#define LEAST_WAIT_NS 2e9
#define WAIT_OVER_USE_FACTOR 8
#define MOST_NAMED 3

static struct query *of_metric(const struct metric *metric, struct span span, const void *subject)
{
	const struct report *report = subject;

	return metric->by_filesystem ? report_query(report, metric)
				     : query_new(report->view.recording, metric, span);
}

/* As a comparison with nothing, whose failure does not fail the answer. */
static void ask_by_who(struct report *report, struct breakdown *into, const struct metric *metric)
{
	static const char *const by[] = { "cgroup", "app", NULL };

	breakdown_compare(
		&report->batch, into,
		&(struct comparison){ metric, by, of_metric, report, .now = report->window });
}

static bool waited_long(const struct breakdown *waits, size_t row)
{
	double waited_ns = row < waits->count ? (double)waits->rows[row].now.sum : 0;

	return waited_ns >= LEAST_WAIT_NS &&
	       waited_ns >= LEAST_SHARE_OF_WINDOW * waits->covered * SECOND;
}

void starved_ask_waits(struct report *report)
{
	if (!report->finding_count)
		ask_by_who(report, &report->cpu_waits, &runq_latency_metric);
}

void starved_ask_work(struct report *report)
{
	if (!waited_long(&report->cpu_waits, 0))
		return;
	ask_by_who(report, &report->cpu_users, &cpu_usage_metric);
	ask_by_who(report, &report->callers, &fs_latency_metric);
}

static void add_gap(struct report *report, struct who who, uint64_t waited_ns)
{
	char *what = xasprintf("whether %s of waiting for a CPU slowed the calls of %s",
			       format_duration((double)waited_ns).text, short_name(who));
	char reason[] = "a wait at a call's return is not timed with it: see `iolens runq`";

	report_add_gap(report, (struct gap){ what, reason, .bears = true });
}

void starved_find(struct report *report)
{
	const struct breakdown *waits = &report->cpu_waits;

	for (size_t i = 0, named = 0; waited_long(waits, i) && named < MOST_NAMED; i++) {
		struct who who = { waits->rows[i].labels[0], waits->rows[i].labels[1] };
		uint64_t used_ns = breakdown_figures(&report->cpu_users, who.cgroup, who.app).sum;

		if (!who_is_known(who) || waits->rows[i].now.sum < WAIT_OVER_USE_FACTOR * used_ns ||
		    !breakdown_figures(&report->callers, who.cgroup, who.app).count)
			continue;
		add_gap(report, who, waits->rows[i].now.sum);
		named++;
	}
}
