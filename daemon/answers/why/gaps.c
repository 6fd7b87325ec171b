/* SPDX-License-Identifier: MIT */
/* What could not be seen, of the things that the answer rests on. */
#include <stdlib.h>
#include <string.h>

#include "daemon/collectors/collectors.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define LATE_HOOKS_NS (5 * NS_PER_SECOND)
#define FOLDED "cgroups and apps were folded into (other) to stay within a limit"

/* Takes over `what`. */
static void add_gap(struct report *report, char *what, const char *reason, bool partial)
{
	bool known = report->gap_count == MAX_GAPS;

	for (size_t i = 0; i < report->gap_count && !known; i++)
		known = !strcmp(report->gaps[i].what, what);
	if (known)
		free(what);
	else
		report->gaps[report->gap_count++] = (struct gap){ what, xstrdup(reason), partial };
}

static struct coverage coverage_of(const char *name, const struct filesystem *fs, const char *value)
{
	const struct metric *metric = metric_by_name(name);

	if (!metric)
		return (struct coverage){ NOT_MEASURED, "this build has no collector for it" };
	return metric_coverage(metric, (struct coverage_subject){ fs, value });
}

static void find_unseen_calls(struct report *report, const struct filesystem *fs)
{
	struct coverage whole = coverage_of("fs.latency", fs, NULL);

	if (whole.level >= NOT_MEASURED) {
		if (!fs->unmounted_ns)
			add_gap(report, xasprintf("calls on %s", fs->mount), whole.reason, false);
		return;
	}
	struct coverage stuck = coverage_of("fs.stuck", fs, NULL);

	if (stuck.level == NOT_MEASURED)
		add_gap(report, xstrdup("stuck calls"), stuck.reason, false);
	if (fs->monitored_ns > fs->seen_ns + LATE_HOOKS_NS &&
	    (int64_t)fs->monitored_ns > report->window.start_ns + (int64_t)LATE_HOOKS_NS)
		add_gap(report, xasprintf("calls on %s", fs->mount),
			"its hooks were attached after the window began", true);
	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		struct coverage coverage = coverage_of("fs.latency", fs, fs_op_names[op]);

		if ((coverage.level == NOT_MEASURED || coverage.level == PARTLY_MEASURED) &&
		    filter_keeps_value(report->filter, LABEL_OWN, fs_op_names[op]))
			add_gap(report, xasprintf("%s on %s", fs_op_names[op], fs->fstype),
				coverage.reason, coverage.level == PARTLY_MEASURED);
	}
}

static void check_breakdown(struct report *report, const struct breakdown *breakdown,
			    const char *what, struct coverage coverage)
{
	if (breakdown->measured && coverage.level == PARTLY_MEASURED)
		add_gap(report, xstrdup(what), coverage.reason, true);
	if (breakdown->measured || coverage.level == NOT_APPLICABLE)
		return;
	add_gap(report, xstrdup(what),
		coverage.level == NOT_MEASURED ? coverage.reason : "its collector was off then",
		false);
}

static void find_unseen_surroundings(struct report *report, const struct finding *finding,
				     const struct filesystem *fs)
{
	size_t traced = 0;

	for (size_t i = 0; i < fs->disk_count; i++) {
		const struct disk *disk = &fs->disks[i].disk;

		if (disk->untraced)
			add_gap(report, xasprintf("disk %s", disk->name), disk->untraced, false);
		traced += !disk->untraced;
	}
	if (traced)
		check_breakdown(report, &finding->disks, "the disks",
				coverage_of("block.latency", NULL, NULL));
	if (finding->journal_metric && finding->cause_ns[CAUSE_JOURNAL])
		check_breakdown(report, &finding->journal, "the journal's own figures",
				coverage_of(finding->journal_metric, fs, NULL));
	check_breakdown(report, &finding->run_queue, "the run queue",
			coverage_of("runq.latency", NULL, NULL));
	if (finding->cause == CAUSE_RUNQ && finding->waiter_count)
		check_breakdown(report, &finding->throttled, "throttling by a CPU quota",
				coverage_of("cpu.throttled", NULL, NULL));
	if (finding->cause == CAUSE_RUNQ && finding->cpu_users.measured &&
	    !collector_status(COLLECTOR_SCHED).attribution)
		add_gap(report, xstrdup("who used the CPUs"), "attribution is off for sched",
			false);
}

static void find_unseen_waiters(struct report *report, const struct finding *finding)
{
	static const char *const what = "who waited and who made the load";

	if (!finding->waiter_count && !collector_status(COLLECTOR_FS).attribution)
		add_gap(report, xstrdup(what), "attribution is off", false);
	for (size_t i = 0; i < finding->waiter_count; i++)
		if (!who_is_known(finding->waiters[i].cgroup, finding->waiters[i].app))
			add_gap(report, xstrdup(what), FOLDED, true);
}

static bool was_mounted_in(const struct filesystem *fs, struct span window)
{
	return (int64_t)fs->seen_ns <= window.end_ns &&
	       (!fs->unmounted_ns || (int64_t)fs->unmounted_ns > window.start_ns);
}

void gaps_find(struct report *report)
{
	if (filter_uses_who(report->filter) && report->operations.unattributed)
		add_gap(report, xstrdup("the calls of that cgroup or app"), FOLDED, true);
	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = report->findings[i];
		const struct filesystem *fs = filesystem_by_fsid(finding->fsid);

		if (fs)
			find_unseen_surroundings(report, finding, fs);
		find_unseen_waiters(report, finding);
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			if (finding->cause >= CAUSE_DISK && !cause_is_told_apart(cause))
				add_gap(report, xasprintf("the cause \"%s\"", cause_names[cause]),
					"this kernel does not let it be told from the others",
					false);
	}
	for (size_t i = 0; i < filesystem_count(); i++) {
		const struct filesystem *fs = filesystem_at(i);

		if (fs->type != FS_TYPE_NONE && was_mounted_in(fs, report->window) &&
		    filter_keeps_filesystem(report->filter, fs))
			find_unseen_calls(report, fs);
	}
}
