// SPDX-License-Identifier: MIT
/* The report as the method's result. */
#include <stdlib.h>

#include "daemon/answers/why/finding_json.h"
#include "daemon/answers/why/wording.h"

#define MOST_OPERATIONS 20

static void put_overview(struct buffer *out, const struct report *report)
{
	uint64_t cause_ns[CAUSE_COUNT];
	size_t count;
	const struct breakdown_row **rows = report_operations(report, &count);

	json_open_list(out, "operations");
	for (size_t i = 0; i < count && i < MOST_OPERATIONS; i++) {
		const struct breakdown_row *row = rows[i];

		json_open_object(out, NULL);
		json_put_filesystem(out, report->view.recording, fsid_of_label(row->labels[0]));
		json_put_text(out, "op", row->labels[1]);
		put_figures(out, "calls", row->now);
		json_close_object(out);
	}
	json_close_list(out);
	free((void *)rows);
	put_figures(out, "calls", report->calls);
	put_figures(out, "other_calls", breakdown_first(&report->other_calls).now);
	put_figures(out, "waits", breakdown_first(&report->waits).now);
	put_figures(out, "async_requests", breakdown_first(&report->async_requests).now);
	cause_times_of(&report->causes, cause_ns);
	put_ranked_causes(out, cause_ns);
	put_slow(out, &report->slow, report);
	put_stuck(out, "stuck_elsewhere", &report->unplaced, report);
}

static void put_gaps(struct buffer *out, const struct report *report)
{
	json_open_list(out, "unmeasured");
	BUFFER_FOR_EACH (const struct gap, gap, &report->gaps) {
		json_open_object(out, NULL);
		json_put_text(out, "what", gap->what);
		json_put_bool(out, "partial", gap->partial);
		json_put_text(out, "reason", gap->reason);
		json_close_object(out);
	}
	json_close_list(out);
}

static const char *verdict_of(const struct report *report)
{
	if (report->finding_count)
		return "slow";
	return report_covered(report) > 0 ? "healthy" : "unknown";
}

void report_put(struct buffer *out, const struct report *report)
{
	json_open_object(out, NULL);
	json_put_period(out, span_period(report->window), report->view.now);
	json_put_rounded(out, "covered", report_covered(report));
	json_put_u64(out, "lost", report->seen[SOURCE_CALLS].lost);
	filter_put_picks(report->view.filter, report->view.now, out);
	json_put_text(out, "verdict", verdict_of(report));
	json_open_list(out, "summary");
	put_summary_sentences(out, report);
	json_close_list(out);
	json_open_list(out, "findings");
	for (size_t i = 0; i < report->finding_count; i++)
		put_finding(out, report, i);
	json_close_list(out);
	json_put_bool(out, "truncated", report->truncated);
	put_overview(out, report);
	put_gaps(out, report);
	json_close_object(out);
}
