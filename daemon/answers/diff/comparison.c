// SPDX-License-Identifier: MIT
/*
 * A figure has changed when the difference is beyond what the two sides' noise explains. The higher
 * side's noise counts only so far: one stall in it would otherwise be its own excuse.
 */
#include "daemon/answers/diff/comparison.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_COVERED_SECONDS 0.5
#define LEAST_RATIO 1.25
/* Standard errors. Many rows are judged at once, and the noise is itself an estimate. */
#define LEAST_ERRORS 5.0
/* How many times the error that like periods would give it, the higher side may plead. */
#define MOST_EXCUSE 3.0
/* The time at stake must be this share of the window, within these bounds. */
#define LEAST_TIME_SHARE 0.002
#define LEAST_TIME_NS 50e6
#define ALWAYS_ENOUGH_NS 1e9

struct estimate {
	double value;
	double noise;    /* its standard error, as a share of it */
	double evidence; /* the calls or seconds behind it */
};

static bool is_beyond_noise(struct estimate high, struct estimate low)
{
	double low_error = low.value * low.noise;
	double if_alike = low_error * sqrt(low.evidence / high.evidence);
	double high_error = fmin(fmax(high.value * high.noise, if_alike), MOST_EXCUSE * if_alike);

	return high.value >= LEAST_RATIO * low.value &&
	       high.value - low.value > LEAST_ERRORS * hypot(low_error, high_error);
}

static struct estimate rate_of(const struct op_profile *op)
{
	return (struct estimate){ op_rate(op), op->rate_noise, op->covered };
}

static struct estimate mean_of(const struct op_profile *op)
{
	return (struct estimate){ op_mean(op), op->mean_noise, op->count };
}

static bool is_busier(const struct op_profile *high, const struct op_profile *low)
{
	/* Were the rate the same, each call would fall on either side by its share of the time. */
	double share = high->covered / (high->covered + low->covered);
	double calls = high->count + low->count;

	return high->count - calls * share > LEAST_ERRORS * sqrt(calls * share * (1 - share)) &&
	       is_beyond_noise(rate_of(high), rate_of(low));
}

static bool is_slower(const struct op_profile *high, const struct op_profile *low)
{
	/* The mean of a few calls is uncertain, however alike they happened to be. */
	double by_chance = exp(LEAST_ERRORS * sqrt(1 / high->count + 1 / low->count));

	return op_mean(high) > by_chance * op_mean(low) &&
	       is_beyond_noise(mean_of(high), mean_of(low));
}

static enum trend trend_of(bool (*exceeds)(const struct op_profile *, const struct op_profile *),
			   const struct change *change)
{
	if (exceeds(change->now, change->before))
		return TREND_UP;
	return exceeds(change->before, change->now) ? TREND_DOWN : TREND_SAME;
}

static bool has_moved(enum trend trend)
{
	return trend == TREND_UP || trend == TREND_DOWN;
}

/* By the time of a call when the latency moved, else by the time in each second. */
static enum cause cause_of(const struct profile_comparison *comparison, const struct change *change)
{
	const struct op_profile *now = change->now, *before = change->before;
	bool by_call = has_moved(change->latency);
	double direction = (by_call ? change->latency : change->load) == TREND_DOWN ? -1 : 1;
	enum cause most = CAUSE_COUNT;
	double furthest = 0;

	if (change->stuck || (!by_call && !has_moved(change->load)))
		return CAUSE_COUNT;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		double moved =
			now->cause_ns[cause] / (by_call ? now->count : now->covered) -
			before->cause_ns[cause] / (by_call ? before->count : before->covered);

		if (direction * moved > furthest) {
			furthest = direction * moved;
			most = cause;
		}
	}
	/* A side that cannot tell that cause apart has its time under another name. */
	if (most < CAUSE_COUNT &&
	    comparison->now->tells_apart[most] != comparison->before->tells_apart[most])
		return CAUSE_COUNT;
	return most;
}

/* Returns whether anything changed. */
static bool judge(struct change *change)
{
	const struct op_profile *now = change->now, *before = change->before;
	bool both_called = now->count > 0 && before->count > 0;
	double least =
		fmin(fmax(LEAST_TIME_SHARE * 1e9 * now->covered, LEAST_TIME_NS), ALWAYS_ENOUGH_NS);
	/* The two add up to the change in the calls' total time. */
	double by_latency = both_called ? now->count * (op_mean(now) - op_mean(before)) : 0;
	double by_load = now->sum - before->sum * now->covered / before->covered - by_latency;
	double at_stake = fmax(fabs(by_latency), fabs(by_load));

	change->stuck = now->stuck > 0 && before->stuck <= 0;
	change->latency = both_called ? trend_of(is_slower, change) : TREND_UNKNOWN;
	change->load = trend_of(is_busier, change);
	/* Too few calls to show a new rate, but they took long where there were none. */
	if (!both_called && at_stake >= ALWAYS_ENOUGH_NS)
		change->load = now->count > 0 ? TREND_UP : TREND_DOWN;
	if (!has_moved(change->latency))
		by_latency = 0;
	if (!has_moved(change->load))
		by_load = 0;
	if (!change->stuck && fmax(fabs(by_latency), fabs(by_load)) < least)
		return false;
	/* Callers that wait make fewer calls, and that gives them none of their time back. */
	if (change->stuck || by_latency > 0)
		by_load = fmax(by_load, 0);
	change->delay = by_latency + by_load;
	if (change->stuck)
		change->delay = fmax(change->delay, 0) + fmin(now->stuck, now->covered * 1e9);
	return true;
}

static const char *why_not_comparable(const struct profile_comparison *comparison,
				      const struct op_profile *now, const struct op_profile *before)
{
	if (now->covered <= 0)
		return "they were not measured in this window";
	if (before->covered <= 0)
		return comparison->before->truncated
			       ? "the earlier side did not measure them, or left them out"
			       : "they were not measured on the earlier side";
	if (fmin(now->covered, before->covered) < LEAST_COVERED_SECONDS)
		return "one side measured them for only a moment";
	return now->partial != before->partial ? "one side counted only some of them" : NULL;
}

static void compare_mount(struct profile_comparison *comparison, const char *mount)
{
	static const struct mount_profile absent;
	const struct mount_profile *now = profile_mount(comparison->now, mount);
	const struct mount_profile *before = profile_mount(comparison->before, mount);

	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		struct change change = { mount, op, .now = &(now ? now : &absent)->ops[op],
					 .before = &(before ? before : &absent)->ops[op] };
		const char *reason = why_not_comparable(comparison, change.now, change.before);
		bool busy = op_is_busy(change.now) || op_is_busy(change.before);

		if (reason && busy)
			*BUFFER_PUSH(&comparison->omissions, struct omission) =
				(struct omission){ mount, op, reason };
		if (reason)
			continue;
		comparison->compared++;
		comparison->compared_busy += busy;
		if (!busy || !judge(&change))
			continue;
		change.cause = cause_of(comparison, &change);
		*BUFFER_PUSH(&comparison->changes, struct change) = change;
	}
}

/* Losses first, then gains; of each, the largest first. */
static int by_delay(const void *left, const void *right)
{
	double a = ((const struct change *)left)->delay, b = ((const struct change *)right)->delay;

	if ((a > 0) != (b > 0))
		return a > 0 ? -1 : 1;
	return (fabs(b) > fabs(a)) - (fabs(b) < fabs(a));
}

struct profile_comparison profiles_compare(const struct profile *now, const struct profile *before)
{
	struct profile_comparison comparison = { .now = now, .before = before };

	BUFFER_FOR_EACH (const struct mount_profile, mount, &now->mounts)
		compare_mount(&comparison, mount->mount);
	BUFFER_FOR_EACH (const struct mount_profile, mount, &before->mounts)
		if (!profile_mount(now, mount->mount))
			compare_mount(&comparison, mount->mount);
	if (comparison.changes.length)
		qsort(comparison.changes.data, BUFFER_COUNT(&comparison.changes, struct change),
		      sizeof(struct change), by_delay);
	return comparison;
}

void profile_comparison_release(struct profile_comparison *comparison)
{
	buffer_release(&comparison->changes);
	buffer_release(&comparison->omissions);
}
