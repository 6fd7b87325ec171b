// SPDX-License-Identifier: MIT
#include "daemon/answers/why/finding_json.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/principals.h"
#include "daemon/recording/store/hash.h"

/* The longest step of a day's history: what began in one stays in it as history coarsens. */
#define ID_CELL_NS SECONDS(120)
#define MOST_ERRORS 16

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

void put_figures(struct buffer *out, const char *name, struct figures figures)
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

void put_ranked_causes(struct buffer *out, const uint64_t cause_ns[CAUSE_COUNT])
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

static void put_disks(struct buffer *out, const struct finding *finding)
{
	if (!open_list_if(out, "disks", finding->disk_times->measured))
		return;
	for (size_t i = 0; i < finding->disk_times->count; i++) {
		const struct breakdown_row *row = &finding->disk_times->rows[i];
		const char *name = row->labels[0], *op = row->labels[1];

		json_open_object(out, NULL);
		json_put_text(out, "disk", name);
		json_put_text(out, "op", op);
		put_sides(out, *row);
		put_figures(out, "queue", breakdown_figures(finding->disk_queues, name, op));
		json_put_u64_if(out, "bytes", finding->disk_sizes->measured,
				breakdown_figures(finding->disk_sizes, name, op).sum);
		json_put_u64_if(out, "errors", finding->disk_errors->measured,
				breakdown_figures(finding->disk_errors, name, op).sum);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_pod(struct buffer *out, const struct finding *finding, const char *cgroup)
{
	const struct pod *pod = pod_of_cgroup(&finding_recording(finding)->pods, cgroup);

	json_put_text(out, "namespace", pod ? pod->namespace : NULL);
	json_put_text(out, "pod_name", pod ? pod->name : NULL);
}

static void put_waiters(struct buffer *out, const struct finding *finding)
{
	json_open_list(out, "waiters");
	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];

		json_open_object(out, NULL);
		json_put_text(out, "cgroup", waiter->who.cgroup);
		json_put_text(out, "app", waiter->who.app);
		put_pod(out, finding, waiter->who.cgroup);
		put_waiters_principal(out, finding, waiter);
		json_put_text(out, "op", fs_op_names[waiter->activity->op]);
		json_put_u64(out, "waited", waiter->waited_ns);
		json_put_u64_if(out, "count", waiter->count, waiter->count);
		put_figures(out, "calls", waiter->calls);
		put_ranked_causes(out, waiter->cause_ns);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_load(struct buffer *out, const char *name, const struct finding *finding,
		     const struct load *load)
{
	static const char *const resources[] = {
		[RESOURCE_FILESYSTEM] = "filesystem",
		[RESOURCE_DISK] = "disk",
		[RESOURCE_CPU] = "cpu",
		[RESOURCE_LOCK] = "lock",
	};
	const struct filesystem *fs = report_filesystem(finding->report, load->fsid);

	if (!open_object_if(out, name, load->amount))
		return;
	json_put_text(out, "cgroup", load->who.app ? load->who.cgroup : LABEL_UNKNOWN);
	json_put_text(out, "app", load->who.app ? load->who.app : LABEL_UNKNOWN);
	put_pod(out, finding, load->who.app ? load->who.cgroup : NULL);
	put_loads_principal(out, finding, load);
	json_put_text(out, "origin", load->origin);
	json_put_text(out, "resource", resources[load->resource]);
	json_put_text(out, "mount", fs ? fs->mount : NULL);
	json_put_u64(out, "amount", load->amount);
	json_put_text(out, "unit", metric_unit_name(load->unit));
	json_put_rounded(out, "share", load->share);
	json_close_object(out);
}

static void put_loads(struct buffer *out, const char *name, const struct finding *finding,
		      const struct load_list *list)
{
	json_open_list(out, name);
	for (size_t i = 0; i < list->count; i++)
		put_load(out, NULL, finding, &list->loads[i]);
	json_close_list(out);
}

static void put_setting(struct buffer *out, const char *name, struct setting setting)
{
	if (!open_object_if(out, name, setting.file))
		return;
	json_put_text(out, "cgroup", *setting.cgroup ? setting.cgroup : NULL);
	json_put_text(out, "file", setting.file);
	json_put_text(out, "value", setting.value);
	json_close_object(out);
}

static void put_verdict(struct buffer *out, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	json_open_list(out, "chain");
	for (size_t i = 0; i < verdict->links; i++)
		json_put_text(out, NULL, verdict->chain[i]->name);
	json_close_list(out);
	json_put_text(out, "root_cause", finding_root(finding)->name);
	json_put_text(out, "slow_device", verdict->slow_device);
	put_loads(out, "neighbours", finding, &verdict->neighbours);
	put_loads(out, "holders", finding, &verdict->holders);
	put_loads(out, "unowned", finding, &verdict->unowned);
	put_load(out, "own_load", finding, &verdict->own_load);
	put_setting(out, "limit", verdict->limit);
	json_open_list(out, "settings");
	for (size_t i = 0; i < verdict->setting_count; i++)
		put_setting(out, NULL, verdict->settings[i]);
	json_close_list(out);
	put_advice(out, "advice", finding);
	if (!open_object_if(out, "quota", verdict->quota.cgroup))
		return;
	json_put_text(out, "cgroup", verdict->quota.cgroup);
	json_put_u64(out, "throttled", verdict->quota.throttled_ns);
	json_close_object(out);
}

static void put_error_rows(struct buffer *out, const struct breakdown *errors)
{
	for (size_t i = 0; i < errors->count && i < MOST_ERRORS && errors->rows[i].now.sum; i++) {
		const struct breakdown_row *row = &errors->rows[i];

		json_open_object(out, NULL);
		json_put_text(out, "error", row->labels[0]);
		json_put_text(out, "op", row->labels[1]);
		json_put_text(out, "cgroup", row->labels[2]);
		json_put_text(out, "app", row->labels[3]);
		json_put_u64(out, "count", row->now.sum);
		json_put_text(out, "metric", errors->metric->name);
		json_close_object(out);
	}
}

static void put_errors(struct buffer *out, const struct finding *finding)
{
	json_open_list(out, "errors");
	put_error_rows(out, finding->errors);
	BUFFER_FOR_EACH (struct finding *const, part, &finding->also)
		put_error_rows(out, (*part)->errors);
	json_close_list(out);
}

static void put_activity(struct buffer *out, const struct finding *finding)
{
	const struct activity *activity = &finding->activity;
	bool has_call = source_is_of_waits(activity->source) && *activity->act;

	json_put_text(out, "source", finding_source(finding)->name);
	json_put_filesystem(out, finding_recording(finding), activity->fsid);
	json_put_text(out, "persistentvolume",
		      filesystem_volume(report_filesystem(finding->report, activity->fsid)));
	json_put_text(out, "disk", *activity->disk ? activity->disk : NULL);
	json_put_text(out, "op", fs_op_names[activity->op]);
	json_put_text(out, "call", has_call ? activity->act : NULL);
}

static void put_also(struct buffer *out, const struct finding *finding)
{
	const struct finding *parts[MAX_ALSO];
	size_t count = finding_other_activities(finding, parts);

	json_open_list(out, "also");
	for (size_t i = 0; i < count; i++) {
		json_open_object(out, NULL);
		put_activity(out, parts[i]);
		json_put_text(out, "cause", parts[i]->verdict.chain[0]->name);
		json_put_u64(out, "delay", (uint64_t)parts[i]->episode.lost_ns);
		json_close_object(out);
	}
	json_close_list(out);
}

static uint64_t hash_text(uint64_t state, const char *text)
{
	while (*text)
		state = hash_mix(state, (unsigned char)*text++);
	return hash_mix(state, 0);
}

/* Of where and when it began, and not of its cause or its figures, which change as it lasts. */
static uint64_t identity_of(const struct finding *finding)
{
	const struct recording *recording = finding_recording(finding);
	const struct activity *activity = &finding->activity;
	int64_t since_ns = finding->episode.since_ns - (int64_t)recording->origin.start_ns;
	uint64_t state =
		hash_mix(activity->fsid, (uint64_t)((since_ns + SECONDS(1) / 2) / ID_CELL_NS));

	state = hash_text(state, recording->origin.instance);
	state = hash_text(state, finding_source(finding)->name);
	return hash_text(hash_text(state, activity->disk), activity->act);
}

static void put_id(struct buffer *out, const struct report *report, size_t index)
{
	const struct finding *finding = report->findings[index];
	uint64_t identity = identity_of(finding), earlier = 0;
	char id[sizeof("0123456789ab")];

	for (size_t i = 0; i < report->finding_count; i++) {
		int64_t later_ns =
			finding->episode.since_ns - report->findings[i]->episode.since_ns;

		earlier += identity_of(report->findings[i]) == identity &&
			   (later_ns > 0 || (!later_ns && i < index));
	}
	snprintf(id, sizeof(id), "%012" PRIx64, hash_mix(identity, earlier) >> 16);
	json_put_text(out, "id", id);
}

void put_slow(struct buffer *out, const struct slow_sample *sample, const struct report *report)
{
	json_open_object(out, "slow");
	json_put_u64(out, "count", sample->count);
	json_put_u64(out, "time", sample->time_ns);
	put_ranked_causes(out, sample->cause_ns);
	json_put_call(out, "longest", slow_call_members, &report->view, sample->longest);
	json_close_object(out);
}

void put_stuck(struct buffer *out, const char *name, const struct stuck_group *group,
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
		[SYMPTOM_THRESHOLD] = "threshold", [SYMPTOM_HELD] = "held",
		[SYMPTOM_BASELINE] = "baseline",   [SYMPTOM_STUCK] = "stuck",
		[SYMPTOM_ERRORS] = "errors",
	};
	const struct episode *episode = &finding->episode;
	struct moment now = finding->report->view.now;

	json_put_text(out, "symptom", symptoms[episode->symptom]);
	json_put_time(out, "since", unix_time_of((uint64_t)episode->since_ns, now));
	json_put_rounded(out, "since_step", round((double)episode->since_step_ns / SECOND));
	json_put_rounded(out, "until_step", round((double)episode->until_step_ns / SECOND));
	json_put_bool(out, "has_better_past", episode->has_better_past);
	json_put_bool(out, "may_be_older", finding_may_be_older(finding));
	json_put_moment(out, "milder_since", (uint64_t)episode->milder_since_ns, now);
	json_put_bool(out, "ongoing", episode->ongoing);
	json_put_period(out, span_period(finding->span), now);
	json_put_u64(out, "delay", (uint64_t)episode->lost_ns);
	json_put_u64_if(out, "usual_mean", episode->usual_ns > 0, (uint64_t)episode->usual_ns);
	json_put_u64(out, "other_episodes", episode->others);
}

void put_finding(struct buffer *out, const struct report *report, size_t index)
{
	static const char *const bases[SHARE_INFERRED + 1] = {
		[SHARE_OF_TIME] = "time",
		[SHARE_OF_ADDED_TIME] = "added_time",
		[SHARE_OF_SLOW_CALLS] = "slow_calls",
		[SHARE_OF_WAITING] = "waiting",
		[SHARE_OF_STUCK] = "stuck",
		[SHARE_INFERRED] = "inferred",
	};
	const struct finding *finding = report->findings[index];

	json_open_object(out, NULL);
	put_id(out, report, index);
	put_activity(out, finding);
	json_put_text(out, "io", fs_io_names[finding->episode.io]);
	json_put_text(out, "cause", finding->verdict.chain[0]->name);
	json_put_rounded(out, "share", finding->share);
	json_put_text(out, "share_of", bases[finding->share_base]);
	put_episode(out, finding);
	json_open_list(out, "lines");
	put_finding_sentences(out, finding);
	json_close_list(out);
	put_comparison(out, "calls", finding->calls, true);
	put_compared_rows(out, "calls_by_io", finding->calls_by_io, "io");
	put_ranked_causes(out, finding->cause_ns);
	put_waiters(out, finding);
	put_verdict(out, finding);
	put_errors(out, finding);
	put_also(out, finding);
	put_disks(out, finding);
	put_compared_rows(out, "journal", finding->journal, "name");
	put_comparison(out, "run_queue", finding->run_queue, finding->run_queue->measured);
	put_slow(out, &finding->sample, report);
	put_stuck(out, "stuck", &finding->stuck, report);
	json_close_object(out);
}
