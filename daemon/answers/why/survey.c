/* SPDX-License-Identifier: MIT */
/* The first look: all calls of the window, and then the history of those that took real time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/query/unmeasured.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define WINDOW_STEPS 720

/* The history before the window is read in stretches of ever longer steps. */
static const struct {
	uint32_t step, count;
} stretches[] = { { 1, 120 }, { 10, 60 }, { 120, 60 }, { 1200, 72 } };

static void ask_total(struct report *report, struct breakdown *total, const struct metric *metric)
{
	breakdown_ask(&report->batch, total, report_query(report, metric, report->window),
		      (const char *const[]){ NULL });
}

static void take_window(const struct query *query, const struct answer *answer, void *context)
{
	struct report *report = *(struct report **)context;
	struct batch *batch = &report->batch;

	if (view_keeps_common_ops(&report->view))
		report->calls = query_row(query, 0);
	/* From here on it must not move with the ticks that come between the pieces. */
	report->window = span_between(answer->start_ns, answer->end_ns);
	breakdown_ask(batch, &report->operations,
		      report_query(report, &fs_latency_metric, report->window),
		      (const char *const[]){ "fsid", "op", NULL });
	breakdown_ask(batch, &report->other_operations,
		      report_query(report, &fs_other_latency_metric, report->window),
		      (const char *const[]){ "fsid", "op", NULL });
	ask_total(report, &report->other_calls, &fs_other_latency_metric);
	ask_total(report, &report->async_requests, &fs_async_metric);
	/* A wait has no operation. */
	if (!filter_uses(report->view.filter, LABEL_OWN))
		ask_total(report, &report->waits, &wait_latency_metric);
	breakdown_ask(batch, &report->causes, report_query(report, &fs_time_metric, report->window),
		      (const char *const[]){ "cause", NULL });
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

	if (error->code != RPC_NOT_MEASURED)
		return false;

	bool is_over =
		!require_measured(report->view.recording, surveyed_metric(report),
				  report->view.filter, period_present(), &report->unmeasured) &&
		!require_attribution(report->view.recording, &fs_latency_metric,
				     report->view.filter, &report->unmeasured);

	if (is_over)
		rpc_error_move(&report->unmeasured, error);
	return is_over;
}

void survey_ask(struct report *report)
{
	batch_add(&report->batch, report_query(report, surveyed_metric(report), report->window),
		  (struct batch_taker){ take_window, excuse_window }, &report,
		  sizeof(struct report *));
}

/* A timeline begins where measuring did. */
static bool excuse_unmeasured(struct rpc_error *error, void *context)
{
	return error->code == RPC_NOT_MEASURED;
}

/* One stretch of the timelines of all the suspects with this op, which share a threshold. */
struct stretch {
	struct report *report;
	enum fs_op op;
	struct span span;
	uint32_t step;
	size_t next; /* in stretches[] */
};

static struct query *stretch_query(const struct stretch *stretch, const struct metric *metric,
				   const char *second_label)
{
	struct report *report = stretch->report;
	struct query *query = report_query(report, metric, stretch->span);

	report_narrow(query, stretch->op);
	for (size_t i = 0; i < report->suspect_count; i++)
		if (report->suspects[i].op == stretch->op)
			query_where_fsid(query, report->suspects[i].fsid);
	query_by(query, (const char *const[]){ "fsid", second_label, NULL });
	query_set_step(query, stretch->step);
	return query;
}

static struct timeline *timeline_of(const struct stretch *stretch, const char *fsid)
{
	for (size_t i = 0; i < stretch->report->suspect_count; i++) {
		struct suspect *suspect = &stretch->report->suspects[i];

		if (suspect->op == stretch->op && suspect->fsid == fsid_of_label(fsid))
			return &suspect->timeline;
	}
	return NULL;
}

static int compare_with_end(const void *time, const void *element)
{
	int64_t end_ns = *(const int64_t *)time;
	const struct time_step *step = element;

	return (end_ns > step->end_ns) - (end_ns < step->end_ns);
}

typedef void step_filler(struct time_step *step, const char *label, struct figures figures);

static void fill_steps(const struct stretch *stretch, const struct query *query,
		       const struct answer *answer, step_filler *fill)
{
	for (size_t row = 0; row < answer->row_count; row++) {
		struct timeline *timeline = timeline_of(stretch, query_row_label(query, row, 0));

		for (size_t point = 0; timeline && point < answer->point_count; point++) {
			int64_t end_ns = (int64_t)answer->points[point].end_ns;
			struct time_step *step = bsearch(&end_ns, timeline->steps, timeline->count,
							 sizeof(*step), compare_with_end);

			if (step && end_ns <= stretch->span.end_ns)
				fill(step, query_row_label(query, row, 1),
				     query_point(query, row, point));
		}
	}
}

static struct io_step *io_of(struct time_step *step, const char *label)
{
	return &step->io[index_of_name(fs_io_names, label) % IO_COUNT];
}

static void fill_calls(struct time_step *step, const char *label, struct figures figures)
{
	*io_of(step, label) = (struct io_step){
		.count = (float)figures.count,
		.sum_ns = (float)figures.sum,
		.max_ns = (float)figures.max,
		.over_ns = (float)figures.over_sum,
	};
}

static void fill_bytes(struct time_step *step, const char *label, struct figures figures)
{
	io_of(step, label)->bytes = (float)figures.sum;
}

static void fill_held(struct time_step *step, const char *label, struct figures figures)
{
	step->held_ns += (float)figures.sum;
}

static void take_bytes(const struct query *query, const struct answer *answer, void *context)
{
	fill_steps(context, query, answer, fill_bytes);
}

static void take_held(const struct query *query, const struct answer *answer, void *context)
{
	fill_steps(context, query, answer, fill_held);
}

/* Leaves out a last point that was widened into the stretch after it. */
static void prepend_steps(struct timeline *timeline, const struct answer *answer,
			  struct span bounds)
{
	size_t count = answer->point_count;

	while (count && (int64_t)answer->points[count - 1].end_ns > bounds.end_ns)
		count--;
	timeline->steps = xreallocarray(timeline->steps, timeline->count + count + 1,
					sizeof(*timeline->steps));
	memmove(timeline->steps + count, timeline->steps,
		timeline->count * sizeof(*timeline->steps));
	timeline->count += count;
	for (size_t i = 0; i < count; i++)
		timeline->steps[i] = (struct time_step){
			.start_ns = i ? (int64_t)answer->points[i - 1].end_ns : answer->start_ns,
			.end_ns = (int64_t)answer->points[i].end_ns,
			.measured = answer->points[i].covered > 0,
		};
	for (size_t i = 0; i < count && timeline->steps[i].start_ns < bounds.start_ns; i++)
		if (timeline->steps[i].end_ns > bounds.start_ns)
			timeline->steps[i].start_ns = bounds.start_ns;
}

static void ask_stretch(struct stretch *stretch);

static void ask_earlier_stretch(struct stretch *stretch, int64_t end_ns)
{
	while (stretch->next < ARRAY_SIZE(stretches) &&
	       stretches[stretch->next].step < stretch->step / 2)
		stretch->next++;
	if (stretch->next == ARRAY_SIZE(stretches) || end_ns <= stretch->report->history_start_ns)
		return;
	stretch->step = stretches[stretch->next].step;
	int64_t start_ns = end_ns - (int64_t)(NS_PER_SECOND * stretch->step *
					      stretches[stretch->next++].count);

	if (start_ns < stretch->report->history_start_ns)
		start_ns = stretch->report->history_start_ns;
	stretch->span = span_between(start_ns, end_ns);
	ask_stretch(stretch);
}

static void take_calls(const struct query *query, const struct answer *answer, void *context)
{
	struct stretch *stretch = context;
	struct report *report = stretch->report;

	if (answer->covered <= 0)
		return;
	/* The window's own stretch may be widened; an earlier one must not overlap it. */
	if (!stretch->next)
		stretch->span.end_ns = answer->end_ns;
	for (size_t i = 0; i < report->suspect_count; i++)
		if (report->suspects[i].op == stretch->op)
			prepend_steps(&report->suspects[i].timeline, answer,
				      span_between(report->history_start_ns, stretch->span.end_ns));
	fill_steps(stretch, query, answer, fill_calls);

	struct query *held = stretch_query(stretch, time_metric_of(stretch->op), "cause");

	query_where(held, "cause", cause_names[CAUSE_RUNQ]);
	query_where(held, "cause", cause_names[CAUSE_DIRTY]);
	batch_add(&report->batch, held, (struct batch_taker){ take_held, excuse_unmeasured },
		  stretch, sizeof(*stretch));
	if (stretch->op == OP_READ || stretch->op == OP_WRITE)
		batch_add(&report->batch, stretch_query(stretch, &fs_bytes_metric, "io"),
			  (struct batch_taker){ take_bytes, excuse_unmeasured }, stretch,
			  sizeof(*stretch));
	ask_earlier_stretch(stretch, answer->start_ns);
}

static void ask_stretch(struct stretch *stretch)
{
	struct query *query = stretch_query(stretch, latency_metric_of(stretch->op), "io");

	query_set_over(query, stretch->report->threshold_ns[stretch->op]);
	batch_add(&stretch->report->batch, query,
		  (struct batch_taker){ take_calls, excuse_unmeasured }, stretch, sizeof(*stretch));
}

/* Far above the others for an operation with long calls; a merely busy one comes after those. */
static double suspicion(const struct breakdown_row *row)
{
	return (double)row->now.sum * sqrt((double)row->now.p99);
}

static int most_suspicious_first(const void *left, const void *right)
{
	double a = suspicion(left), b = suspicion(right);

	return (a < b) - (a > b);
}

static void pick_suspects(struct report *report)
{
	struct breakdown *operations = &report->operations;

	breakdown_take_rows(operations, &report->other_operations);
	if (operations->count)
		qsort(operations->rows, operations->count, sizeof(*operations->rows),
		      most_suspicious_first);
	for (size_t i = 0; i < operations->count; i++) {
		const struct breakdown_row *row = &operations->rows[i];
		enum fs_op op = index_of_name(fs_op_names, row->labels[1]);
		uint32_t fsid = fsid_of_label(row->labels[0]);

		if ((double)row->now.sum < LEAST_LOST_NS || op == OP_COUNT || !fsid)
			continue;
		if (report->suspect_count == MAX_SUSPECTS) {
			report->truncated = true;
			return;
		}
		report->suspects[report->suspect_count++] = (struct suspect){
			.fsid = fsid, .op = op, .timeline.threshold_ns = report->threshold_ns[op]
		};
	}
}

static uint32_t step_for(struct span span)
{
	static const uint32_t steps[] = { 1, 10, 120 };
	double least = (double)(span.end_ns - span.start_ns) / 1e9 / (WINDOW_STEPS + 1);
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(steps) && steps[i] < least)
		i++;
	return steps[i];
}

void timelines_ask(struct report *report)
{
	struct span measured = report->window;
	bool asked[OP_COUNT] = { false };

	if (measured.start_ns < report->history_start_ns)
		measured.start_ns = report->history_start_ns;
	pick_suspects(report);
	for (size_t i = 0; i < report->suspect_count; i++) {
		enum fs_op op = report->suspects[i].op;

		if (!asked[op])
			ask_stretch(&(struct stretch){ .report = report,
						       .op = op,
						       .span = measured,
						       .step = step_for(measured) });
		asked[op] = true;
	}
}
