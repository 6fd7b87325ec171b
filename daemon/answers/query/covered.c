// SPDX-License-Identifier: MIT
#include "daemon/answers/query/covered.h"

#include <stdlib.h>
#include <sys/param.h>

static int by_start(const void *left, const void *right)
{
	const struct period *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void join_overlaps(struct buffer *periods)
{
	struct period *all = BUFFER_ITEMS(periods, struct period);
	size_t count = BUFFER_COUNT(periods, struct period), last = 0;

	if (!count)
		return;
	qsort(all, count, sizeof(*all), by_start);
	for (size_t i = 1; i < count; i++)
		if (all[i].start_ns <= all[last].end_ns)
			all[last].end_ns = MAX(all[last].end_ns, all[i].end_ns);
		else
			all[++last] = all[i];
	periods->length = (last + 1) * sizeof(*all);
}

static uint64_t overlap_ns(const struct buffer *periods, struct period period)
{
	const struct period *all = BUFFER_ITEMS(periods, struct period);
	size_t count = BUFFER_COUNT(periods, struct period), first = 0;
	uint64_t sum = 0;

	for (size_t high = count; first < high;) {
		size_t middle = (first + high) / 2;

		if (all[middle].end_ns <= period.start_ns)
			first = middle + 1;
		else
			high = middle;
	}
	for (size_t i = first; i < count && periods_overlap(all[i], period); i++) {
		struct period common = period_common(all[i], period);

		sum += (uint64_t)(common.end_ns - common.start_ns);
	}
	return sum;
}

struct search {
	const struct subjects *subjects;
	struct covered found;
	struct buffer intervals;
	bool all_measured; /* so no other subject can add anything */
};

static void add_subject(struct search *search, struct coverage_subject subject,
			struct period period, bool only_when_off)
{
	const struct subjects *subjects = search->subjects;

	search->intervals.length = 0;
	coverage_intervals(subjects->recording, subjects->metric, subject, period,
			   &search->intervals);
	BUFFER_FOR_EACH (const struct coverage_interval, interval, &search->intervals) {
		if (period_is_empty(interval->period) ||
		    interval->coverage.level == NOT_APPLICABLE ||
		    (only_when_off && !interval->collector_off))
			continue;
		*BUFFER_PUSH(&search->found.owed, struct period) = interval->period;
		if (!coverage_sees_any(interval->coverage))
			continue;
		*BUFFER_PUSH(&search->found.measured, struct period) = interval->period;
		search->all_measured |= interval->period.end_ns == subjects->period.end_ns &&
					interval->period.start_ns <=
						MAX(subjects->period.start_ns,
						    (int64_t)subjects->recording->origin.start_ns);
	}
}

/* `fs` may be NULL. For a metric by disk, it only bounds the time. */
static void add_values(struct search *search, const struct filesystem *fs)
{
	const struct subjects *subjects = search->subjects;
	struct period period = subjects->period;

	if (fs)
		period = period_common(period, filesystem_life(fs));
	BUFFER_FOR_EACH (const struct coverage_subject, value, &subjects->values) {
		struct coverage_subject subject = *value;

		if (subjects->metric->by_filesystem)
			subject.fs = fs;
		if (!search->all_measured && !period_is_empty(period))
			add_subject(search, subject, period, false);
	}
}

static bool is_one_filesystem(const struct subjects *subjects, bool of_totals)
{
	const struct filesystem *first = NULL;

	FOR_EACH_SUBJECT_FS (fs, subjects) {
		if (first && (of_totals || !filesystems_are_same(first, *fs)))
			return false;
		first = *fs;
	}
	return first && filter_picks_filesystems(subjects->filter);
}

struct covered covered_find(const struct subjects *subjects, bool of_totals)
{
	bool by_mounts =
		subjects->metric->by_filesystem || (subjects->filesystems.length && !of_totals);
	struct search search = { .subjects = subjects };

	if (by_mounts) {
		FOR_EACH_SUBJECT_FS (fs, subjects)
			add_values(&search, *fs);
	} else {
		add_values(&search, NULL);
	}
	if (by_mounts && is_one_filesystem(subjects, of_totals))
		*BUFFER_PUSH(&search.found.owed, struct period) = period_always();
	else
		add_subject(&search, (struct coverage_subject){ 0 }, subjects->period, true);
	buffer_release(&search.intervals);
	join_overlaps(&search.found.measured);
	join_overlaps(&search.found.owed);
	return search.found;
}

uint64_t covered_ns(const struct covered *covered, struct period period)
{
	return (uint64_t)(period.end_ns - period.start_ns) - overlap_ns(&covered->owed, period) +
	       overlap_ns(&covered->measured, period);
}

void covered_release(struct covered *covered)
{
	buffer_release(&covered->measured);
	buffer_release(&covered->owed);
}
