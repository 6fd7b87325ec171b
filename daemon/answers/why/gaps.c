// SPDX-License-Identifier: MIT
/* What could not be seen, of the things that the answer rests on, as things stood at the time. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define FOLDED "cgroups and apps were folded into (other) to stay within a limit"

/* Takes over `what`. */
static void add_gap(struct report *report, char *what, const char *reason, bool partial)
{
	BUFFER_FOR_EACH (const struct gap, gap, &report->gaps)
		if (!strcmp(gap->what, what) && !strcmp(gap->reason, reason)) {
			free(what);
			return;
		}
	*BUFFER_PUSH(&report->gaps, struct gap) = (struct gap){ what, xstrdup(reason), partial };
}

static bool is_gap(struct coverage coverage)
{
	return (coverage.level == PARTLY_MEASURED || coverage.level == NOT_MEASURED) &&
	       !coverage.routine;
}

static void add_coverage_gap(struct report *report, char *what, struct coverage coverage)
{
	add_gap(report, what, coverage.reason, coverage.level == PARTLY_MEASURED);
}

static struct coverage coverage_in(const struct report *report, struct span span,
				   const struct metric *metric, const struct filesystem *fs,
				   const char *value)
{
	return coverage_during(report->view.recording, metric,
			       (struct coverage_subject){ .fs = fs, .value = value },
			       span_period(span));
}

static void find_unseen_calls(struct report *report, const struct filesystem *fs)
{
	struct coverage whole = coverage_in(report, report->window, &fs_latency_metric, fs, NULL);
	struct coverage stuck = coverage_in(report, report->window, &fs_stuck_metric, fs, NULL);
	struct coverage running = coverage_of_collector(report->view.recording, COLLECTOR_FS,
							span_period(report->window));
	struct coverage waits = coverage_of_collector(report->view.recording, COLLECTOR_WAITS,
						      span_period(report->window));

	/* What has been said of the whole is not said again of each part. */
	if (is_gap(whole) && whole.reason != running.reason)
		add_coverage_gap(report, xasprintf("calls on %s", fs->mount), whole);
	if (is_gap(stuck) && stuck.reason != whole.reason)
		add_coverage_gap(report, xstrdup("stuck calls"), stuck);
	/* While `waits` catches their sleeps, the other operations need not be timed. */
	enum fs_op end = is_gap(waits) ? OP_COUNT : FIRST_OTHER_OP;

	for (enum fs_op op = 0; op < end; op++) {
		const char *name = fs_op_names[op];
		struct coverage own =
			coverage_in(report, report->window, latency_metric_of(op), fs, name);

		if (is_gap(own) && own.reason != whole.reason &&
		    filter_keeps_value(report->view.filter, LABEL_OWN, name))
			add_coverage_gap(report, xasprintf("%s on %s", name, fs->fstype), own);
	}
}

static void check_breakdown(const struct finding *finding, const struct breakdown *breakdown,
			    const char *what, const struct filesystem *fs)
{
	struct report *report = finding->report;

	if (!breakdown->metric || breakdown_went_wrong(breakdown))
		return;

	struct coverage coverage = coverage_in(report, finding->span, breakdown->metric, fs, NULL);

	if (coverage.level == NOT_APPLICABLE)
		return;
	if (breakdown->failure.code)
		add_gap(report, xstrdup(what), breakdown->failure.reason, false);
	else if (is_gap(coverage))
		add_gap(report, xstrdup(what), coverage.reason, breakdown->measured);
	else if (!breakdown->measured)
		add_gap(report, xstrdup(what), "history no longer has that in enough detail",
			false);
}

static void find_failed_evidence(const struct finding *finding)
{
	BUFFER_FOR_EACH (struct breakdown *const, breakdown, &finding->asked)
		if (breakdown_went_wrong(*breakdown))
			add_gap(finding->report,
				xasprintf("what %s says of who is to blame",
					  (*breakdown)->metric->name),
				(*breakdown)->failure.message, false);
}

static bool has_attribution(const struct report *report, enum collector_id collector)
{
	return report->view.recording->status.collectors[collector].attribution;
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
	if (fs->disks_missing)
		add_gap(report, xasprintf("the disks of %s", fs->mount), fs->disks_missing, true);
	if (traced)
		check_breakdown(finding, &finding->disks, "the disks", NULL);
	if (finding->cause_ns[CAUSE_JOURNAL])
		check_breakdown(finding, &finding->journal, "the journal's own figures", fs);
	check_breakdown(finding, &finding->run_queue, "the run queue", NULL);
	if (finding->cause == CAUSE_RUNQ)
		check_breakdown(finding, &finding->throttled, "throttling by a CPU quota", NULL);
	if (finding->cause == CAUSE_RUNQ && finding->cpu_users.measured &&
	    !has_attribution(report, COLLECTOR_SCHED))
		add_gap(report, xstrdup("who used the CPUs"), "attribution is off for sched",
			false);
}

static void find_unseen_waiters(struct report *report, const struct finding *finding)
{
	static const char *const what = "who waited and who made the load";

	if (!finding->waiter_count && !has_attribution(report, COLLECTOR_FS))
		add_gap(report, xstrdup(what), "attribution is off", false);
	for (size_t i = 0; i < finding->waiter_count; i++)
		if (!who_is_known(finding->waiters[i].cgroup, finding->waiters[i].app))
			add_gap(report, xstrdup(what), FOLDED, true);
}

static void find_gaps_of(struct report *report, const struct finding *finding)
{
	const struct filesystem *fs = report_filesystem(report, finding->fsid);

	if (fs)
		find_unseen_surroundings(report, finding, fs);
	find_failed_evidence(finding);
	find_unseen_waiters(report, finding);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (finding->cause >= CAUSE_DISK &&
		    !report->view.recording->status.tells_apart[cause])
			add_gap(report, xasprintf("the cause \"%s\"", cause_names[cause]),
				"this kernel does not let it be told from the others", false);
}

void gaps_find(struct report *report)
{
	const struct recording *recording = report->view.recording;
	struct period window = span_period(report->window);
	struct coverage running = coverage_of_collector(recording, COLLECTOR_FS, window);

	if (filter_uses_who(report->view.filter) && report->operations.unattributed)
		add_gap(report, xstrdup("the calls of that cgroup or app"), FOLDED, true);
	for (size_t i = 0; i < report->finding_count; i++)
		find_gaps_of(report, report->findings[i]);
	FOR_EACH_FILESYSTEM (fs, &recording->filesystems)
		if (fs->type != FS_TYPE_NONE && periods_overlap(filesystem_life(fs), window) &&
		    filter_keeps_filesystem(report->view.filter, fs))
			find_unseen_calls(report, fs);
	if (is_gap(running))
		add_coverage_gap(report, xstrdup("filesystem calls"), running);
}
