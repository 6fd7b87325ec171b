/* SPDX-License-Identifier: MIT */
/* Which activities of the survey could be in trouble, and what is slow for each. */
#include <math.h>
#include <stdlib.h>

#include "daemon/answers/why/report.h"

/* Without a better past to compare with. */
#define READ_LINE_NS 20e6
#define OTHER_LINE_NS 50e6
#define MOST_BY_WHO 8
/* One who makes nearly all of an activity is seen in its totals. */
#define DOMINANT_SHARE 0.9

static struct timeline rules_for(const struct report *report, const struct activity *activity)
{
	const struct status *status = &report->view.recording->status;
	enum fs_op op = activity->op;
	bool is_set = op < OP_COUNT && status->slow_is_set[op];
	double threshold_ns = (double)status->slow_ns[op < OP_COUNT ? op : OP_GETATTR];
	double line_ns = op == OP_READ || op == OP_FAULT ? READ_LINE_NS : OTHER_LINE_NS;

	return (struct timeline){
		.threshold_ns = threshold_ns,
		.line_ns = is_set ? threshold_ns : line_ns,
		.user_decides = is_set,
		/* A disk's times mix every kind of load, and no task need be waiting for it. */
		.least_mean_ns = source_is_by_disk(activity->source) ? threshold_ns : LEAST_MEAN_NS,
	};
}

static bool could_be_trouble(const struct report *report, const struct activity *activity,
			     struct figures seen)
{
	struct timeline rules = rules_for(report, activity);

	switch (sources[activity->source].measure) {
	case MEASURE_FAILURES:
		return seen.sum;
	case MEASURE_AGE:
		return seen.max >= HUNG_NS;
	default:
		return (double)seen.sum >= LEAST_LOST_NS &&
		       (double)seen.max >= fmin(rules.least_mean_ns, rules.line_ns);
	}
}

/* Sets the part of the disk's life that was asked about, and says whether there is one. */
static bool place_disk(const struct report *report, struct suspect *suspect)
{
	const struct call_view *view = &report->view;
	const struct activity *activity = &suspect->activity;
	struct period kept = { INT64_MAX, INT64_MIN };
	bool has_filesystem = false;

	FOR_EACH_FILESYSTEM (fs, &view->recording->filesystems) {
		struct period life = filesystem_life(fs);

		if (!filesystem_has_disk(fs, activity->disk) ||
		    !periods_overlap(life, span_period(report->window)))
			continue;
		has_filesystem = true;
		if (filter_keeps_filesystem(view->filter, fs))
			kept = (struct period){
				life.start_ns < kept.start_ns ? life.start_ns : kept.start_ns,
				life.end_ns > kept.end_ns ? life.end_ns : kept.end_ns
			};
	}
	if (!has_filesystem)
		return !filter_picks_filesystems(view->filter);
	if (filter_picks_filesystems(view->filter))
		suspect->life = kept;
	/* Write-back queues deeply and keeps nobody waiting; if it does, that shows in the calls.
	 */
	return !period_is_empty(kept) &&
	       (activity->source != SOURCE_DISK || activity->op == OP_READ);
}

/* A row of the survey that may become a suspect. */
struct pick {
	struct suspect suspect;
	double suspicion;
};

static void consider(const struct report *report, struct buffer *picks, struct activity activity,
		     const struct breakdown_row *row)
{
	struct suspect suspect = { activity, period_always(), rules_for(report, &activity) };

	if (!activity_is_judged(&report->view, &activity) ||
	    !could_be_trouble(report, &activity, row->now) ||
	    (source_is_by_disk(activity.source) && !place_disk(report, &suspect)))
		return;
	*BUFFER_PUSH(picks, struct pick) = (struct pick){
		suspect,
		row->now.p99 ? suspicion_of(row) : (double)(row->now.sum + row->now.max),
	};
}

static int most_suspicious_first(const void *left, const void *right)
{
	const struct pick *a = left, *b = right;

	return (a->suspicion < b->suspicion) - (a->suspicion > b->suspicion);
}

/* Releases the picks, and returns how many there were. */
static size_t take_picks(struct report *report, struct buffer *picks, size_t most)
{
	size_t count = BUFFER_COUNT(picks, struct pick);

	if (count)
		qsort(picks->data, count, sizeof(struct pick), most_suspicious_first);
	for (size_t i = 0; i < count && i < most; i++)
		*BUFFER_PUSH(&report->suspects, struct suspect) =
			BUFFER_ITEMS(picks, struct pick)[i].suspect;
	buffer_release(picks);
	return count;
}

void suspects_pick(struct report *report)
{
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		const struct source *source = &sources[id];
		const struct breakdown *seen = &report->seen[id];
		struct buffer picks = { 0 };

		/* They may be on the filesystem that was asked about, but nothing says so. */
		if (id == SOURCE_BARE_WAITS && filter_picks_filesystems(report->view.filter))
			continue;
		FOR_EACH_BREAKDOWN_ROW (row, seen)
			consider(report, &picks, activity_new(id, row->labels[0], row->labels[1]),
				 row);

		size_t count = take_picks(report, &picks, source->most_suspects);

		report->truncated |= count > source->most_suspects;
		if (count && source->measure == MEASURE_TIMES && !source_is_by_disk(id))
			breakdown_ask(&report->batch, &report->seen_by_who[id],
				      source_query(&report->view, id, report->window),
				      (const char *const[]){ source->place, source->act, "cgroup",
							     "app", NULL });
	}
}

/* The many fast calls of one program must not hide another's slow ones. */
void suspects_pick_by_who(struct report *report)
{
	struct buffer picks = { 0 };

	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		for (size_t i = 0; i < report->seen_by_who[id].count; i++) {
			const struct breakdown_row *row = &report->seen_by_who[id].rows[i];
			struct activity activity = activity_new(id, row->labels[0], row->labels[1]);
			const struct breakdown_row *all = report_seen(report, &activity);

			activity.who = (struct who){ row->labels[2], row->labels[3] };
			if (all && who_is_known(activity.who) &&
			    ((double)row->now.count < DOMINANT_SHARE * (double)all->now.count ||
			     (double)row->now.sum < DOMINANT_SHARE * (double)all->now.sum ||
			     report_has_refaults_of(report, &activity)))
				consider(report, &picks, activity, row);
		}
	}
	take_picks(report, &picks, MOST_BY_WHO);
}
