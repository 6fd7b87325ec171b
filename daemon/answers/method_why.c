/* SPDX-License-Identifier: MIT */
/* The method `why`: takes a report through its stages, a piece at a time. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/method.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

struct inquiry {
	struct report report;
	size_t next_stage;
};

static const struct {
	void (*of_report)(struct report *report);
	void (*of_finding)(struct finding *finding);
} stages[] = {
	{ .of_report = survey_ask },    { .of_report = timelines_ask },
	{ .of_report = findings_make }, { .of_finding = waiters_ask },
	{ .of_finding = cause_choose }, { .of_finding = surroundings_ask },
	{ .of_finding = blame },        { .of_report = findings_rank },
	{ .of_report = gaps_find },
};

static int step(void *state, struct buffer *result, struct rpc_error *error)
{
	struct inquiry *inquiry = state;
	struct report *report = &inquiry->report;
	int status = batch_work(&report->batch, report->view.now, error);

	if (status)
		return status;
	if (inquiry->next_stage == ARRAY_SIZE(stages)) {
		report_put(result, report);
		return 0;
	}
	size_t stage = inquiry->next_stage++;

	if (stages[stage].of_report)
		stages[stage].of_report(report);
	for (size_t i = 0; stages[stage].of_finding && i < report->finding_count; i++)
		stages[stage].of_finding(report->findings[i]);
	return 1;
}

static void release(void *state)
{
	report_clear(&((struct inquiry *)state)->report);
	free(state);
}

static int parse(struct report *report, const struct request *request, struct rpc_error *error)
{
	if (span_parse(&report->window, request->params, request->now, error) ||
	    call_view_parse(&report->view, request, span_mounts(report->window), error))
		return -1;
	if (filter_uses(report->view.filter, LABEL_OWN + 1))
		return rpc_fail(
			error, RPC_INVALID_PARAMS,
			"causes are measured for each `op` and not for each `io`; filter by "
			"`op`, and the answer names the kind that was slow");
	/* The running totals have no steps to tell since when. */
	if (report->window.total)
		report->window = span_between(report->history_start_ns, report->window.end_ns);
	return 0;
}

static int call_why(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));
	struct report *report = &inquiry->report;

	report->history_start_ns = (int64_t)store_start_ns(request->recording->store);
	memcpy(report->threshold_ns, request->recording->status.slow_ns,
	       sizeof(report->threshold_ns));
	if (parse(report, request, error)) {
		release(inquiry);
		return -1;
	}
	reply->job = (struct job){ .state = inquiry, .step = step, .release = release };
	return 0;
}

const struct method why_method = {
	.name = "why",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "redact", NULL },
	.call = call_why,
};
