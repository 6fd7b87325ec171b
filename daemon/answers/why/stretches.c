/* SPDX-License-Identifier: MIT */
/* Reads the suspects' timelines: the window, its end in detail, and then back through history. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define WINDOW_STEPS 720

/* The history before the window is read in stretches of ever longer steps. */
static const struct {
	uint32_t step, count;
} earlier[] = { { 1, 120 }, { 10, 60 }, { 120, 60 }, { 1200, 72 } };

enum part {
	PART_WINDOW,
	PART_END,
	PART_EARLIER
};

/* One stretch of the timelines of all the suspects that differ only in their place. */
struct stretch {
	struct report *report;
	const struct suspect *first;
	enum part part;
	struct span span; /* once answered: the steps that it gave */
	uint32_t step;
	size_t next; /* in earlier[] */
};

#define FOR_EACH_OF_STRETCH(suspect, stretch)                                                      \
	BUFFER_FOR_EACH (struct suspect, suspect, &(stretch)->report->suspects)                    \
		if (activities_are_alike(&(suspect)->activity, &(stretch)->first->activity))

static const struct source *source_of(const struct stretch *stretch)
{
	return &sources[stretch->first->activity.source];
}

static struct query *stretch_query(const struct stretch *stretch, const struct metric *metric,
				   const char *second_label)
{
	struct query *query = activity_query(&stretch->report->view, &stretch->first->activity,
					     metric, stretch->span);

	FOR_EACH_OF_STRETCH(suspect, stretch)
	activity_add_place(query, &suspect->activity);
	query_by(query, (const char *const[]){ source_of(stretch)->place, second_label, NULL });
	query_set_step(query, stretch->step);
	return query;
}

static struct suspect *suspect_at(const struct stretch *stretch, const char *place)
{
	FOR_EACH_OF_STRETCH(suspect, stretch)
	if (*suspect->activity.disk ? !strcmp(suspect->activity.disk, place)
				    : suspect->activity.fsid == fsid_of_label(place))
		return suspect;
	return NULL;
}

static int compare_with_end(const void *time, const void *element)
{
	int64_t end_ns = *(const int64_t *)time;
	const struct time_step *step = element;

	return (end_ns > step->end_ns) - (end_ns < step->end_ns);
}

/* `index` is that of the row's second label among `names`, or 0. */
typedef void step_filler(struct time_step *step, unsigned index, struct figures figures);

static void fill_suspect(struct suspect *suspect, const struct stretch *stretch,
			 const struct query *query, const struct answer *answer, size_t row,
			 unsigned index, step_filler *fill)
{
	for (size_t point = 0; suspect->timeline.count && point < answer->point_count; point++) {
		int64_t end_ns = (int64_t)answer->points[point].end_ns;
		struct time_step *step =
			bsearch(&end_ns, suspect->timeline.steps, suspect->timeline.count,
				sizeof(*step), compare_with_end);

		if (step && step->measured && span_holds(&stretch->span, (uint64_t)end_ns))
			fill(step, index, query_point(query, row, point));
	}
}

static void fill_steps(const struct stretch *stretch, const struct query *query,
		       const struct answer *answer, const char *const *names, step_filler *fill)
{
	for (size_t row = 0; row < answer->row_count; row++) {
		struct suspect *suspect = suspect_at(stretch, query_row_label(query, row, 0));
		unsigned index = names ? index_of_name(names, query_row_label(query, row, 1)) : 0;

		if (suspect && (!names || names[index]))
			fill_suspect(suspect, stretch, query, answer, row, index, fill);
	}
}

static void fill_times(struct time_step *step, unsigned io, struct figures figures)
{
	step->io[io] = (struct io_step){
		.count = (float)figures.count,
		.sum_ns = (float)figures.sum,
		.max_ns = (float)figures.max,
		.over_ns = (float)figures.over_sum,
	};
}

static void fill_failures(struct time_step *step, unsigned io, struct figures figures)
{
	step->failed = figures.sum;
}

/* As if the oldest request had ended in this step, and lost the time since the one before. */
static void fill_age(struct time_step *step, unsigned io, struct figures figures)
{
	float lost_ns = (float)MIN((double)figures.max, step_length(step));

	if (figures.max >= HUNG_NS)
		step->io[io] = (struct io_step){ 1, 0, lost_ns, (float)figures.max, lost_ns };
}

static void fill_bytes(struct time_step *step, unsigned io, struct figures figures)
{
	step->io[io].bytes = (float)figures.sum;
}

static void fill_refaults(struct time_step *step, unsigned io, struct figures figures)
{
	step->refaulted = (float)figures.sum;
}

static void fill_cause(struct time_step *step, unsigned cause, struct figures figures)
{
	if (cause == CAUSE_RUNQ)
		step->runq_ns += (float)figures.sum;
	else if (cause == CAUSE_DIRTY)
		step->dirty_ns += (float)figures.sum;
	else if (cause == CAUSE_THROTTLE || cause == CAUSE_MEMORY || cause == CAUSE_FREEZE)
		step->held_ns += (float)figures.sum;
	else if (cause != CAUSE_CPU)
		step->served_ns += (float)figures.sum;
}

static const char *const *lanes_of(const struct stretch *stretch)
{
	return source_of(stretch)->lane ? fs_io_names : NULL;
}

static void take_bytes(const struct query *query, const struct answer *answer, void *context)
{
	fill_steps(context, query, answer, lanes_of(context), fill_bytes);
}

static void take_causes(const struct query *query, const struct answer *answer, void *context)
{
	fill_steps(context, query, answer, cause_names, fill_cause);
}

static void take_refaults(const struct query *query, const struct answer *answer, void *context)
{
	const struct stretch *stretch = context;

	FOR_EACH_OF_STRETCH(suspect, stretch)
	if (answer->row_count)
		fill_suspect(suspect, stretch, query, answer, 0, 0, fill_refaults);
}

/* Adds the answer's steps that end within the span, before those that it has or after them. */
static void add_steps(struct suspect *suspect, const struct answer *answer,
		      const struct stretch *stretch)
{
	struct timeline *timeline = &suspect->timeline;
	struct time_step *steps =
		xcalloc(timeline->count + answer->point_count + 1, sizeof(*timeline->steps));
	size_t at = stretch->part == PART_END ? timeline->count : 0, count = 0;

	for (size_t i = 0; i < answer->point_count; i++) {
		struct period period = { i ? (int64_t)answer->points[i - 1].end_ns
					   : answer->start_ns,
					 (int64_t)answer->points[i].end_ns };

		if (span_holds(&stretch->span, answer->points[i].end_ns))
			steps[at + count++] = (struct time_step){
				.start_ns = MAX(period.start_ns, stretch->span.start_ns),
				.end_ns = period.end_ns,
				.measured = answer->points[i].covered > 0 &&
					    periods_overlap(period, suspect->life),
			};
	}
	if (timeline->count)
		memcpy(at ? steps : steps + count, timeline->steps,
		       timeline->count * sizeof(*steps));
	free(timeline->steps);
	timeline->steps = steps;
	timeline->count += count;
}

static void ask_stretch(struct stretch stretch);

static void ask_earlier_stretch(struct stretch stretch, int64_t end_ns)
{
	int64_t oldest_tick_ns =
		(int64_t)store_oldest_tick_ns(stretch.report->view.recording->store);

	while (stretch.next < ARRAY_SIZE(earlier) && earlier[stretch.next].step < stretch.step / 2)
		stretch.next++;
	if (stretch.next == ARRAY_SIZE(earlier) || end_ns <= stretch.report->history_start_ns)
		return;
	stretch.part = PART_EARLIER;
	stretch.step = earlier[stretch.next].step;
	stretch.span =
		span_between(MAX(end_ns - SECONDS(stretch.step * earlier[stretch.next].count),
				 stretch.report->history_start_ns),
			     end_ns);
	/* Reaching past the ticks that are left would lose them all to longer steps. */
	if (stretch.step == 1 && oldest_tick_ns < end_ns)
		stretch.span = span_between(MAX(stretch.span.start_ns, oldest_tick_ns), end_ns);
	stretch.next++;
	ask_stretch(stretch);
}

/* Whether it still was slow at the end is not to be read from a long step. Returns where it begins.
 */
static int64_t ask_end_in_detail(struct stretch stretch, const struct answer *answer)
{
	int64_t last_tick_ns = (int64_t)stretch.report->view.recording->last_tick_ns;
	int64_t start_ns = answer->point_count > 2
				   ? (int64_t)answer->points[answer->point_count - 3].end_ns
				   : MAX(answer->start_ns, stretch.report->history_start_ns);

	stretch.part = PART_END;
	stretch.step = 1;
	stretch.span = span_between(
		start_ns, MAX(answer->end_ns, MIN(answer->end_ns + SECONDS(1), last_tick_ns)));
	ask_stretch(stretch);
	return start_ns;
}

/* A timeline begins where measuring did. */
static bool excuse_unmeasured(struct rpc_error *error, void *context)
{
	return error->code == RPC_NOT_MEASURED;
}

static struct query *refaults_query(const struct stretch *stretch)
{
	struct query *query =
		query_new(stretch->report->view.recording, &memory_refaults_metric, stretch->span);

	query_where(query, "cgroup", stretch->first->activity.who.cgroup);
	query_set_step(query, stretch->step);
	return query;
}

static void ask_details(const struct stretch *stretch)
{
	const struct source *source = source_of(stretch);
	enum fs_op op = stretch->first->activity.op;
	struct batch *batch = &stretch->report->batch;

	if (source->causes)
		batch_add(batch, stretch_query(stretch, source->causes, "cause"),
			  (struct batch_taker){ take_causes, excuse_unmeasured }, stretch,
			  sizeof(*stretch));
	if (source->bytes && (op == OP_READ || op == OP_WRITE))
		batch_add(batch, stretch_query(stretch, source->bytes, source->lane),
			  (struct batch_taker){ take_bytes, excuse_unmeasured }, stretch,
			  sizeof(*stretch));
	if (report_has_refaults_of(stretch->report, &stretch->first->activity))
		batch_add(batch, refaults_query(stretch),
			  (struct batch_taker){ take_refaults, excuse_unmeasured }, stretch,
			  sizeof(*stretch));
}

static void take_steps(const struct query *query, const struct answer *answer, void *context)
{
	static step_filler *const fillers[] = {
		[MEASURE_TIMES] = fill_times,
		[MEASURE_FAILURES] = fill_failures,
		[MEASURE_AGE] = fill_age,
	};
	struct stretch *stretch = context;
	struct span *span = &stretch->span;

	if (answer->covered <= 0)
		return;
	/* The window's own stretch may be widened; an earlier one must not overlap it. */
	if (stretch->part == PART_WINDOW)
		span->end_ns =
			answer->step > 1 ? ask_end_in_detail(*stretch, answer) : answer->end_ns;
	if (stretch->part == PART_END)
		span->end_ns = answer->step > 1 ? answer->end_ns : stretch->report->window.end_ns;
	else
		span->start_ns = MAX(answer->start_ns, stretch->report->history_start_ns);
	if (span->start_ns < span->end_ns) {
		FOR_EACH_OF_STRETCH(suspect, stretch)
		add_steps(suspect, answer, stretch);
		fill_steps(stretch, query, answer, lanes_of(stretch),
			   fillers[source_of(stretch)->measure]);
		stretch->step = answer->step;
		ask_details(stretch);
	}
	if (stretch->part != PART_END)
		ask_earlier_stretch(*stretch, answer->start_ns);
}

static void ask_stretch(struct stretch stretch)
{
	const struct source *source = source_of(&stretch);
	struct query *query = stretch_query(&stretch, source->metric, source->lane);

	if (source->measure == MEASURE_TIMES)
		query_set_over(query, (uint64_t)stretch.first->timeline.line_ns);
	batch_add(&stretch.report->batch, query,
		  (struct batch_taker){ take_steps, excuse_unmeasured }, &stretch, sizeof(stretch));
}

static uint32_t step_for(struct span span)
{
	static const uint32_t steps[] = { 1, 10, 120 };
	double least = (double)(span.end_ns - span.start_ns) / SECOND / (WINDOW_STEPS + 1);
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(steps) && steps[i] < least)
		i++;
	return steps[i];
}

void timelines_ask(struct report *report)
{
	struct span measured = span_between(MAX(report->window.start_ns, report->history_start_ns),
					    report->window.end_ns);

	BUFFER_FOR_EACH (const struct suspect, suspect, &report->suspects) {
		const struct suspect *first = BUFFER_ITEMS(&report->suspects, struct suspect);

		while (!activities_are_alike(&first->activity, &suspect->activity))
			first++;
		if (first == suspect)
			ask_stretch((struct stretch){ report, first, PART_WINDOW, measured,
						      .step = step_for(measured) });
	}
}
