/* SPDX-License-Identifier: MIT */
/* One sentence for each finding, or that there is none; then what the answer leaves out. */
#include <string.h>

#include "daemon/answers/why/wording.h"

#define COVERED_ENOUGH 0.95
#define NOTICEABLE_SHARE 0.02
#define MOST_GAPS_NAMED 12

static void say_subject(struct prose *prose, const struct finding *finding)
{
	if (!finding->fsid)
		say(prose, "Something, perhaps not a filesystem,");
	else if (finding->op == OP_COUNT)
		say(prose, "%s", mount_text(finding->report, finding->fsid));
	else
		say(prose, "%s on %s", fs_op_names[finding->op],
		    mount_text(finding->report, finding->fsid));
}

/* Older history has long steps, and a trouble is taken to fill those that it touches. */
static const char *hedge(const struct finding *finding)
{
	if (finding_may_be_older(finding))
		return "at least ";
	return finding->episode.resolution_ns > 2 * (int64_t)NS_PER_SECOND ? "up to " : "";
}

static void say_headline(struct prose *prose, const struct finding *finding)
{
	const struct episode *episode = &finding->episode;
	const struct report *report = finding->report;
	bool is_now = (int64_t)report->view.now.mono_ns - report->window.end_ns <
		      3 * (int64_t)NS_PER_SECOND;
	bool stuck = episode->symptom == SYMPTOM_STUCK;
	int64_t end_ns = episode->ongoing ? report->window.end_ns : episode->until_ns;

	say_subject(prose, finding);
	say(prose, " %s %s for %s%s", episode->ongoing && is_now ? "has been" : "was",
	    stuck ? "stuck" : "slow", hedge(finding), length_text(end_ns - episode->since_ns).text);
	if (!episode->ongoing)
		say(prose, ", until %s ago",
		    length_text((int64_t)report->view.now.mono_ns - episode->until_ns).text);
	else if (!is_now)
		say(prose, ", and still was at the window's end");
	say(prose, ": %s of the time%s was spent %s", percent_text(finding->cause_share).text,
	    finding->cause_is_of_sample ? " in its slow calls" : "", cause_phrase(finding->cause));
	if (finding->cause == CAUSE_RUNQ && finding->quota.reached)
		say(prose, ", held back by the CPU quota of %s", finding->quota.cgroup);
	end_sentence(prose);
}

static bool waits_matter(const struct report *report)
{
	double waited_ns = (double)breakdown_sum(&report->waits);

	return waited_ns >= LEAST_LOST_NS &&
	       waited_ns >= NOTICEABLE_SHARE * report->waits.covered * 1e9;
}

static bool requests_matter(const struct report *report)
{
	struct figures requests = breakdown_first(&report->async_requests).now;

	return (double)requests.sum >= LEAST_LOST_NS &&
	       requests.sum / requests.count >= report->threshold_ns[OP_READ];
}

/* No finding is made of these, so without a word on them a stall would pass for health. */
static void say_unjudged(struct prose *prose, const struct report *report)
{
	struct figures requests = breakdown_first(&report->async_requests).now;

	if (waits_matter(report)) {
		say(prose,
		    "Not judged: tasks were blocked for %s outside the timed calls; see "
		    "`iolens waits`",
		    format_duration((double)breakdown_sum(&report->waits)).text);
		end_sentence(prose);
	}
	if (requests_matter(report)) {
		say(prose, "Not judged: ");
		say_count(prose, requests.count, "asynchronous request");
		say(prose, ", with a mean of %s; see `iolens fs`",
		    format_duration((double)requests.sum / (double)requests.count).text);
		end_sentence(prose);
	}
}

static void say_all_is_well(struct prose *prose, const struct report *report)
{
	const struct breakdown *operations = &report->operations;
	const struct breakdown_row *highest = NULL;
	bool has_doubt = waits_matter(report) || requests_matter(report);

	say(prose, has_doubt ? "No timed call is slow: " : "Nothing is wrong: ");
	for (size_t i = 0; i < operations->count; i++) {
		const struct breakdown_row *row = &operations->rows[i];

		if (row->now.count && (!highest || row->now.p99 > highest->now.p99))
			highest = row;
	}
	if (!highest) {
		say(prose, "no call was made in %s, and none was stuck",
		    length_text((int64_t)(operations->covered * 1e9)).text);
		end_sentence(prose);
		return;
	}
	say_count(prose, report->calls.count + breakdown_first(&report->other_calls).now.count,
		  "call");
	say(prose, " in %s, and the highest p99 is %s, for %s on %s",
	    length_text((int64_t)(operations->covered * 1e9)).text,
	    format_duration((double)highest->now.p99).text, highest->labels[1],
	    mount_text(report, fsid_of_label(highest->labels[0])));
	end_sentence(prose);
	if (!report->slow.count || has_doubt)
		return;
	say(prose, "`iolens slow` has ");
	say_count(prose, report->slow.count, "call");
	say(prose, " over the threshold, the longest %s: %s",
	    format_duration((double)report->slow.longest->duration_ns).text,
	    2 * report->slow.bulk_ns >= report->slow.time_ns
		    ? "large transfers, which are busy and not slow"
		    : "too small a part of the time to matter");
	end_sentence(prose);
}

static void say_unplaced(struct prose *prose, const struct stuck_group *unplaced)
{
	if (!unplaced->count)
		return;
	say(prose, "However, `iolens stuck` has ");
	say_count(prose, unplaced->count, "task");
	say(prose, " asleep for up to %s on something unknown, which may be this filesystem",
	    format_duration((double)unplaced->longest[0]->duration_ns).text);
	end_sentence(prose);
}

static void say_incomplete(struct prose *prose, const struct report *report)
{
	int64_t length_ns = report->window.end_ns - report->window.start_ns;
	double covered_ns = report->operations.covered * 1e9;

	if (covered_ns > 0 && covered_ns < COVERED_ENOUGH * (double)length_ns) {
		say(prose, "Only %s of this window was measured",
		    length_text((int64_t)covered_ns).text);
		end_sentence(prose);
	}
	if (report->operations.lost) {
		say(prose, "The figures lack ");
		say_count(prose, report->operations.lost, "call");
		say(prose, " that the kernel skipped, on any filesystem");
		end_sentence(prose);
	}
	if (report->truncated) {
		say(prose, "Only the most suspicious operations were looked into; name a "
			   "filesystem to see all of its own");
		end_sentence(prose);
	}
}

static bool are_alike(const struct gap *a, const struct gap *b)
{
	return a->partial == b->partial && !strcmp(a->reason, b->reason);
}

/* Those with the same reason share a sentence. */
static void say_gaps(struct prose *prose, const struct gap *gaps, size_t count)
{
	for (size_t first = 0; first < count; first++) {
		size_t earlier = 0, alike = 0, said = 0;

		for (size_t i = 0; i < count; i++)
			*(i < first ? &earlier : &alike) += are_alike(&gaps[i], &gaps[first]);
		if (earlier)
			continue;
		say(prose, gaps[first].partial ? "Only partly measured: " : "Not measured: ");
		for (size_t i = first; i < count && said < MOST_GAPS_NAMED; i++) {
			if (are_alike(&gaps[i], &gaps[first])) {
				say_separator(prose, said++, alike);
				say(prose, "%s", gaps[i].what);
			}
		}
		if (said < alike)
			say(prose, " and %zu more", alike - said);
		say(prose, ", because %s", gaps[first].reason);
		end_sentence(prose);
	}
}

static const char *why_unmeasured(const struct report *report)
{
	if (report->window.end_ns <= report->history_start_ns)
		return "it is from before the daemon started";
	if (report->unmeasured.reason)
		return report->unmeasured.reason;
	return "no part of it was measured, or is still in the history";
}

void put_summary_sentences(struct buffer *out, const struct report *report)
{
	struct prose prose = { .out = out };

	for (size_t i = 0; i < report->finding_count; i++)
		say_headline(&prose, report->findings[i]);
	if (!report->operations.measured) {
		say(&prose, "Nothing can be said of this window, because %s",
		    why_unmeasured(report));
		end_sentence(&prose);
		return;
	}
	if (!report->finding_count)
		say_all_is_well(&prose, report);
	say_unplaced(&prose, &report->unplaced);
	say_unjudged(&prose, report);
	say_incomplete(&prose, report);
	say_gaps(&prose, BUFFER_ITEMS(&report->gaps, struct gap),
		 BUFFER_COUNT(&report->gaps, struct gap));
}
