/* SPDX-License-Identifier: MIT */
/* What differs between two profiles by more than chance, and by enough to matter. */
#ifndef IOLENS_DIFF_COMPARISON_H
#define IOLENS_DIFF_COMPARISON_H

#include "daemon/answers/diff/profile.h"

enum trend {
	TREND_UNKNOWN, /* of latency: a side had no calls */
	TREND_SAME,
	TREND_UP,
	TREND_DOWN,
};

/* One operation on one mount point. It points into the two profiles. */
struct change {
	const char *mount;
	enum fs_op op;
	const struct op_profile *now, *before;
	enum trend load, latency;
	bool stuck;       /* a call hangs, as none did before */
	double delay;     /* ns that the window lost by it; negative when it gained */
	enum cause cause; /* whose time moved most in that direction; CAUSE_COUNT: not known */
};

/* Calls that one side measured, and the other did not, or not as fully. */
struct omission {
	const char *mount;
	enum fs_op op;
	const char *reason;
};

struct profile_comparison {
	const struct profile *now, *before;
	struct buffer changes;   /* of struct change, the largest delay first */
	struct buffer omissions; /* of struct omission */
	size_t compared, compared_busy;
};

/* The profiles must outlast it. */
struct profile_comparison profiles_compare(const struct profile *now, const struct profile *before);
void profile_comparison_release(struct profile_comparison *comparison);

/* The result of `diff`: comparison_json.c */
void profile_comparison_put(struct buffer *out, const struct profile_comparison *comparison);

static inline double op_rate(const struct op_profile *op)
{
	return op->count / op->covered;
}

static inline double op_mean(const struct op_profile *op)
{
	return op->count > 0 ? op->sum / op->count : 0;
}

#endif
