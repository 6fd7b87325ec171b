/* SPDX-License-Identifier: MIT */
/* The method `why`: takes a report through its stages, a piece at a time. */
#include <stdlib.h>

#include "daemon/answers/method.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

struct inquiry {
	struct report report;
	size_t stage;
	size_t trouble; /* the one that the stage has come to */
};

static const struct {
	void (*of_report)(struct report *report);
	void (*of_trouble)(struct finding *finding);
} stages[] = {
	{ .of_report = survey_ask },
	{ .of_report = suspects_pick },
	{ .of_report = suspects_pick_by_who },
	{ .of_report = timelines_ask },
	{ .of_report = troubles_find },
	{ .of_report = stuck_calls_add },
	{ .of_report = troubles_limit },
	{ .of_trouble = waiters_find },
	{ .of_trouble = devices_find },
	{ .of_trouble = verdict_reach },
	{ .of_report = findings_gather },
	{ .of_report = starved_ask_waits },
	{ .of_report = starved_ask_work },
	{ .of_report = starved_find },
	{ .of_report = gaps_find },
};

static int step(void *state, struct buffer *result, struct rpc_error *error)
{
	struct inquiry *inquiry = state;
	struct report *report = &inquiry->report;
	int status = batch_work(&report->batch, report->view.now, error);

	if (status)
		return status;
	if (inquiry->stage == ARRAY_SIZE(stages)) {
		report_put(result, report);
		return 0;
	}
	if (stages[inquiry->stage].of_report) {
		stages[inquiry->stage++].of_report(report);
	} else if (inquiry->trouble < BUFFER_COUNT(&report->troubles, struct finding *)) {
		struct finding *trouble =
			BUFFER_ITEMS(&report->troubles, struct finding *)[inquiry->trouble];

		trouble->awaits_evidence = false;
		stages[inquiry->stage].of_trouble(trouble);
		inquiry->trouble += !trouble->awaits_evidence;
	} else {
		inquiry->trouble = 0;
		inquiry->stage++;
	}
	return 1;
}

static void release(void *state)
{
	report_clear(&((struct inquiry *)state)->report);
	free(state);
}

static size_t bytes(const void *state)
{
	return batch_bytes(&((const struct inquiry *)state)->report.batch);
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
	if (parse(report, request, error)) {
		release(inquiry);
		return -1;
	}
	reply->job = (struct job){ inquiry, step, release, bytes };
	return 0;
}

const struct method why_method = {
	.name = "why",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "redact", NULL },
	.call = call_why,
};
