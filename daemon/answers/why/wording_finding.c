/* SPDX-License-Identifier: MIT */
/* The evidence for one finding, a sentence for each part of it. */
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/principals.h"
#include "proto/label.h"

#define LEAST_SHARE_SAID 0.005
#define RUN_QUEUE_SHARE_SAID 0.1
#define MOST_DISKS_SAID 4

static void say_call(struct prose *prose, const struct report *report,
		     const struct call_identity *call)
{
	if (call->app && *call->app)
		say(prose, ", by %s", call->app);
	if (!view_sees(&report->view, call))
		return;
	say(prose, " (pid %u)", call->pid);
	if (call->path)
		say(prose, ", on %s", call->path);
}

static void say_stuck(struct prose *prose, const struct finding *finding)
{
	const struct stuck_group *stuck = &finding->stuck;

	if (!stuck->count)
		return;
	say(prose, "Stuck: ");
	say_count(prose, stuck->count,
		  finding->activity.source == SOURCE_ASYNC ? "request"
		  : finding->activity.op == OP_COUNT       ? "task"
							   : "call");
	say(prose, ", the longest for %s", duration_text(stuck->longest[0]->duration_ns).text);
	say_call(prose, finding->report, &stuck->longest[0]->call);
	end_sentence(prose);
}

static void say_calls(struct prose *prose, const struct finding *finding)
{
	const char *io = fs_io_names[finding->episode.io];
	struct breakdown_row row = finding_calls(finding);
	enum source_id source = finding->activity.source;
	bool has_kind = *io && breakdown_find(finding->calls_by_io, io, NULL);

	if (!row.now.count || source_is_by_disk(source) ||
	    (finding->episode.only_refaults && finding_is_no_slower(finding)))
		return;
	say(prose, "%s: %s%s%s",
	    source_is_of_waits(source) ? "Sleeps"
	    : source == SOURCE_ASYNC   ? "Requests"
				       : "Calls",
	    count_text(row.now.count).text, has_kind ? " " : "", has_kind ? io : "");
	say(prose, "%s in %s, ", finding->stuck.count ? " that ended" : "",
	    length_text(finding->span.end_ns - finding->span.start_ns).text);
	/* It is a stall among many that were well, of which the means say nothing. */
	if (row.before.count && row.now.mean <= row.before.mean) {
		say(prose, "the longest %s", duration_text(row.now.max).text);
		end_sentence(prose);
		return;
	}
	say_latency(prose, &row);
	if (!row.before.count && finding->episode.usual_ns > 0)
		say(prose, " (usual mean: %s)", format_duration(finding->episode.usual_ns).text);
	else if (!row.before.count)
		say(prose, " (no earlier ones to compare with)");
	end_sentence(prose);
}

static void say_lesser_troubles(struct prose *prose, const struct episode *episode)
{
	if (episode->milder_since_ns) {
		say(prose, "Earlier: it was slow to a lesser degree for %s before that",
		    length_text(episode->since_ns - episode->milder_since_ns).text);
		end_sentence(prose);
	}
	if (episode->others) {
		say(prose, "Besides: the window has ");
		say_count(prose, episode->others, "lesser episode");
		end_sentence(prose);
	}
}

static void say_shares(struct prose *prose, const uint64_t cause_ns[CAUSE_COUNT])
{
	double total = (double)cause_total(cause_ns);
	uint64_t left[CAUSE_COUNT];

	memcpy(left, cause_ns, sizeof(left));
	for (size_t said = 0; said < CAUSE_COUNT; said++) {
		enum cause cause = largest_cause(left);

		if ((double)left[cause] < LEAST_SHARE_SAID * total)
			break;
		say(prose, "%s%s %s", said ? ", " : "", cause_names[cause],
		    percent_text((double)left[cause] / total).text);
		left[cause] = 0;
	}
}

static void say_causes(struct prose *prose, const struct finding *finding)
{
	if (!cause_total(finding->cause_ns) || finding->share_base == SHARE_OF_STUCK)
		return;
	say(prose, "Time: ");
	if (finding->share_base != SHARE_OF_TIME) {
		say(prose, "%s of %s: ", duration_text(cause_total(finding->split_ns)).text,
		    share_base_phrase(finding->share_base));
		say_shares(prose, finding->split_ns);
		say(prose, "; in all, ");
	}
	say(prose, "%s in %s calls%s: ", duration_text(cause_total(finding->cause_ns)).text,
	    finding->activity.act, finding->stuck.count ? " that returned" : "");
	say_shares(prose, finding->cause_ns);
	end_sentence(prose);
}

static void say_waiters(struct prose *prose, const struct finding *finding)
{
	if (!finding->waiter_count || finding->episode.symptom == SYMPTOM_ERRORS)
		return;
	say(prose,
	    source_is_by_disk(finding->activity.source) ? "Whose requests: " : "Who waited: ");
	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];

		say(prose, "%s", i ? "; " : "");
		say_who(prose, waiter->who);
		say(prose, ", ");
		if (waiter->count)
			say_count(prose, waiter->count, "request");
		else
			say(prose, "%s", duration_text(waiter->waited_ns).text);
		if (!waiter->count && strcmp(waiter->activity->act, finding->activity.act) != 0)
			say(prose, " in %s", waiter->activity->act);
	}
	end_sentence(prose);
}

static void say_also(struct prose *prose, const struct finding *finding)
{
	const struct finding *parts[MAX_ALSO];
	size_t count = finding_other_activities(finding, parts), said = 0;

	for (size_t i = 0; i < count; i++) {
		/* The disks have their own lines. */
		if (source_is_by_disk(parts[i]->activity.source))
			continue;
		say(prose, said++ ? "; " : "Also hit: ");
		say_activity(prose, finding->report, &parts[i]->activity);
	}
	if (said)
		end_sentence(prose);
}

static void say_amount(struct prose *prose, const struct finding *finding, const struct load *load)
{
	const char *noun = load->origin ? "request" : "call";

	if (load->unit == UNIT_BYTES) {
		say(prose, " moved %s", format_size((double)load->amount).text);
	} else {
		say(prose, " made ");
		say_count(prose, load->amount,
			  same_text(load->op, "discard") ? "discard request" : noun);
	}
	if (load->who.app && same_text(load->origin, "writeback"))
		say(prose, " by write-back");
	if (load->fsid) {
		say(prose, " on ");
		say_filesystem(prose, finding->report, load->fsid);
		if (load->resource != RESOURCE_FILESYSTEM)
			say(prose, ", which shares a disk");
	}
	say(prose, ", %s of the %s", percent_text(load->share).text,
	    load->unit == UNIT_BYTES ? "data"
	    : load->origin           ? "disk's requests"
				     : "calls that reach the storage");
}

static void say_load(struct prose *prose, const struct finding *finding, const char *heading,
		     const struct load *load)
{
	say(prose, "%s: ", heading);
	if (load->who.app)
		say_who(prose, load->who);
	else
		say(prose, "the %s", origin_phrase(load->origin ? load->origin : ""));
	if (load->resource == RESOURCE_CPU)
		say(prose, " used %s of CPU time, %s of all that was used",
		    duration_text(load->amount).text, percent_text(load->share).text);
	else if (load->resource == RESOURCE_LOCK)
		say(prose, " had the lock for %s of the waits whose holder is known",
		    percent_text(load->share).text);
	else
		say_amount(prose, finding, load);
	end_sentence(prose);
}

static void say_loads(struct prose *prose, const struct finding *finding, const char *heading,
		      const struct load_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		say_load(prose, finding, heading, &list->loads[i]);
}

static void say_blame(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	if (verdict->quota.cgroup) {
		say(prose, "Quota: %s was throttled for %s in %s by its own CPU quota%s",
		    verdict->quota.cgroup, duration_text(verdict->quota.throttled_ns).text,
		    length_text((int64_t)(verdict->quota.seconds * SECOND)).text,
		    verdict->chain[0] == &quota_cause ? ", so no neighbour is to blame" : "");
		end_sentence(prose);
	}
	say_loads(prose, finding, "Holder", &verdict->holders);
	say_loads(prose, finding, "Neighbour", &verdict->neighbours);
	say_loads(prose, finding, "Without an owner", &verdict->unowned);
	if (verdict->own_load.who.app)
		say_load(prose, finding, "Own load", &verdict->own_load);
	if (verdict->thrashing) {
		say(prose,
		    "Thrashing: %s is at its memory limit, and reads again what it had to drop",
		    verdict->thrashing);
		end_sentence(prose);
	}
}

static void say_settings(struct prose *prose, const struct verdict *verdict)
{
	for (size_t i = 0; i < verdict->setting_count; i++) {
		say(prose, i ? "; " : "Settings: ");
		say_setting(prose, verdict->settings[i]);
	}
	if (verdict->setting_count)
		end_sentence(prose);
}

static void say_disk(struct prose *prose, const struct finding *finding, const struct disk_use *use)
{
	const char *name = use->disk.name;
	/* Without one that was waited for, its operation that took the most time comes first. */
	const struct breakdown_row *row =
		breakdown_find(finding->disk_times, name,
			       same_text(name, finding->disk.name) ? finding->disk.op : NULL);

	say(prose, "Disk %s", name);
	if (use->via_count)
		say(prose, " (beneath %s)", use->via[0]);
	if (!row || !row->now.count) {
		say(prose, ": 0 requests completed");
		end_sentence(prose);
		return;
	}
	const struct breakdown_row *queue =
		breakdown_find(finding->disk_queues, name, row->labels[1]);
	const struct breakdown_row *size =
		breakdown_find(finding->disk_sizes, name, row->labels[1]);
	const struct breakdown_row *errors = breakdown_find(finding->disk_errors, name, NULL);

	say(prose, ": %s, ", row->labels[1]);
	say_count(prose, row->now.count, "request");
	if (size && size->now.sum)
		say(prose, " of %s in all", format_size((double)size->now.sum).text);
	say(prose, ", ");
	say_latency(prose, row);
	if (queue && queue->now.count && queue->now.mean >= row->now.mean / 10)
		say(prose, ", after a mean of %s in its queue",
		    duration_text(queue->now.mean).text);
	if (errors && errors->now.sum) {
		say(prose, "; %s failed in ", errors->labels[1]);
		say_count(prose, errors->now.sum, "request");
	}
	end_sentence(prose);
}

/* The one that the verdict is about comes first. */
static void say_disks(struct prose *prose, const struct finding *finding)
{
	size_t said = 0;

	for (int is_main = 1; is_main >= 0 && finding->disk_times->measured; is_main--)
		BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
			if (same_text(use->disk.name, finding->disk.name) == is_main &&
			    !use->disk.untraced && said++ < MOST_DISKS_SAID)
				say_disk(prose, finding, use);
}

static void say_run_queue(struct prose *prose, const struct finding *finding)
{
	struct breakdown_row row = breakdown_first(finding->run_queue);

	if (!row.now.count)
		return;
	say(prose, "Run queue%s: ", finding->waiter_count ? ", for the waiters' cgroups" : "");
	say_count(prose, row.now.count, "wait");
	say(prose, ", ");
	say_latency(prose, &row);
	end_sentence(prose);
}

static void say_longest(struct prose *prose, const struct finding *finding)
{
	const struct call_record *longest = finding->sample.longest;

	if (!longest)
		return;
	say(prose, "Longest call: %s", duration_text(longest->duration_ns).text);
	say_call(prose, finding->report, &longest->call);
	end_sentence(prose);
}

void put_advice(struct buffer *out, const char *name, const struct finding *finding)
{
	struct prose prose = { finding_recording(finding), .out = out, .name = name };

	say(&prose, "Next: ");
	finding_root(finding)->advise(&prose, finding);
	end_sentence(&prose);
}

void put_finding_sentences(struct buffer *out, const struct finding *finding)
{
	struct prose prose = { finding_recording(finding), .out = out };
	const struct verdict *verdict = &finding->verdict;
	bool of_cpus = finding->cause == CAUSE_RUNQ || chain_has(finding, &cpu_cause);

	say_stuck(&prose, finding);
	say_calls(&prose, finding);
	say_lesser_troubles(&prose, &finding->episode);
	say_causes(&prose, finding);
	say_waiters(&prose, finding);
	say_also(&prose, finding);
	say_blame(&prose, finding);
	say_principals(&prose, finding);
	for (size_t i = 0; i < verdict->links; i++)
		if (verdict->chain[i]->explain)
			verdict->chain[i]->explain(&prose, finding);
	if (!of_cpus && (!chain_has(finding, &errors_cause) || breakdown_sum(finding->disk_errors)))
		say_disks(&prose, finding);
	if (of_cpus || (double)finding->cause_ns[CAUSE_RUNQ] >
			       RUN_QUEUE_SHARE_SAID * (double)cause_total(finding->cause_ns))
		say_run_queue(&prose, finding);
	say_longest(&prose, finding);
	if (!verdict->limit.file && !verdict->unowned.count && !verdict->thrashing &&
	    !verdict->is_suspended && finding_root(finding) != &dirty_cause)
		say_settings(&prose, verdict);
	put_advice(out, NULL, finding);
}
