// SPDX-License-Identifier: MIT
#include "daemon/answers/diff/profiler.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/query/unmeasured.h"
#include "proto/memory.h"

#define SLICES 30
/* Fewer slices than this say little about the noise, so a usual one is assumed. */
#define FEWEST_SLICES 4
#define USUAL_NOISE 0.1
/* Each of these rows costs a histogram for every slice. */
#define MOST_ROWS_SLICED 128

static const struct family {
	const struct metric *latency, *time;
	enum fs_op first, end;
} families[] = {
	{ &fs_latency_metric, &fs_time_metric, 0, FIRST_OTHER_OP },
	{ &fs_other_latency_metric, &fs_other_time_metric, FIRST_OTHER_OP, OP_COUNT },
};

struct order {
	struct profiler *profiler;
	const struct family *family;
};

static const char *const by_mount_and_op[] = { "mount", "op", NULL };

static struct query *new_query(const struct profiler *profiler, const struct metric *metric,
			       const char *const *by)
{
	struct query *query = query_new(profiler->view.recording, metric, profiler->window);

	filter_inherit(query_filter(query), profiler->view.filter, LABEL_COUNT);
	query_by(query, by);
	return query;
}

/* NULL unless the row is of something that was measured. */
static struct op_profile *op_of_row(const struct profile *profile, const struct query *query,
				    size_t row)
{
	struct mount_profile *mount = profile_mount(profile, query_row_label(query, row, 0));
	size_t op = place_of_name(fs_op_names, query_row_label(query, row, 1));

	return mount && op < OP_COUNT && mount->ops[op].covered > 0 ? &mount->ops[op] : NULL;
}

static void cover_op(struct profiler *profiler, const struct filesystem *fs, enum fs_op id,
		     const struct buffer *intervals)
{
	struct profile *profile = &profiler->profile;
	struct coverage overall = coverage_overall(intervals, true);
	bool partial = false;
	double seconds = 0;

	BUFFER_FOR_EACH (const struct coverage_interval, interval, intervals) {
		if (!coverage_sees_any(interval->coverage) || period_is_empty(interval->period))
			continue;
		seconds += (double)(interval->period.end_ns - interval->period.start_ns) / 1e9;
		partial |= interval->coverage.level != MEASURED && !interval->coverage.routine;
	}
	/* A host has dozens of filesystems like /proc, of which nobody expects to hear. */
	if (overall.reason && !overall.routine && overall.level != NOT_APPLICABLE &&
	    (fs->type != FS_TYPE_NONE || filter_names_filesystem(profiler->view.filter, fs)))
		profile_add_gap(profile, id, coverage_sees_any(overall), overall.reason);
	if (seconds <= 0)
		return;

	struct op_profile *op = &profile_add_mount(profile, fs->mount)->ops[id];

	op->covered = fmin(op->covered + seconds, profile->covered);
	op->partial |= partial;
}

/* Says for how long each operation was measured on each filesystem. */
static void cover(struct profiler *profiler, const struct family *family)
{
	const struct recording *recording = profiler->view.recording;
	const struct filter *filter = profiler->view.filter;
	struct period period = span_period(profiler->window);
	struct buffer intervals = { 0 };

	period.start_ns = MAX(period.start_ns, (int64_t)store_start_ns(recording->store));
	FOR_EACH_FILESYSTEM (fs, &recording->filesystems) {
		if (!periods_overlap(filesystem_life(fs), period) ||
		    !filter_keeps_filesystem(filter, fs))
			continue;
		for (enum fs_op op = family->first; op < family->end; op++) {
			struct coverage_subject subject = {
				.fs = fs,
				.value = metric_value_name(family->latency, op - family->first),
			};

			if (!filter_keeps_value(filter, LABEL_OWN, fs_op_names[op]))
				continue;
			intervals.length = 0;
			coverage_intervals(recording, family->latency, subject, period, &intervals);
			cover_op(profiler, fs, op, &intervals);
		}
	}
	buffer_release(&intervals);
}

static void take_totals(const struct query *query, const struct answer *answer, void *context)
{
	const struct order *order = context;

	for (size_t row = 0; row < answer->row_count; row++) {
		struct op_profile *op = op_of_row(&order->profiler->profile, query, row);
		struct figures figures = query_row(query, row);

		if (!op || !figures.count)
			continue;
		op->count = (double)figures.count;
		op->sum = (double)figures.sum;
		op->p99 = (double)figures.p99;
		op->rate_noise = op->mean_noise = USUAL_NOISE;
	}
}

/* From how far each slice's calls and time are from its fair share of the window's. */
static void estimate_noise(struct op_profile *op, const struct query *query,
			   const struct answer *answer, size_t row)
{
	double rate_squares = 0, mean_squares = 0, slices = 0;

	for (size_t i = 0; i < answer->point_count; i++) {
		struct figures slice = query_point(query, row, i);
		double share = (double)slice.count / op->count;

		if (!slice.known)
			continue;
		rate_squares += pow(share - answer->points[i].covered / answer->covered, 2);
		mean_squares += pow((double)slice.sum / op->sum - share, 2);
		slices++;
	}
	if (slices < FEWEST_SLICES)
		return;
	op->rate_noise = sqrt(rate_squares * slices / (slices - 1));
	op->mean_noise = sqrt(mean_squares * slices / (slices - 1));
}

static void take_slices(const struct query *query, const struct answer *answer, void *context)
{
	const struct order *order = context;

	for (size_t row = 0; row < answer->row_count; row++) {
		struct op_profile *op = op_of_row(&order->profiler->profile, query, row);

		if (op && op->sum > 0)
			estimate_noise(op, query, answer, row);
	}
}

static void take_causes(const struct query *query, const struct answer *answer, void *context)
{
	const struct order *order = context;

	for (size_t row = 0; row < answer->row_count; row++) {
		struct op_profile *op = op_of_row(&order->profiler->profile, query, row);
		size_t cause = place_of_name(cause_names, query_row_label(query, row, 2));

		if (op && cause < CAUSE_COUNT)
			op->cause_ns[cause] = (double)query_row(query, row).sum;
	}
}

static void take_bytes(const struct query *query, const struct answer *answer, void *context)
{
	const struct order *order = context;

	for (size_t row = 0; row < answer->row_count; row++) {
		struct op_profile *op = op_of_row(&order->profiler->profile, query, row);

		if (op)
			op->bytes = (double)query_row(query, row).sum;
	}
}

/* The coverage has said so already. */
static bool excuse_unmeasured(struct rpc_error *error, void *context)
{
	return error->code == RPC_NOT_MEASURED;
}

static void ask(struct order order, struct query *query,
		void (*take)(const struct query *, const struct answer *, void *))
{
	batch_add(&order.profiler->batch, query, (struct batch_taker){ take, excuse_unmeasured },
		  &order, sizeof(order));
}

static void ask_family(struct profiler *profiler, const struct family *family)
{
	double seconds = (double)(profiler->window.end_ns - profiler->window.start_ns) / 1e9;
	struct query *slices = new_query(profiler, family->latency, by_mount_and_op);
	struct order order = { profiler, family };

	cover(profiler, family);
	ask(order, new_query(profiler, family->latency, by_mount_and_op), take_totals);
	query_set_step(slices, (uint32_t)fmax(1, round(seconds / SLICES)));
	query_keep_largest(slices, MOST_ROWS_SLICED);
	ask(order, slices, take_slices);
	ask(order,
	    new_query(profiler, family->time,
		      (const char *const[]){ "mount", "op", "cause", NULL }),
	    take_causes);
}

/* A call that hangs is in no histogram yet, and would pass for a fall in the load. */
static void add_stuck_calls(struct profiler *profiler)
{
	const struct recording *recording = profiler->view.recording;
	int64_t end_ns = profiler->window.end_ns;
	struct stuck_calls found =
		stuck_calls_during(&recording->stuck_calls,
				   (struct period){ end_ns - (int64_t)NS_PER_SECOND, end_ns });

	for (size_t i = 0; i < found.count; i++) {
		const struct call_record *record = found.calls[i];
		const struct filesystem *fs =
			filesystem_by_fsid(&recording->filesystems, record->call.fsid);
		struct mount_profile *mount =
			fs ? profile_mount(&profiler->profile, fs->mount) : NULL;
		int64_t age = end_ns - (int64_t)(record->end_ns - record->duration_ns);

		if (!mount || record->call.op >= OP_COUNT || age < (int64_t)NS_PER_SECOND ||
		    (!record->ongoing && (int64_t)record->end_ns < end_ns - (int64_t)NS_PER_MS) ||
		    !view_keeps_stuck_call(&profiler->view, record))
			continue;
		mount->ops[record->call.op].stuck =
			fmax(mount->ops[record->call.op].stuck, (double)age);
	}
	free(found.calls);
}

static void take_window(const struct query *query, const struct answer *answer, void *context)
{
	struct order *order = context;
	struct profiler *profiler = order->profiler;
	struct profile *profile = &profiler->profile;

	/* From here on it must not move with the ticks that come between the pieces. */
	profiler->window = span_between(answer->start_ns, answer->end_ns);
	profile->start = unix_time_of((uint64_t)answer->start_ns, profiler->view.now);
	profile->end = unix_time_of((uint64_t)answer->end_ns, profiler->view.now);
	profile->covered = answer->covered;
	profile->lost = (double)answer->lost;
	if (answer->covered <= 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		ask_family(profiler, &families[i]);
	ask(*order, new_query(profiler, &fs_bytes_metric, by_mount_and_op), take_bytes);
	add_stuck_calls(profiler);
}

static bool excuse_window(struct rpc_error *error, void *context)
{
	struct profiler *profiler = ((struct order *)context)->profiler;

	if (error->code != RPC_NOT_MEASURED)
		return false;
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		if (filter_keeps_value(profiler->view.filter, LABEL_OWN, fs_op_names[op]))
			profile_add_gap(&profiler->profile, op, false, error->reason);
	return true;
}

static int parse(struct profiler *profiler, const struct request *request, struct rpc_error *error)
{
	const struct recording *recording = request->recording;
	struct call_view *view = &profiler->view;

	profiler->labels = fs_latency_metric;
	profiler->labels.labels[0] = fs_stuck_metric.labels[0];
	*view = (struct call_view){ recording, .uid = request->uid, .now = request->now };
	if (span_parse(&profiler->window, request->params, request->now, error))
		return -1;
	/* The running totals have no steps to tell the noise from. */
	if (profiler->window.total)
		profiler->window = span_between((int64_t)store_start_ns(recording->store),
						profiler->window.end_ns);
	view->filter = filter_parse(recording, &profiler->labels, request->params, error);
	if (!view->filter || filter_resolve(view->filter, span_mounts(profiler->window), error))
		return -1;
	if (filter_uses(view->filter, LABEL_OWN + 1))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"causes are measured for each `op` and not for each `io`; filter "
				"by `op`");
	return require_attribution(recording, &fs_latency_metric, view->filter, error);
}

int profiler_start(struct profiler *profiler, const struct request *request,
		   struct rpc_error *error)
{
	struct profile *profile = &profiler->profile;
	struct order order = { profiler, families };

	if (parse(profiler, request, error))
		return -1;
	profile->start = unix_time_of((uint64_t)profiler->window.start_ns, request->now);
	profile->end = unix_time_of((uint64_t)profiler->window.end_ns, request->now);
	memcpy(profile->tells_apart, request->recording->status.tells_apart,
	       sizeof(profile->tells_apart));

	struct query *query =
		new_query(profiler, &fs_latency_metric, (const char *const[]){ NULL });

	/* The window is the same for every operation, those of other metrics too. */
	filter_forget(query_filter(query), LABEL_OWN);
	batch_add(&profiler->batch, query, (struct batch_taker){ take_window, excuse_window },
		  &order, sizeof(order));
	return 0;
}

int profiler_work(struct profiler *profiler, struct rpc_error *error)
{
	return batch_work(&profiler->batch, profiler->view.now, error);
}

void profiler_release(struct profiler *profiler)
{
	batch_clear(&profiler->batch);
	call_view_release(&profiler->view);
	profile_release(&profiler->profile);
}
