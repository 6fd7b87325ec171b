/* SPDX-License-Identifier: MIT */
/* Makes findings of slow episodes and stuck calls, and puts them in order. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define SECONDS(count) ((int64_t)(count) * (int64_t)NS_PER_SECOND)
#define BEFORE_NS SECONDS(300)
#define SAME_TROUBLE_NS SECONDS(10)
/* Mounting, syncing and the like put a task to sleep for a second or two on a healthy host. */
#define UNPLACED_LEAST_NS SECONDS(5)
#define BULK_SHARE 0.75

struct candidates {
	struct finding **findings;
	size_t count;
};

static int64_t later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static int64_t earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static struct finding *add_candidate(struct candidates *candidates, struct finding finding)
{
	struct finding *added = xcalloc(1, sizeof(*added));

	*added = finding;
	candidates->findings = xreallocarray(candidates->findings, candidates->count + 1,
					     sizeof(struct finding *));
	candidates->findings[candidates->count++] = added;
	return added;
}

/* With an fsid of 0, of every filesystem and operation. */
static struct slow_sample sample_slow_calls(const struct report *report, struct span span,
					    uint32_t fsid, enum fs_op op)
{
	const struct call_record *longest = NULL;
	struct slow_sample sample = { 0 };

	for (const struct call_record *record = call_log_first(&report->view.recording->slow_calls);
	     record; record = call_log_next(record)) {
		if (!span_holds(&span, record->end_ns) ||
		    (fsid && (record->call.fsid != fsid || record->call.op != op)) ||
		    record->call.kind != KIND_TIMED || !view_keeps_slow_call(&report->view, record))
			continue;
		sample.count++;
		sample.time_ns += record->duration_ns;
		if ((double)record->bytes >= BULK_BYTES_PER_NS * (double)record->duration_ns)
			sample.bulk_ns += record->duration_ns;
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			sample.cause_ns[cause] += record->cause_ns[cause];
		if (!longest || record->duration_ns > longest->duration_ns)
			longest = record;
	}
	sample.longest = longest ? call_record_copy(longest) : NULL;
	return sample;
}

/* Large transfers among many small calls, which the totals cannot tell from slow ones. */
static bool is_only_bulk(const struct finding *finding)
{
	const struct slow_sample *sample = &finding->sample;
	enum cause cause = largest_cause(sample->cause_ns);

	return finding->episode.symptom != SYMPTOM_HELD && cause != CAUSE_RUNQ &&
	       cause != CAUSE_DIRTY && sample->count &&
	       (double)sample->bulk_ns >= BULK_SHARE * (double)sample->time_ns &&
	       (finding->episode.symptom == SYMPTOM_THRESHOLD ||
		(double)sample->bulk_ns >= BULK_SHARE * finding->episode.lost_ns);
}

static void add_episode(struct candidates *candidates, struct report *report,
			const struct suspect *suspect, struct episode episode, int64_t start_ns)
{
	struct finding finding = {
		.report = report,
		.fsid = suspect->fsid,
		.op = suspect->op,
		.episode = episode,
		.span = span_between(later(episode.since_ns, start_ns), episode.until_ns),
	};

	finding.sample = sample_slow_calls(report, finding.span, suspect->fsid, suspect->op);
	if (is_only_bulk(&finding))
		slow_sample_clear(&finding.sample);
	else
		add_candidate(candidates, finding);
}

static void judge_suspect(struct candidates *candidates, struct report *report,
			  const struct suspect *suspect)
{
	struct episode worst, latest;

	if (!episode_find(&suspect->timeline, report->window.start_ns, report->window.end_ns,
			  &worst))
		return;
	/* That the worst is over must not hide a milder trouble that is not. */
	for (int64_t start_ns = worst.until_ns; !worst.ongoing; start_ns = latest.until_ns) {
		if (!episode_find(&suspect->timeline, start_ns, report->window.end_ns, &latest))
			break;
		if (latest.ongoing) {
			latest.others = 0;
			add_episode(candidates, report, suspect, latest, start_ns);
			break;
		}
	}
	add_episode(candidates, report, suspect, worst, report->window.start_ns);
}

static bool lasts_past(const struct call_record *record, struct span window)
{
	return record->ongoing || (int64_t)record->end_ns >= window.end_ns;
}

/* A call that has returned is judged with the others, unless the hooks did not see it wait. */
static bool is_in_latency(const struct report *report, const struct call_record *record)
{
	if (lasts_past(record, report->window))
		return false;
	for (size_t i = 0; record->call.op < OP_COUNT && i < report->operations.count; i++) {
		const struct breakdown_row *row = &report->operations.rows[i];

		if (fsid_of_label(row->labels[0]) == record->call.fsid &&
		    !strcmp(row->labels[1], fs_op_names[record->call.op]))
			return (double)row->now.max >= 0.9 * (double)record->duration_ns;
	}
	return false;
}

/* Calls come longest first. */
static void add_to_group(struct stuck_group *group, const struct call_record *record,
			 struct span window)
{
	int64_t since_ns = (int64_t)(record->end_ns - record->duration_ns);
	int64_t time_ns = later(0, earlier((int64_t)record->end_ns, window.end_ns) -
					   later(since_ns, window.start_ns));
	size_t named = 0;

	while (named < MAX_NAMED && group->longest[named])
		named++;
	if (named < MAX_NAMED)
		group->longest[named] = call_record_copy(record);
	group->count += 1 + record->left_out;
	group->ongoing += lasts_past(record, window) ? 1 + record->left_out : 0;
	group->time_ns += (uint64_t)time_ns;
	group->cause_ns[record->waiting] += (uint64_t)time_ns;
}

static void add_stuck_call(struct candidates *candidates, struct report *report,
			   const struct call_record *record)
{
	int64_t since_ns = (int64_t)(record->end_ns - record->duration_ns);
	int64_t until_ns = earlier((int64_t)record->end_ns, report->window.end_ns);
	enum fs_op op = record->call.fsid ? record->call.op : OP_COUNT;
	struct finding *finding = NULL;

	for (size_t i = 0; i < candidates->count && !finding; i++) {
		struct finding *other = candidates->findings[i];

		if (other->fsid == record->call.fsid && other->op == op &&
		    since_ns <= other->episode.until_ns + SAME_TROUBLE_NS &&
		    until_ns >= other->episode.since_ns - SAME_TROUBLE_NS)
			finding = other;
	}
	if (!finding)
		finding = add_candidate(candidates,
					(struct finding){
						.report = report,
						.fsid = record->call.fsid,
						.op = op,
						.episode = { .symptom = SYMPTOM_STUCK,
							     .since_ns = since_ns,
							     .resolution_ns = SECONDS(1) },
						.span = span_between(until_ns, until_ns),
					});
	struct episode *episode = &finding->episode;

	add_to_group(&finding->stuck, record, report->window);
	episode->since_ns = earlier(episode->since_ns, since_ns);
	if (episode->since_ns <= episode->milder_since_ns)
		episode->milder_since_ns = 0;
	episode->until_ns = later(episode->until_ns, until_ns);
	episode->ongoing |= lasts_past(record, report->window);
	finding->span.start_ns =
		earlier(finding->span.start_ns, later(since_ns, report->window.start_ns));
	finding->span.end_ns = episode->until_ns;
	if ((double)finding->stuck.time_ns > episode->lost_ns) {
		episode->symptom = SYMPTOM_STUCK;
		episode->lost_ns = (double)finding->stuck.time_ns;
	}
}

static void add_stuck_calls(struct candidates *candidates, struct report *report)
{
	struct stuck_calls stuck = stuck_calls_during(&report->view.recording->stuck_calls,
						      span_period(report->window));

	for (size_t i = 0; i < stuck.count; i++) {
		const struct call_record *record = stuck.calls[i];
		bool notable = lasts_past(record, report->window) ||
			       (int64_t)record->duration_ns >= UNPLACED_LEAST_NS;

		if (!view_keeps_stuck_call(&report->view, record) ||
		    is_in_latency(report, record) || (!record->call.fsid && !notable))
			continue;
		/* It may be on the filesystem that was asked about, but nothing says so. */
		if (!record->call.fsid && filter_picks_filesystems(report->view.filter))
			add_to_group(&report->unplaced, record, report->window);
		else
			add_stuck_call(candidates, report, record);
	}
	free(stuck.calls);
}

static int rank_class(const struct finding *finding)
{
	if (!finding->fsid)
		return 4;
	return 2 * finding->is_a_neighbour + !finding->stuck.ongoing;
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;

	if (rank_class(a) != rank_class(b))
		return rank_class(a) - rank_class(b);
	return (a->episode.lost_ns < b->episode.lost_ns) -
	       (a->episode.lost_ns > b->episode.lost_ns);
}

static struct span span_before(const struct report *report, const struct episode *episode)
{
	/* The step in which it began is part well and part slow, and may count as either. */
	int64_t end_ns = episode->since_ns - episode->resolution_ns;

	return span_between(later(end_ns - BEFORE_NS, report->history_start_ns), end_ns);
}

void findings_make(struct report *report)
{
	struct candidates candidates = { 0 };

	report->slow = sample_slow_calls(report, report->window, 0, OP_COUNT);
	for (size_t i = 0; i < report->suspect_count; i++)
		judge_suspect(&candidates, report, &report->suspects[i]);
	add_stuck_calls(&candidates, report);
	if (candidates.count)
		qsort(candidates.findings, candidates.count, sizeof(struct finding *), worst_first);
	for (size_t i = 0; i < candidates.count; i++) {
		struct finding *finding = candidates.findings[i];

		finding->before = span_before(report, &finding->episode);
		if (i < MAX_FINDINGS) {
			report->findings[report->finding_count++] = finding;
		} else {
			report->truncated = true;
			finding_free(finding);
		}
	}
	free(candidates.findings);
}

static bool names_as_neighbour(const struct finding *finding, const struct waiter *waiter)
{
	for (size_t i = 0; i < finding->neighbour_count; i++)
		if (!strcmp(finding->neighbours[i].cgroup, waiter->cgroup) &&
		    !strcmp(finding->neighbours[i].app, waiter->app))
			return true;
	return false;
}

/* A bulk writer waits a great deal itself, but those that it holds up are the news. */
void findings_rank(struct report *report)
{
	for (size_t i = 0; i < report->finding_count; i++) {
		struct finding *finding = report->findings[i];

		for (size_t other = 0; finding->waiter_count && other < report->finding_count;
		     other++)
			finding->is_a_neighbour |=
				other != i &&
				names_as_neighbour(report->findings[other], &finding->waiters[0]);
	}
	qsort(report->findings, report->finding_count, sizeof(struct finding *), worst_first);
}
