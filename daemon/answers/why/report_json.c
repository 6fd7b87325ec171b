/* SPDX-License-Identifier: MIT */
/* The report as the method's result. */
#include <math.h>

#include "daemon/answers/why/wording.h"
#include "proto/json.h"

#define MOST_OPERATIONS 20

static void add_known(cJSON *object, const char *name, bool known, uint64_t value)
{
	cJSON_AddItemToObject(object, name, known ? json_u64(value) : cJSON_CreateNull());
}

static void add_rounded(cJSON *object, const char *name, double value)
{
	cJSON_AddNumberToObject(object, name, round(value * 1000) / 1000);
}

static void add_instant(cJSON *object, const char *name, int64_t ns, const struct report *report)
{
	json_add_time(object, name, unix_time_of((uint64_t)ns, report->now));
}

static cJSON *append_object(cJSON *array)
{
	cJSON *object = cJSON_CreateObject();

	cJSON_AddItemToArray(array, object);
	return object;
}

static void add_figures(cJSON *parent, const char *name, struct figures figures)
{
	if (!figures.known) {
		cJSON_AddNullToObject(parent, name);
		return;
	}
	cJSON *object = cJSON_AddObjectToObject(parent, name);

	json_add_u64(object, "count", figures.count);
	json_add_u64(object, "sum", figures.sum);
	add_known(object, "mean", figures.count, figures.mean);
	add_known(object, "p50", figures.count, figures.p50);
	add_known(object, "p99", figures.count, figures.p99);
	add_known(object, "max", figures.count, figures.max);
}

static void add_sides(cJSON *object, struct breakdown_row row)
{
	add_figures(object, "during", row.now);
	add_figures(object, "before", row.before.count ? row.before : (struct figures){ 0 });
}

/* An array, or NULL after adding null. */
static cJSON *add_array_if(cJSON *object, const char *name, bool measured)
{
	if (measured)
		return cJSON_AddArrayToObject(object, name);
	cJSON_AddNullToObject(object, name);
	return NULL;
}

/* The same for an object. */
static cJSON *add_object_if(cJSON *object, const char *name, bool present)
{
	if (present)
		return cJSON_AddObjectToObject(object, name);
	cJSON_AddNullToObject(object, name);
	return NULL;
}

static void add_ranked_causes(cJSON *object, const uint64_t cause_ns[CAUSE_COUNT])
{
	cJSON *causes = cJSON_AddArrayToObject(object, "causes");
	uint64_t left[CAUSE_COUNT];

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		left[cause] = cause_ns[cause];
	while (cause_total(left)) {
		enum cause cause = largest_cause(left);
		cJSON *entry = append_object(causes);

		json_add_text(entry, "cause", cause_names[cause]);
		json_add_u64(entry, "time", left[cause]);
		add_rounded(entry, "share", (double)left[cause] / (double)cause_total(cause_ns));
		left[cause] = 0;
	}
}

static void add_compared_rows(cJSON *object, const char *name, const struct breakdown *breakdown,
			      const char *label)
{
	cJSON *rows = add_array_if(object, name, breakdown->measured);

	for (size_t i = 0; i < breakdown->count; i++) {
		cJSON *row = append_object(rows);

		json_add_text(row, label, breakdown->rows[i].labels[0]);
		add_sides(row, breakdown->rows[i]);
	}
}

static void add_disks(cJSON *object, const struct finding *finding)
{
	cJSON *disks = add_array_if(object, "disks", finding->disks.measured);

	for (size_t i = 0; i < finding->disks.count; i++) {
		const struct breakdown_row *row = &finding->disks.rows[i];
		const char *name = row->labels[0], *op = row->labels[1];
		const struct breakdown_row *queue = breakdown_find(&finding->disk_queues, name, op);
		const struct breakdown_row *size = breakdown_find(&finding->disk_sizes, name, op);
		const struct breakdown_row *errors =
			breakdown_find(&finding->disk_errors, name, op);
		cJSON *disk = append_object(disks);

		json_add_text(disk, "disk", name);
		json_add_text(disk, "op", op);
		add_sides(disk, *row);
		add_figures(disk, "queue", queue ? queue->now : (struct figures){ 0 });
		add_known(disk, "bytes", finding->disk_sizes.measured, size ? size->now.sum : 0);
		add_known(disk, "errors", finding->disk_errors.measured,
			  errors ? errors->now.sum : 0);
	}
}

static void add_waiters(cJSON *object, const struct finding *finding)
{
	cJSON *waiters = cJSON_AddArrayToObject(object, "waiters");

	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];
		const struct breakdown_row *calls =
			breakdown_find(&finding->waiter_calls, waiter->cgroup, waiter->app);
		cJSON *entry = append_object(waiters);

		json_add_text(entry, "cgroup", waiter->cgroup);
		json_add_text(entry, "app", waiter->app);
		json_add_u64(entry, "waited", waiter->cause_ns[finding->cause]);
		add_figures(entry, "calls", calls ? calls->now : (struct figures){ 0 });
		add_ranked_causes(entry, waiter->cause_ns);
	}
}

static void add_load(cJSON *object, const struct finding *finding, const struct neighbour *load)
{
	static const char *const units[] = {
		[LOAD_BYTES] = "bytes", [LOAD_CALLS] = "count", [LOAD_CPU] = "ns"
	};
	const struct filesystem *fs = filesystem_by_fsid(load->fsid);

	json_add_text(object, "cgroup", load->cgroup);
	json_add_text(object, "app", load->app);
	json_add_text(object, "resource",
		      load->load == LOAD_CPU        ? "cpu"
		      : load->fsid == finding->fsid ? "filesystem"
						    : "disk");
	json_add_text(object, "mount", fs ? fs->mount : NULL);
	json_add_u64(object, "amount", load->amount);
	json_add_text(object, "unit", units[load->load]);
	add_rounded(object, "share", load->share);
}

static void add_blame(cJSON *object, const struct finding *finding)
{
	cJSON *neighbours = cJSON_AddArrayToObject(object, "neighbours");
	cJSON *own_load = add_object_if(object, "own_load", finding->own_load.app);
	cJSON *quota = add_object_if(object, "quota", finding->quota.cgroup);

	for (size_t i = 0; i < finding->neighbour_count; i++)
		add_load(append_object(neighbours), finding, &finding->neighbours[i]);
	if (own_load)
		add_load(own_load, finding, &finding->own_load);
	if (quota) {
		json_add_text(quota, "cgroup", finding->quota.cgroup);
		json_add_u64(quota, "throttled", finding->quota.throttled_ns);
	}
}

static void add_slow(cJSON *parent, const struct slow_sample *sample, const struct report *report)
{
	cJSON *object = cJSON_AddObjectToObject(parent, "slow");

	json_add_u64(object, "count", sample->count);
	json_add_u64(object, "time", sample->time_ns);
	add_ranked_causes(object, sample->cause_ns);
	cJSON_AddItemToObject(object, "longest",
			      sample->longest
				      ? slow_call_json(sample->longest, report->viewer, report->now)
				      : cJSON_CreateNull());
}

static void add_stuck(cJSON *parent, const char *name, const struct stuck_group *group,
		      const struct report *report)
{
	cJSON *object = cJSON_AddObjectToObject(parent, name);

	json_add_u64(object, "count", group->count);
	json_add_u64(object, "time", group->time_ns);
	cJSON *calls = cJSON_AddArrayToObject(object, "calls");

	for (size_t i = 0; i < MAX_NAMED && group->longest[i]; i++)
		cJSON_AddItemToArray(
			calls, stuck_call_json(group->longest[i], report->viewer, report->now));
}

static void add_episode(cJSON *object, const struct finding *finding)
{
	static const char *const symptoms[SYMPTOM_COUNT] = {
		[SYMPTOM_THRESHOLD] = "threshold",
		[SYMPTOM_HELD] = "held",
		[SYMPTOM_BASELINE] = "baseline",
		[SYMPTOM_STUCK] = "stuck",
	};
	const struct episode *episode = &finding->episode;

	json_add_text(object, "symptom", symptoms[episode->symptom]);
	add_instant(object, "since", episode->since_ns, finding->report);
	add_rounded(object, "since_step", round((double)episode->resolution_ns / 1e9));
	cJSON_AddBoolToObject(object, "may_be_older", finding_may_be_older(finding));
	json_add_time(object, "milder_since",
		      episode->milder_since_ns ? unix_time_of((uint64_t)episode->milder_since_ns,
							      finding->report->now)
					       : 0);
	cJSON_AddBoolToObject(object, "ongoing", episode->ongoing);
	add_instant(object, "start", finding->span.start_ns, finding->report);
	add_instant(object, "end", finding->span.end_ns, finding->report);
	json_add_u64(object, "delay", (uint64_t)episode->lost_ns);
	add_known(object, "usual_mean", episode->usual_ns > 0, (uint64_t)episode->usual_ns);
	json_add_u64(object, "other_episodes", episode->others);
}

static void add_finding(cJSON *object, const struct finding *finding)
{
	cJSON *run_queue;

	add_filesystem_labels(object, finding->fsid);
	json_add_text(object, "op", fs_op_names[finding->op]);
	json_add_text(object, "io", fs_io_names[finding->episode.io]);
	json_add_text(object, "cause", finding_cause_name(finding));
	add_rounded(object, "share", finding->cause_share);
	add_episode(object, finding);
	cJSON_AddItemToObject(object, "lines", finding_sentences(finding));
	add_sides(cJSON_AddObjectToObject(object, "calls"), breakdown_first(&finding->calls));
	add_compared_rows(object, "calls_by_io", &finding->calls_by_io, "io");
	add_ranked_causes(object, finding->cause_ns);
	add_waiters(object, finding);
	add_blame(object, finding);
	add_disks(object, finding);
	add_compared_rows(object, "journal", &finding->journal, "name");
	run_queue = add_object_if(object, "run_queue", finding->run_queue.measured);
	if (run_queue)
		add_sides(run_queue, breakdown_first(&finding->run_queue));
	add_slow(object, &finding->sample, finding->report);
	add_stuck(object, "stuck", &finding->stuck, finding->report);
}

static void add_overview(cJSON *result, const struct report *report)
{
	cJSON *operations = cJSON_AddArrayToObject(result, "operations");
	uint64_t cause_ns[CAUSE_COUNT];

	for (size_t i = 0; i < report->operations.count && i < MOST_OPERATIONS; i++) {
		const struct breakdown_row *row = &report->operations.rows[i];
		cJSON *entry = append_object(operations);

		add_filesystem_labels(entry, fsid_of_label(row->labels[0]));
		json_add_text(entry, "op", row->labels[1]);
		add_figures(entry, "calls", row->now);
	}
	add_figures(result, "calls", report->calls);
	cause_times_of(&report->causes, cause_ns);
	add_ranked_causes(result, cause_ns);
	add_slow(result, &report->slow, report);
	add_stuck(result, "stuck_elsewhere", &report->unplaced, report);
}

static const char *verdict_of(const struct report *report)
{
	if (report->finding_count)
		return "slow";
	return report->operations.measured ? "healthy" : "unknown";
}

cJSON *report_json(const struct report *report)
{
	cJSON *result = cJSON_CreateObject();

	add_instant(result, "start", report->window.start_ns, report);
	add_instant(result, "end", report->window.end_ns, report);
	add_rounded(result, "covered", report->operations.covered);
	json_add_u64(result, "lost", report->operations.lost);
	json_add_text(result, "verdict", verdict_of(report));
	cJSON_AddItemToObject(result, "summary", summary_sentences(report));
	cJSON *findings = cJSON_AddArrayToObject(result, "findings");

	for (size_t i = 0; i < report->finding_count; i++)
		add_finding(append_object(findings), report->findings[i]);
	cJSON_AddBoolToObject(result, "truncated", report->truncated);
	add_overview(result, report);
	cJSON *unmeasured = cJSON_AddArrayToObject(result, "unmeasured");

	for (size_t i = 0; i < report->gap_count; i++) {
		cJSON *gap = append_object(unmeasured);

		json_add_text(gap, "what", report->gaps[i].what);
		cJSON_AddBoolToObject(gap, "partial", report->gaps[i].partial);
		json_add_text(gap, "reason", report->gaps[i].reason);
	}
	return result;
}
