/* SPDX-License-Identifier: MIT */
/* The evidence for one finding, a sentence for each part of it. */
#include <string.h>

#include "daemon/answers/why/wording.h"

#define LEAST_SHARE_SAID 0.005
#define RUN_QUEUE_SHARE_SAID 0.1
#define MOST_DISKS_SAID 4

static struct unit_text duration_text(uint64_t ns)
{
	return format_duration((double)ns);
}

static void say_latency(struct prose *prose, const struct breakdown_row *row)
{
	say(prose, "mean %s, p99 %s", duration_text(row->now.mean).text,
	    duration_text(row->now.p99).text);
	if (row->before.count)
		say(prose, " (before: %s, %s)", duration_text(row->before.mean).text,
		    duration_text(row->before.p99).text);
}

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
	say_count(prose, stuck->count, finding->op == OP_COUNT ? "task" : "call");
	say(prose, ", the longest for %s", duration_text(stuck->longest[0]->duration_ns).text);
	say_call(prose, finding->report, &stuck->longest[0]->call);
	end_sentence(prose);
}

static void say_calls(struct prose *prose, const struct finding *finding)
{
	const char *io = fs_io_names[finding->episode.io];
	const struct breakdown_row *kind = breakdown_find(&finding->calls_by_io, io, NULL);
	struct breakdown_row row = kind ? *kind : breakdown_first(&finding->calls);

	if (!row.now.count)
		return;
	say(prose, "Calls: %s%s%s", count_text(row.now.count).text, kind && *io ? " " : "",
	    kind ? io : "");
	say(prose, " in %s, ", length_text(finding->span.end_ns - finding->span.start_ns).text);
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
		say(prose, "Also: the window has ");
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
	if (!cause_total(finding->cause_ns))
		return;
	say(prose, "Time: %s in %s calls%s: ", duration_text(cause_total(finding->cause_ns)).text,
	    fs_op_names[finding->op], finding->stuck.count ? " that returned" : "");
	say_shares(prose, finding->cause_ns);
	if (finding->cause_is_of_sample) {
		say(prose, "; %s in the slow log's ", duration_text(finding->sample.time_ns).text);
		say_count(prose, finding->sample.count, "call");
		say(prose, ": ");
		say_shares(prose, finding->sample.cause_ns);
	}
	end_sentence(prose);
}

static void say_waiters(struct prose *prose, const struct finding *finding)
{
	if (!finding->waiter_count)
		return;
	say(prose, "Who waited: ");
	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];

		say(prose, "%s", i ? "; " : "");
		say_who(prose, waiter->cgroup, waiter->app);
		say(prose, ", %s", duration_text(waiter->cause_ns[finding->cause]).text);
	}
	end_sentence(prose);
}

static void say_load(struct prose *prose, const struct finding *finding,
		     const struct neighbour *load)
{
	say_who(prose, load->cgroup, load->app);
	if (load->load == LOAD_CPU) {
		say(prose, " used %s of CPU time, %s of all that was used",
		    duration_text(load->amount).text, percent_text(load->share).text);
		return;
	}
	if (load->load == LOAD_BYTES) {
		say(prose, " moved %s", format_size((double)load->amount).text);
	} else {
		say(prose, " made ");
		say_count(prose, load->amount, "call");
	}
	say(prose, " on %s%s, %s of the %s", mount_text(finding->report, load->fsid),
	    load->fsid == finding->fsid ? "" : ", which shares a disk",
	    percent_text(load->share).text,
	    load->load == LOAD_BYTES ? "data" : "calls that reach the storage");
}

static void say_blame(struct prose *prose, const struct finding *finding)
{
	bool at_quota = finding->cause == CAUSE_RUNQ && finding->quota.reached;

	if (finding->quota.cgroup) {
		say(prose, "Quota: %s was throttled for %s in %s by its own CPU quota%s",
		    finding->quota.cgroup, duration_text(finding->quota.throttled_ns).text,
		    length_text((int64_t)(finding->throttled.covered * 1e9)).text,
		    at_quota ? ", so no neighbour is to blame" : "");
		end_sentence(prose);
	}
	for (size_t i = 0; i < finding->neighbour_count; i++) {
		say(prose, "Neighbour: ");
		say_load(prose, finding, &finding->neighbours[i]);
		end_sentence(prose);
	}
	if (finding->own_load.app) {
		say(prose, "Own load: ");
		say_load(prose, finding, &finding->own_load);
		end_sentence(prose);
	}
}

static void say_disk(struct prose *prose, const struct finding *finding, const struct disk_use *use)
{
	const char *name = use->disk.name;
	/* Its operation that took the most time comes first. */
	const struct breakdown_row *row = breakdown_find(&finding->disks, name, NULL);

	say(prose, "Disk %s", name);
	if (use->via_count)
		say(prose, " (beneath %s)", use->via[0]);
	if (!row || !row->now.count) {
		say(prose, ": 0 requests completed");
		end_sentence(prose);
		return;
	}
	const struct breakdown_row *queue =
		breakdown_find(&finding->disk_queues, name, row->labels[1]);
	const struct breakdown_row *size =
		breakdown_find(&finding->disk_sizes, name, row->labels[1]);
	const struct breakdown_row *errors = breakdown_find(&finding->disk_errors, name, NULL);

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

static bool is_said_before(const struct finding *finding, size_t row)
{
	return breakdown_find(&finding->disks, finding->disks.rows[row].labels[0], NULL) !=
	       &finding->disks.rows[row];
}

/* The busiest first, and then those that completed nothing. */
static void say_disks(struct prose *prose, const struct finding *finding)
{
	const struct filesystem *fs = report_filesystem(finding->report, finding->fsid);
	size_t said = 0;

	if (!fs || !finding->disks.measured)
		return;
	for (size_t row = 0; row < finding->disks.count; row++)
		for (size_t i = 0; i < fs->disk_count && !is_said_before(finding, row); i++)
			if (!strcmp(fs->disks[i].disk.name, finding->disks.rows[row].labels[0]) &&
			    said++ < MOST_DISKS_SAID)
				say_disk(prose, finding, &fs->disks[i]);
	for (size_t i = 0; i < fs->disk_count; i++)
		if (!fs->disks[i].disk.untraced &&
		    !breakdown_find(&finding->disks, fs->disks[i].disk.name, NULL) &&
		    said++ < MOST_DISKS_SAID)
			say_disk(prose, finding, &fs->disks[i]);
}

/* The phase or kind of wait that took the most time. */
static void say_journal(struct prose *prose, const struct finding *finding)
{
	for (size_t i = 0; i < finding->journal.count; i++) {
		const struct breakdown_row *row = &finding->journal.rows[i];

		/* Nobody waits while a transaction is open, and a commit includes its logging. */
		if (!row->now.sum || !strcmp(row->labels[0], "running") ||
		    !strcmp(row->labels[0], "logging"))
			continue;
		say(prose, "Journal: %s, ", row->labels[0]);
		say_count(prose, row->now.count, "time");
		say(prose, ", ");
		say_latency(prose, row);
		end_sentence(prose);
		return;
	}
}

static void say_run_queue(struct prose *prose, const struct finding *finding)
{
	struct breakdown_row row = breakdown_first(&finding->run_queue);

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

void put_finding_sentences(struct buffer *out, const struct finding *finding)
{
	struct prose prose = { .out = out };
	bool of_cpus = finding->cause == CAUSE_RUNQ || finding->cause == CAUSE_CPU;

	say_stuck(&prose, finding);
	say_calls(&prose, finding);
	say_lesser_troubles(&prose, &finding->episode);
	say_causes(&prose, finding);
	say_waiters(&prose, finding);
	say_blame(&prose, finding);
	if (!of_cpus)
		say_disks(&prose, finding);
	if (finding->cause == CAUSE_JOURNAL)
		say_journal(&prose, finding);
	if (of_cpus || (double)finding->cause_ns[CAUSE_RUNQ] >
			       RUN_QUEUE_SHARE_SAID * (double)cause_total(finding->cause_ns))
		say_run_queue(&prose, finding);
	say_longest(&prose, finding);
}
