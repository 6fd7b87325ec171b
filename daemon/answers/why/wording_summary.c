/* SPDX-License-Identifier: MIT */
/* One sentence for each finding, or that there is none; then what the answer leaves out. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/wording.h"

#define COVERED_ENOUGH 0.95
#define NOTICEABLE_SHARE 0.02
#define MOST_GAPS_NAMED 12

static void say_figures(struct prose *prose, const struct report *report)
{
	double seconds = report_timed(report) > 0 ? report_timed(report) : report_covered(report);
	struct unit_text length = length_text((int64_t)(seconds * SECOND));
	const struct breakdown_row *highest = NULL;
	uint64_t requests = breakdown_first(&report->async_requests).now.count;
	size_t count;
	const struct breakdown_row **rows = report_operations(report, &count);

	for (size_t i = 0; i < count; i++)
		if (rows[i]->now.count && (!highest || rows[i]->now.p99 > highest->now.p99))
			highest = rows[i];
	free((void *)rows);
	if (highest) {
		say_count(prose,
			  report->calls.count + breakdown_first(&report->other_calls).now.count,
			  "call");
		say(prose, " in %s, and the highest p99 is %s, for %s on %s", length.text,
		    duration_text(highest->now.p99).text, highest->labels[1],
		    mount_text(report, fsid_of_label(highest->labels[0])));
	} else if (report_timed(report) <= 0) {
		say(prose, "in %s, tasks were blocked for %s, and none was stuck", length.text,
		    duration_text(breakdown_sum(&report->seen[SOURCE_WAITS])).text);
	} else if (!requests) {
		say(prose, "no call was made in %s, and none was stuck", length.text);
	} else {
		say_count(prose, requests, "asynchronous request");
		say(prose, " in %s, with a p99 of %s", length.text,
		    duration_text(breakdown_first(&report->async_requests).now.p99).text);
	}
}

static uint64_t waits_elsewhere_ns(const struct report *report)
{
	const struct breakdown *waits = &report->seen[SOURCE_BARE_WAITS];
	uint64_t sum_ns = 0;

	for (size_t i = 0; i < waits->count && filter_picks_filesystems(report->view.filter); i++) {
		struct activity activity =
			activity_new(SOURCE_BARE_WAITS, "", waits->rows[i].labels[1]);

		sum_ns += activity_is_judged(&report->view, &activity) ? waits->rows[i].now.sum : 0;
	}
	return (double)sum_ns >= LEAST_LOST_NS &&
			       (double)sum_ns >= NOTICEABLE_SHARE * waits->covered * SECOND
		       ? sum_ns
		       : 0;
}

static bool has_doubt(const struct report *report)
{
	BUFFER_FOR_EACH (const struct gap, gap, &report->gaps)
		if (gap->bears)
			return true;
	return report->truncated || report->unplaced.count;
}

static bool is_mostly_unmeasured(const struct report *report)
{
	return 2 * report_covered(report) * SECOND <
	       (double)(report->window.end_ns - report->window.start_ns);
}

static void say_all_is_well(struct prose *prose, const struct report *report)
{
	if (is_mostly_unmeasured(report))
		say(prose, "Only %s of this window was measured. Nothing is wrong in that part: ",
		    length_text((int64_t)(report_covered(report) * SECOND)).text);
	else
		say(prose,
		    "Nothing is wrong%s: ", has_doubt(report) ? " in what was measured" : "");
	say_figures(prose, report);
	end_sentence(prose);
	if (report->busy) {
		say(prose, "Busy, and not slow: ");
		say_who(prose, report->busy->waiters[0].who);
		say(prose, " waits only for its own bulk work, in ");
		say_activity(prose, report, &report->busy->activity);
		end_sentence(prose);
	} else if (report->slow.count) {
		say(prose, "`iolens slow` has ");
		say_count(prose, report->slow.count, "call");
		say(prose, " over the threshold, the longest %s: %s",
		    duration_text(report->slow.longest->duration_ns).text,
		    2 * report->slow.bulk_ns >= report->slow.time_ns
			    ? "large transfers, which are busy and not slow"
			    : "as usual for this storage, or too few to matter");
		end_sentence(prose);
	}
}

static void say_waits_elsewhere(struct prose *prose, const struct report *report)
{
	uint64_t waited_ns = waits_elsewhere_ns(report);

	if (!waited_ns || report->finding_count)
		return;
	say(prose,
	    "However, tasks waited for %s for memory or storage on no known filesystem; "
	    "`iolens why` without a path judges that",
	    duration_text(waited_ns).text);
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
	double covered_ns = report_covered(report) * SECOND;
	uint64_t lost = report->seen[SOURCE_CALLS].lost;

	if (covered_ns > 0 && covered_ns < COVERED_ENOUGH * (double)length_ns &&
	    (report->finding_count || !is_mostly_unmeasured(report))) {
		say(prose, "Only %s of this window was measured",
		    length_text((int64_t)covered_ns).text);
		end_sentence(prose);
	}
	if (lost) {
		say(prose, "The figures lack ");
		say_count(prose, lost, "call");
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
	return a->bears && b->bears && a->partial == b->partial && !strcmp(a->reason, b->reason);
}

/* Those with the same reason share a sentence. */
static void say_gaps(struct prose *prose, const struct gap *gaps, size_t count)
{
	for (size_t first = 0; first < count; first++) {
		size_t earlier = 0, alike = 0, said = 0;

		for (size_t i = 0; i < count; i++)
			*(i < first ? &earlier : &alike) += are_alike(&gaps[i], &gaps[first]);
		if (earlier || !alike)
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
	struct prose prose = { report->view.recording, .out = out };

	for (size_t i = 0; i < report->finding_count; i++)
		say_headline(&prose, report->findings[i]);
	if (report_covered(report) <= 0) {
		say(&prose, "Nothing can be said of this window, because %s",
		    why_unmeasured(report));
		end_sentence(&prose);
		return;
	}

	struct buffer unseen = { 0 };
	bool is_about_no_one = filter_find_unseen(report->view.filter, &unseen);

	if (!report->finding_count && !is_about_no_one)
		say_all_is_well(&prose, report);
	BUFFER_FOR_EACH (const struct unseen_name, name, &unseen) {
		say(&prose, "%s%s", is_about_no_one ? "Nothing can be said: " : "", name->message);
		end_sentence(&prose);
	}
	unseen_names_release(&unseen);
	say_unplaced(&prose, &report->unplaced);
	say_waits_elsewhere(&prose, report);
	say_incomplete(&prose, report);
	say_gaps(&prose, BUFFER_ITEMS(&report->gaps, struct gap),
		 BUFFER_COUNT(&report->gaps, struct gap));
}
