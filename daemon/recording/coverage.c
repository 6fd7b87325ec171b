// SPDX-License-Identifier: MIT
/* Reads the coverage log. */
#include "daemon/recording/coverage_changes.h"
#include "proto/label.h"

#define ROUTINE_NS (5 * (int64_t)NS_PER_SECOND)

static struct coverage look_up(const struct coverage_state *state, const struct metric *metric,
			       const char *value)
{
	for (size_t i = state->count; i--;) {
		const struct shortfall *shortfall = &state->shortfalls[i];

		if ((!shortfall->metric || shortfall->metric == metric) &&
		    (!shortfall->value || same_text(shortfall->value, value)))
			return shortfall->coverage;
	}
	return (struct coverage){ .level = MEASURED };
}

/* The interval in which a period starts, cut to that period. */
static struct coverage_interval interval_at(const struct buffer *changes,
					    const struct metric *metric, const char *value,
					    struct period period)
{
	const struct coverage_change *all = BUFFER_ITEMS(changes, struct coverage_change);
	size_t count = BUFFER_COUNT(changes, struct coverage_change), next = count;
	struct coverage_interval interval = { period, .coverage = coverage_while_attaching };

	for (size_t low = 0; low < next;) {
		size_t middle = (low + next) / 2;

		if (all[middle].from_ns <= period.start_ns)
			low = middle + 1;
		else
			next = middle;
	}
	if (next)
		interval.coverage = look_up(all[next - 1].state, metric, value);
	interval.ongoing = next == count;
	if (next < count && all[next].from_ns < period.end_ns)
		interval.period.end_ns = all[next].from_ns;
	return interval;
}

/* `own` is NULL to ask only whether the collector was on. */
static void list_intervals(const struct buffer *running, const struct buffer *own,
			   const struct metric *metric, const char *value, struct period life,
			   struct period period, struct buffer *intervals)
{
	struct period left = period_common(life, period);

	if (period_is_empty(left))
		left.start_ns = left.end_ns =
			period.start_ns < life.end_ns ? life.start_ns : life.end_ns - 1;
	do {
		struct coverage_interval interval = interval_at(running, NULL, NULL, left);

		interval.collector_off = interval.coverage.level == NOT_MEASURED;
		if (own && !interval.collector_off) {
			struct coverage_interval outer = interval;

			interval = interval_at(own, metric, value, outer.period);
			interval.ongoing &= outer.ongoing && life.end_ns == STILL_GOING;
			if (interval.coverage.level == MEASURED)
				interval.coverage = outer.coverage;
		}
		*BUFFER_PUSH(intervals, struct coverage_interval) = interval;
		left.start_ns = interval.period.end_ns;
	} while (!period_is_empty(left));
}

void coverage_intervals(const struct recording *recording, const struct metric *metric,
			struct coverage_subject subject, struct period period,
			struct buffer *intervals)
{
	struct period life = period_from(recording->origin.start_ns, 0);

	if (subject.fs)
		life = period_common(life, filesystem_life(subject.fs));
	if (subject.disk)
		life = period_common(life, disk_life(subject.disk));
	list_intervals(&recording->coverage.running.changes[metric->collector],
		       &history_of(recording, subject)->changes[metric->collector], metric,
		       subject.value, life, period, intervals);
}

/* As it is to be told: in the past tense once it is over, and routine only while it is brief. */
static struct coverage as_told(const struct coverage_interval *interval)
{
	struct coverage coverage = interval->coverage;

	if (!interval->ongoing && coverage.past_reason)
		coverage.reason = coverage.past_reason;
	coverage.routine &= !interval->ongoing &&
			    interval->period.end_ns - interval->period.start_ns < ROUTINE_NS;
	return coverage;
}

/* Which of several coverages says the most about what is missing. */
static int weight_of(struct coverage coverage)
{
	static const int weights[] = {
		[NOT_APPLICABLE] = 2, [MEASURED] = 3, [PARTLY_MEASURED] = 4, [NOT_MEASURED] = 5
	};

	return coverage.routine ? 1 : weights[coverage.level];
}

struct coverage coverage_overall(const struct buffer *intervals, bool while_on)
{
	struct coverage overall = { .level = NOT_MEASURED };
	bool seen = false, still_blind = false;
	int heaviest = -1;

	BUFFER_FOR_EACH (const struct coverage_interval, interval, intervals) {
		struct coverage coverage = as_told(interval);
		int weight = while_on && interval->collector_off ? 0 : 2 * weight_of(coverage);

		/* Hooks that were slow to attach again say less than why they had gone. */
		weight -= weight && interval->coverage.routine && !interval->ongoing;
		seen |= coverage_sees_any(coverage);
		if (weight >= heaviest) {
			overall = coverage;
			heaviest = weight;
			still_blind = interval->ongoing;
		}
	}
	if (overall.level == NOT_MEASURED && seen && !still_blind)
		overall.level = PARTLY_MEASURED;
	return overall;
}

static struct coverage overall_and_release(struct buffer *intervals)
{
	struct coverage overall = coverage_overall(intervals, false);

	buffer_release(intervals);
	return overall;
}

struct coverage coverage_during(const struct recording *recording, const struct metric *metric,
				struct coverage_subject subject, struct period period)
{
	struct buffer intervals = { 0 };

	coverage_intervals(recording, metric, subject, period, &intervals);
	return overall_and_release(&intervals);
}

struct coverage coverage_of_collector(const struct recording *recording,
				      enum collector_id collector, struct period period)
{
	struct buffer intervals = { 0 };

	list_intervals(&recording->coverage.running.changes[collector], NULL, NULL, NULL,
		       period_from(recording->origin.start_ns, 0), period, &intervals);
	return overall_and_release(&intervals);
}

bool coverage_was_on(const struct recording *recording, enum collector_id collector,
		     struct period period)
{
	struct coverage_interval interval;

	do {
		interval = interval_at(&recording->coverage.running.changes[collector], NULL, NULL,
				       period);
		period.start_ns = interval.period.end_ns;
	} while (!coverage_sees_any(interval.coverage) && !period_is_empty(period));
	return coverage_sees_any(interval.coverage);
}
