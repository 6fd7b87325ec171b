// SPDX-License-Identifier: MIT
/* The report as the method's result. */
#include <math.h>

#include "daemon/answers/why/wording.h"

#define MOST_OPERATIONS 20

/* Opens an object, or writes null in its place. Returns `present`. */
static bool open_object_if(struct buffer *out, const char *name, bool present)
{
	(present ? json_open_object : json_put_null)(out, name);
	return present;
}

/* The same for a list. */
static bool open_list_if(struct buffer *out, const char *name, bool present)
{
	(present ? json_open_list : json_put_null)(out, name);
	return present;
}

static void put_figures(struct buffer *out, const char *name, struct figures figures)
{
	if (!open_object_if(out, name, figures.known))
		return;
	json_put_u64(out, "count", figures.count);
	json_put_u64(out, "sum", figures.sum);
	json_put_u64_if(out, "mean", figures.count, figures.mean);
	json_put_u64_if(out, "p50", figures.count, figures.p50);
	json_put_u64_if(out, "p99", figures.count, figures.p99);
	json_put_u64_if(out, "max", figures.count, figures.max);
	json_close_object(out);
}

static void put_sides(struct buffer *out, struct breakdown_row row)
{
	put_figures(out, "during", row.now);
	put_figures(out, "before", row.before.count ? row.before : (struct figures){ 0 });
}

static void put_comparison(struct buffer *out, const char *name, const struct breakdown *breakdown,
			   bool present)
{
	if (!open_object_if(out, name, present))
		return;
	put_sides(out, breakdown_first(breakdown));
	json_close_object(out);
}

static void put_ranked_causes(struct buffer *out, const uint64_t cause_ns[CAUSE_COUNT])
{
	uint64_t left[CAUSE_COUNT];

	memcpy(left, cause_ns, sizeof(left));
	json_open_list(out, "causes");
	while (cause_total(left)) {
		enum cause cause = largest_cause(left);

		json_open_object(out, NULL);
		json_put_text(out, "cause", cause_names[cause]);
		json_put_u64(out, "time", left[cause]);
		json_put_rounded(out, "share", (double)left[cause] / (double)cause_total(cause_ns));
		json_close_object(out);
		left[cause] = 0;
	}
	json_close_list(out);
}

static void put_compared_rows(struct buffer *out, const char *name,
			      const struct breakdown *breakdown, const char *label)
{
	if (!open_list_if(out, name, breakdown->measured))
		return;
	for (size_t i = 0; i < breakdown->count; i++) {
		json_open_object(out, NULL);
		json_put_text(out, label, breakdown->rows[i].labels[0]);
		put_sides(out, breakdown->rows[i]);
		json_close_object(out);
	}
	json_close_list(out);
}

/* Zero for a row that is not there. */
static struct figures figures_of(const struct breakdown *breakdown, const char *first,
				 const char *second)
{
	const struct breakdown_row *row = breakdown_find(breakdown, first, second);

	return row ? row->now : (struct figures){ 0 };
}

static void put_disks(struct buffer *out, const struct finding *finding)
{
	if (!open_list_if(out, "disks", finding->disks.measured))
		return;
	for (size_t i = 0; i < finding->disks.count; i++) {
		const struct breakdown_row *row = &finding->disks.rows[i];
		const char *name = row->labels[0], *op = row->labels[1];

		json_open_object(out, NULL);
		json_put_text(out, "disk", name);
		json_put_text(out, "op", op);
		put_sides(out, *row);
		put_figures(out, "queue", figures_of(&finding->disk_queues, name, op));
		json_put_u64_if(out, "bytes", finding->disk_sizes.measured,
				figures_of(&finding->disk_sizes, name, op).sum);
		json_put_u64_if(out, "errors", finding->disk_errors.measured,
				figures_of(&finding->disk_errors, name, op).sum);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_waiters(struct buffer *out, const struct finding *finding)
{
	json_open_list(out, "waiters");
	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];

		json_open_object(out, NULL);
		json_put_text(out, "cgroup", waiter->cgroup);
		json_put_text(out, "app", waiter->app);
		json_put_u64(out, "waited", waiter->cause_ns[finding->cause]);
		put_figures(out, "calls",
			    figures_of(&finding->waiter_calls, waiter->cgroup, waiter->app));
		put_ranked_causes(out, waiter->cause_ns);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_load(struct buffer *out, const char *name, const struct finding *finding,
		     const struct neighbour *load)
{
	static const char *const units[] = {
		[LOAD_BYTES] = "bytes", [LOAD_CALLS] = "count", [LOAD_CPU] = "ns"
	};
	const struct filesystem *fs = report_filesystem(finding->report, load->fsid);

	if (!open_object_if(out, name, load->app))
		return;
	json_put_text(out, "cgroup", load->cgroup);
	json_put_text(out, "app", load->app);
	json_put_text(out, "resource",
		      load->load == LOAD_CPU        ? "cpu"
		      : load->fsid == finding->fsid ? "filesystem"
						    : "disk");
	json_put_text(out, "mount", fs ? fs->mount : NULL);
	json_put_u64(out, "amount", load->amount);
	json_put_text(out, "unit", units[load->load]);
	json_put_rounded(out, "share", load->share);
	json_close_object(out);
}

static void put_blame(struct buffer *out, const struct finding *finding)
{
	json_open_list(out, "neighbours");
	for (size_t i = 0; i < finding->neighbour_count; i++)
		put_load(out, NULL, finding, &finding->neighbours[i]);
	json_close_list(out);
	put_load(out, "own_load", finding, &finding->own_load);
	if (!open_object_if(out, "quota", finding->quota.cgroup))
		return;
	json_put_text(out, "cgroup", finding->quota.cgroup);
	json_put_u64(out, "throttled", finding->quota.throttled_ns);
	json_close_object(out);
}

static void put_slow(struct buffer *out, const struct slow_sample *sample,
		     const struct report *report)
{
	json_open_object(out, "slow");
	json_put_u64(out, "count", sample->count);
	json_put_u64(out, "time", sample->time_ns);
	put_ranked_causes(out, sample->cause_ns);
	json_put_call(out, "longest", slow_call_members, &report->view, sample->longest);
	json_close_object(out);
}

static void put_stuck(struct buffer *out, const char *name, const struct stuck_group *group,
		      const struct report *report)
{
	json_open_object(out, name);
	json_put_u64(out, "count", group->count);
	json_put_u64(out, "time", group->time_ns);
	json_open_list(out, "calls");
	for (size_t i = 0; i < MAX_NAMED && group->longest[i]; i++)
		json_put_call(out, NULL, stuck_call_members, &report->view, group->longest[i]);
	json_close_list(out);
	json_close_object(out);
}

static void put_episode(struct buffer *out, const struct finding *finding)
{
	static const char *const symptoms[SYMPTOM_COUNT] = {
		[SYMPTOM_THRESHOLD] = "threshold",
		[SYMPTOM_HELD] = "held",
		[SYMPTOM_BASELINE] = "baseline",
		[SYMPTOM_STUCK] = "stuck",
	};
	const struct episode *episode = &finding->episode;
	struct moment now = finding->report->view.now;

	json_put_text(out, "symptom", symptoms[episode->symptom]);
	json_put_time(out, "since", unix_time_of((uint64_t)episode->since_ns, now));
	json_put_rounded(out, "since_step", round((double)episode->resolution_ns / 1e9));
	json_put_bool(out, "may_be_older", finding_may_be_older(finding));
	json_put_moment(out, "milder_since", (uint64_t)episode->milder_since_ns, now);
	json_put_bool(out, "ongoing", episode->ongoing);
	json_put_period(out, span_period(finding->span), now);
	json_put_u64(out, "delay", (uint64_t)episode->lost_ns);
	json_put_u64_if(out, "usual_mean", episode->usual_ns > 0, (uint64_t)episode->usual_ns);
	json_put_u64(out, "other_episodes", episode->others);
}

static void put_finding(struct buffer *out, const struct finding *finding)
{
	json_open_object(out, NULL);
	json_put_filesystem(out, finding->report->view.recording, finding->fsid);
	json_put_text(out, "op", fs_op_names[finding->op]);
	json_put_text(out, "io", fs_io_names[finding->episode.io]);
	json_put_text(out, "cause", finding_cause_name(finding));
	json_put_rounded(out, "share", finding->cause_share);
	put_episode(out, finding);
	json_open_list(out, "lines");
	put_finding_sentences(out, finding);
	json_close_list(out);
	put_comparison(out, "calls", &finding->calls, true);
	put_compared_rows(out, "calls_by_io", &finding->calls_by_io, "io");
	put_ranked_causes(out, finding->cause_ns);
	put_waiters(out, finding);
	put_blame(out, finding);
	put_disks(out, finding);
	put_compared_rows(out, "journal", &finding->journal, "name");
	put_comparison(out, "run_queue", &finding->run_queue, finding->run_queue.measured);
	put_slow(out, &finding->sample, finding->report);
	put_stuck(out, "stuck", &finding->stuck, finding->report);
	json_close_object(out);
}

static void put_overview(struct buffer *out, const struct report *report)
{
	uint64_t cause_ns[CAUSE_COUNT];

	json_open_list(out, "operations");
	for (size_t i = 0; i < report->operations.count && i < MOST_OPERATIONS; i++) {
		const struct breakdown_row *row = &report->operations.rows[i];

		json_open_object(out, NULL);
		json_put_filesystem(out, report->view.recording, fsid_of_label(row->labels[0]));
		json_put_text(out, "op", row->labels[1]);
		put_figures(out, "calls", row->now);
		json_close_object(out);
	}
	json_close_list(out);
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
	return report->operations.measured ? "healthy" : "unknown";
}

void report_put(struct buffer *out, const struct report *report)
{
	json_open_object(out, NULL);
	json_put_period(out, span_period(report->window), report->view.now);
	json_put_rounded(out, "covered", report->operations.covered);
	json_put_u64(out, "lost", report->operations.lost);
	filter_put_picks(report->view.filter, report->view.now, out);
	json_put_text(out, "verdict", verdict_of(report));
	json_open_list(out, "summary");
	put_summary_sentences(out, report);
	json_close_list(out);
	json_open_list(out, "findings");
	for (size_t i = 0; i < report->finding_count; i++)
		put_finding(out, report->findings[i]);
	json_close_list(out);
	json_put_bool(out, "truncated", report->truncated);
	put_overview(out, report);
	put_gaps(out, report);
	json_close_object(out);
}
