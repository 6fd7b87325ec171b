// SPDX-License-Identifier: MIT
/* The result of `diff`: its fields, and the same in sentences. */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "daemon/answers/diff/comparison.h"
#include "proto/memory.h"

#define MOST_CHANGES 20
#define MOST_OMISSIONS 100
#define MOST_ALIKE_RATIO 1.5
/* json_put_rounded() counts thousandths in 64 bits. */
#define LARGEST_ROUNDED 9e15

static const char *const trend_names[] = {
	[TREND_UNKNOWN] = NULL, [TREND_SAME] = "same", [TREND_UP] = "up", [TREND_DOWN] = "down"
};

__attribute__((format(printf, 3, 4))) static void put_sentence(struct buffer *out, const char *name,
							       const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	json_put_text(out, name, text);
	free(text);
}

static bool are_alike(double a, double b)
{
	return fmax(a, b) <= MOST_ALIKE_RATIO * fmin(a, b);
}

static const char *headline_of(const struct change *change)
{
	static const char *const headlines[][4] = {
		[TREND_UNKNOWN] = { [TREND_UP] = "is new", [TREND_DOWN] = "has stopped" },
		[TREND_SAME] = { [TREND_UP] = "has more load, at a like latency",
				 [TREND_DOWN] = "has less load, at a like latency" },
		[TREND_UP] = { [TREND_SAME] = "is slower, at a like rate of calls",
			       [TREND_UP] = "is slower, under more load",
			       [TREND_DOWN] = "is slower, and fewer calls are made" },
		[TREND_DOWN] = { [TREND_SAME] = "is faster, at a like rate of calls",
				 [TREND_UP] = "is faster, under more load",
				 [TREND_DOWN] = "is faster, under less load" },
	};
	const struct op_profile *now = change->now, *before = change->before;

	if (change->stuck)
		return "is stuck";
	/* A figure that is far off, but too noisy to judge, must not be called alike. */
	if (change->load == TREND_SAME && !are_alike(op_rate(now), op_rate(before)))
		return change->latency == TREND_UP ? "is slower" : "is faster";
	if (change->latency == TREND_SAME && !are_alike(op_mean(now), op_mean(before)))
		return change->load == TREND_UP ? "has more load" : "has less load";
	return headlines[change->latency][change->load];
}

static void put_size_line(struct buffer *out, const struct change *change)
{
	double now = change->now->bytes / change->now->count;
	double before = change->before->bytes / change->before->count;

	if (!are_alike(now, before))
		put_sentence(out, NULL, "Size: %s a call, against %s before.",
			     format_size(now).text, format_size(before).text);
}

static void put_cause_line(struct buffer *out, const struct change *change)
{
	const struct op_profile *now = change->now, *before = change->before;
	bool by_call = change->latency == TREND_UP || change->latency == TREND_DOWN;
	double is = now->cause_ns[change->cause] / (by_call ? now->count : now->covered);
	double was = before->cause_ns[change->cause] / (by_call ? before->count : before->covered);

	put_sentence(out, NULL, "Cause: %s %s most, to %s a %s from %s.",
		     cause_names[change->cause], is > was ? "grew" : "shrank",
		     format_duration(is).text, by_call ? "call" : "second",
		     format_duration(was).text);
}

static void put_lines(struct buffer *out, const struct change *change)
{
	const struct op_profile *now = change->now, *before = change->before;

	json_open_list(out, "lines");
	if (change->stuck)
		put_sentence(out, NULL, "A call had not returned after %s: see `iolens stuck`.",
			     format_duration(now->stuck).text);
	if (change->latency != TREND_UNKNOWN)
		put_sentence(out, NULL, "Latency: mean %s and p99 %s, against %s and %s before.",
			     format_duration(op_mean(now)).text, format_duration(now->p99).text,
			     format_duration(op_mean(before)).text,
			     format_duration(before->p99).text);
	put_sentence(out, NULL, "Load: %s calls a second, against %s before.",
		     format_count(op_rate(now)).text, format_count(op_rate(before)).text);
	if (change->latency != TREND_UNKNOWN)
		put_size_line(out, change);
	if (change->cause < CAUSE_COUNT)
		put_cause_line(out, change);
	json_close_list(out);
}

static void put_side(struct buffer *out, const char *name, const struct op_profile *op)
{
	json_open_object(out, name);
	json_put_rounded(out, "covered", op->covered);
	json_put_u64(out, "count", (uint64_t)op->count);
	json_put_rounded(out, "rate", op_rate(op));
	json_put_u64(out, "sum", (uint64_t)op->sum);
	json_put_u64_if(out, "mean", op->count > 0, (uint64_t)op_mean(op));
	json_put_u64_if(out, "p99", op->count > 0, (uint64_t)op->p99);
	json_put_u64(out, "bytes", (uint64_t)op->bytes);
	json_close_object(out);
}

static void put_change(struct buffer *out, const struct change *change)
{
	json_open_object(out, NULL);
	json_put_text(out, "mount", change->mount);
	json_put_text(out, "op", fs_op_names[change->op]);
	json_put_text(out, "latency", trend_names[change->latency]);
	json_put_text(out, "load", trend_names[change->load]);
	json_put_bool(out, "stuck", change->stuck);
	json_put_text(out, "cause", cause_names[change->cause]);
	json_put_rounded(out, "delay",
			 round(fmax(-LARGEST_ROUNDED, fmin(change->delay, LARGEST_ROUNDED))));
	put_side(out, "now", change->now);
	put_side(out, "before", change->before);
	put_sentence(out, "headline", "%s on %s %s: %s %s.", fs_op_names[change->op], change->mount,
		     headline_of(change), format_duration(fabs(change->delay)).text,
		     change->delay > 0 ? "lost" : "gained");
	put_lines(out, change);
	json_close_object(out);
}

static void put_omissions(struct buffer *out, const struct buffer *omissions)
{
	size_t count = 0;

	json_open_list(out, "uncompared");
	BUFFER_FOR_EACH (const struct omission, omission, omissions) {
		if (count++ == MOST_OMISSIONS)
			break;
		json_open_object(out, NULL);
		json_put_text(out, "mount", omission->mount);
		json_put_text(out, "op", fs_op_names[omission->op]);
		json_put_text(out, "reason", omission->reason);
		json_close_object(out);
	}
	json_close_list(out);
}

/* That idle operations stayed idle is no all-clear, when all the calls were elsewhere. */
static const char *verdict_of(const struct profile_comparison *comparison)
{
	if (comparison->changes.length)
		return "changed";
	if (!comparison->compared || (!comparison->compared_busy && comparison->omissions.length))
		return "unknown";
	return "same";
}

static void put_span(struct buffer *out, const char *name, const struct profile *profile)
{
	json_open_object(out, name);
	profile_put_span(out, profile);
	json_close_object(out);
}

void profile_comparison_put(struct buffer *out, const struct profile_comparison *comparison)
{
	const struct change *changes = BUFFER_ITEMS(&comparison->changes, struct change);
	size_t count = BUFFER_COUNT(&comparison->changes, struct change);

	json_open_object(out, NULL);
	json_put_text(out, "verdict", verdict_of(comparison));
	put_span(out, "now", comparison->now);
	put_span(out, "before", comparison->before);
	json_put_u64(out, "compared", comparison->compared_busy);
	json_put_bool(out, "truncated",
		      count > MOST_CHANGES || BUFFER_COUNT(&comparison->omissions,
							   struct omission) > MOST_OMISSIONS);
	json_open_list(out, "changes");
	for (size_t i = 0; i < count && i < MOST_CHANGES; i++)
		put_change(out, &changes[i]);
	json_close_list(out);
	put_omissions(out, &comparison->omissions);
	json_close_object(out);
}
