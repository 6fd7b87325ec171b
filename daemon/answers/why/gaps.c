// SPDX-License-Identifier: MIT
/* What could not be seen, of the things that the answer rests on, as things stood at the time. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "proto/memory.h"

#define TIMED_ENOUGH 0.95
#define FOLDED "cgroups and apps were folded into (other) to stay within a limit"

/* Takes over `what`. */
static void add_gap(struct report *report, char *what, const char *reason, bool partial)
{
	report_add_gap(report, (struct gap){ what, (char *)reason, partial, true });
}

void gap_in_finding(const struct finding *finding, const char *what, const char *reason)
{
	add_gap(finding->report, xstrdup(what), reason, false);
}

static bool is_gap(struct coverage coverage)
{
	return (coverage.level == PARTLY_MEASURED || coverage.level == NOT_MEASURED) &&
	       !coverage.routine;
}

/* Such a hole is rare, and nobody expects it, so it is named whatever the answer rests on. */
static bool is_refusal(struct coverage coverage)
{
	return is_gap(coverage) && strstr(coverage.reason, KERNEL_REFUSED);
}

static void add_coverage_gap(struct report *report, char *what, struct coverage coverage,
			     bool bears)
{
	report_add_gap(report, (struct gap){ what, (char *)coverage.reason,
					     coverage.level == PARTLY_MEASURED,
					     bears || is_refusal(coverage) });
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
	struct coverage waits = coverage_in(report, report->window, &wait_latency_metric, fs, NULL);
	struct coverage running = coverage_of_collector(report->view.recording, COLLECTOR_FS,
							span_period(report->window));

	/* What has been said of the whole is not said again of each part. */
	if (is_gap(whole) && whole.reason != running.reason)
		add_coverage_gap(report, xasprintf("calls on %s", fs->mount), whole,
				 whole.level == NOT_MEASURED || is_gap(waits) ||
					 report_timed(report) <
						 TIMED_ENOUGH * report_covered(report));
	if (is_gap(stuck) && stuck.reason != whole.reason)
		add_coverage_gap(report, xstrdup("stuck calls"), stuck, true);
	/* While `waits` catches their sleeps, a stall of calls that are not timed is still found.
	 */
	enum fs_op end = is_gap(waits) ? OP_COUNT : FIRST_OTHER_OP;

	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		const char *name = fs_op_names[op];
		enum source_id source = op < FIRST_OTHER_OP ? SOURCE_CALLS : SOURCE_OTHER_CALLS;
		struct coverage own =
			coverage_in(report, report->window, sources[source].metric, fs, name);

		if ((op < end ? is_gap(own) : is_refusal(own)) && own.reason != whole.reason &&
		    filter_keeps_value(report->view.filter, LABEL_OWN, name))
			add_coverage_gap(report, xasprintf("%s on %s", name, fs->fstype), own,
					 is_gap(waits));
	}
}

/* Whether requests were submitted there that were never timed. */
static bool has_untimed_requests(const struct report *report, const struct filesystem *fs)
{
	struct activity submits = activity_new(SOURCE_WAITS, "", "io_submit");
	uint64_t submitted = 0, timed = 0;

	submits.fsid = fs->fsid;
	for (size_t i = 0; i < report->submissions.count; i++)
		if (fsid_of_label(report->submissions.rows[i].labels[0]) == fs->fsid)
			submitted += report->submissions.rows[i].now.sum;
	for (size_t i = 0; i < report->seen[SOURCE_ASYNC].count; i++)
		if (fsid_of_label(report->seen[SOURCE_ASYNC].rows[i].labels[0]) == fs->fsid)
			timed += report->seen[SOURCE_ASYNC].rows[i].now.count;
	return submitted > 2 * timed || (!timed && report_seen(report, &submits));
}

static void find_unseen_requests(struct report *report, const struct filesystem *fs)
{
	struct coverage coverage = coverage_in(report, report->window, &fs_async_metric, fs, NULL);

	if (is_gap(coverage) && has_untimed_requests(report, fs))
		add_coverage_gap(report, xasprintf("the asynchronous requests on %s", fs->mount),
				 coverage, true);
}

static void check_breakdown(const struct finding *finding, const struct breakdown *breakdown,
			    const char *what)
{
	struct report *report = finding->report;

	if (!breakdown->metric || breakdown_went_wrong(breakdown))
		return;

	struct coverage coverage = coverage_in(
		report, finding->span, breakdown->metric,
		breakdown->metric->by_filesystem ? finding_filesystem(finding) : NULL, NULL);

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

void gap_in_evidence(const struct finding *finding, const struct metric *metric, const char *what)
{
	BUFFER_FOR_EACH (struct evidence *const, known, &finding->evidence)
		if ((*known)->question.metric == metric) {
			check_breakdown(finding, &(*known)->answer, what);
			return;
		}
}

static void find_failed_evidence(const struct finding *finding)
{
	BUFFER_FOR_EACH (struct evidence *const, known, &finding->evidence)
		if (breakdown_went_wrong(&(*known)->answer))
			add_gap(finding->report,
				xasprintf("what %s says of who is to blame",
					  (*known)->question.metric->name),
				(*known)->answer.failure.message, false);
}

static void find_unseen_surroundings(struct report *report, const struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);
	size_t traced = 0;

	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks) {
		if (use->disk.untraced)
			add_gap(report, xasprintf("disk %s", use->disk.name), use->disk.untraced,
				false);
		traced += !use->disk.untraced;
	}
	if (fs && fs->disks_missing)
		add_gap(report, xasprintf("the disks of %s", fs->mount), fs->disks_missing, true);
	if (traced)
		check_breakdown(finding, finding->disk_times, "the disks");
	check_breakdown(finding, finding->run_queue, "the run queue");
}

static void find_unseen_waiters(struct report *report, const struct finding *finding)
{
	static const char *const what = "who waited and who made the load";
	enum collector_id collector = finding_source(finding)->metric->collector;

	if (!finding->waiter_count &&
	    !report->view.recording->status.collectors[collector].attribution)
		add_gap(report, xstrdup(what), "attribution is off", false);
	for (size_t i = 0; i < finding->waiter_count; i++)
		if (!who_is_known(finding->waiters[i].who))
			add_gap(report, xstrdup(what), FOLDED, true);
}

static void find_gaps_of(struct report *report, const struct finding *finding)
{
	for (size_t i = 0; i < finding->verdict.links; i++)
		if (finding->verdict.chain[i]->find_gaps)
			finding->verdict.chain[i]->find_gaps(finding);
	find_failed_evidence(finding);
	find_unseen_waiters(report, finding);
	if (finding->episode.symptom == SYMPTOM_ERRORS)
		return;
	find_unseen_surroundings(report, finding);
	for (enum cause cause = 0; finding_source(finding)->causes && cause < CAUSE_COUNT; cause++)
		if (finding->cause >= CAUSE_DISK &&
		    !report->view.recording->status.tells_apart[cause])
			add_gap(report, xasprintf("the cause \"%s\"", cause_names[cause]),
				"this kernel does not let it be told from the others", false);
}

static void find_collector_gap(struct report *report, enum collector_id id, const char *what)
{
	struct coverage running =
		coverage_of_collector(report->view.recording, id, span_period(report->window));

	if (is_gap(running))
		add_coverage_gap(report, xstrdup(what), running, true);
}

static void find_refusals(struct report *report)
{
	const struct recording *recording = report->view.recording;

	for (const struct metric *const *metric = recording->catalogue; *metric; metric++) {
		struct coverage coverage = coverage_in(report, report->window, *metric, NULL, NULL);
		bool is_news = is_refusal(coverage);

		BUFFER_FOR_EACH (const struct gap, known, &report->gaps)
			is_news = is_news &&
				  (!known->bears || strcmp(known->reason, coverage.reason) != 0);
		if (is_news)
			add_coverage_gap(report, xstrdup((*metric)->name), coverage, true);
	}
	if (recording->status.late_cgroups)
		add_gap(report, xstrdup("the names of short-lived cgroups"),
			recording->status.late_cgroups, true);
}

void gaps_find(struct report *report)
{
	struct period window = span_period(report->window);

	if (filter_uses_who(report->view.filter) && report->seen[SOURCE_CALLS].unattributed)
		add_gap(report, xstrdup("the calls of that cgroup or app"), FOLDED, true);
	for (size_t i = 0; i < report->finding_count; i++)
		find_gaps_of(report, report->findings[i]);
	FOR_EACH_FILESYSTEM (fs, &report->view.recording->filesystems) {
		if (fs->type == FS_TYPE_NONE || !periods_overlap(filesystem_life(fs), window) ||
		    !filter_keeps_filesystem(report->view.filter, fs))
			continue;
		find_unseen_calls(report, fs);
		find_unseen_requests(report, fs);
	}
	find_collector_gap(report, COLLECTOR_FS,
			   "filesystem calls, their errors and their waits for a CPU");
	find_collector_gap(report, COLLECTOR_WAITS, "waits outside the timed calls");
	find_refusals(report);
	if (report->finding_count && report->view.recording->status.no_cgroups)
		add_gap(report, xstrdup("cgroups and their limits"),
			report->view.recording->status.no_cgroups, false);
}
