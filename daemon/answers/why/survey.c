/* SPDX-License-Identifier: MIT */
/* The first look: what each source has in the window. */
#include "daemon/answers/query/unmeasured.h"
#include "daemon/answers/why/report.h"

static void ask_total(struct report *report, struct breakdown *total, const struct metric *metric)
{
	breakdown_ask(&report->batch, total, report_query(report, metric),
		      (const char *const[]){ NULL });
}

static void ask_sources(struct report *report)
{
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		/* A disk's times are nobody's in particular. */
		if (source_is_by_disk(id) && filter_uses_who(report->view.filter))
			continue;
		breakdown_ask(&report->batch, &report->seen[id],
			      source_query(&report->view, id, report->window),
			      (const char *const[]){ sources[id].place, sources[id].act, NULL });
	}
}

static void take_window(const struct query *query, const struct answer *answer, void *context)
{
	struct report *report = *(struct report **)context;

	/* From here on it must not move with the ticks that come between the pieces. */
	report->window = span_between(answer->start_ns, answer->end_ns);
	ask_sources(report);
	ask_total(report, &report->other_calls, &fs_other_latency_metric);
	ask_total(report, &report->async_requests, &fs_async_metric);
	breakdown_ask(&report->batch, &report->submissions, report_query(report, &fs_queued_metric),
		      (const char *const[]){ "fsid", NULL });
	breakdown_ask(&report->batch, &report->refaults,
		      query_new(report->view.recording, &memory_refaults_metric, report->window),
		      (const char *const[]){ "cgroup", NULL });
	/* A wait has no operation. */
	if (!filter_uses(report->view.filter, LABEL_OWN))
		ask_total(report, &report->waits, &wait_latency_metric);
	breakdown_ask(&report->batch, &report->causes, report_query(report, &fs_time_metric),
		      (const char *const[]){ "cause", NULL });
}

static void take_calls(const struct query *query, const struct answer *answer, void *context)
{
	struct report *report = *(struct report **)context;

	if (view_keeps_common_ops(&report->view))
		report->calls = query_row(query, 0);
	take_window(query, answer, context);
}

/* Whose coverage stands for that of the calls that were asked about. */
static const struct metric *surveyed_metric(const struct report *report)
{
	return view_keeps_common_ops(&report->view) ? &fs_latency_metric : &fs_other_latency_metric;
}

/* A gap that is over gets the verdict "unknown". One that is not is for the caller to mend. */
static bool excuse_window(struct rpc_error *error, void *context)
{
	struct report *report = *(struct report **)context;
	const struct call_view *view = &report->view;
	struct rpc_error present = { 0 };

	if (error->code != RPC_NOT_MEASURED)
		return false;

	bool is_over =
		!require_measured(view->recording, surveyed_metric(report), view->filter,
				  period_present(), &present) &&
		!require_attribution(view->recording, &fs_latency_metric, view->filter, &present);

	rpc_error_clear(&present);
	if (is_over)
		rpc_error_move(&report->unmeasured, error);
	return is_over;
}

/* In the light mode no call is timed, and every sleep is a wait. */
static bool excuse_calls(struct rpc_error *error, void *context)
{
	struct report *report = *(struct report **)context;
	const struct recording *recording = report->view.recording;
	struct period window = span_period(report->window);

	if (error->code != RPC_NOT_MEASURED ||
	    coverage_of_collector(recording, COLLECTOR_FS, window).level == MEASURED ||
	    coverage_of_collector(recording, COLLECTOR_WAITS, window).level == NOT_MEASURED)
		return excuse_window(error, context);
	batch_add(&report->batch, source_query(&report->view, SOURCE_WAITS, report->window),
		  (struct batch_taker){ take_window, excuse_window }, context,
		  sizeof(struct report *));
	return true;
}

void survey_ask(struct report *report)
{
	batch_add(&report->batch, report_query(report, surveyed_metric(report)),
		  (struct batch_taker){ take_calls, excuse_calls }, &report,
		  sizeof(struct report *));
}
