/* SPDX-License-Identifier: MIT */
/* Time as an argument, for code that reads no clock. */
#ifndef IOLENS_MOMENT_H
#define IOLENS_MOMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/units.h"

/* One instant on both clocks. */
struct moment {
	uint64_t mono_ns;
	double unix_seconds;
};

/* (start_ns, end_ns] on the monotonic clock. Signed: a time before the host booted is negative. */
struct period {
	int64_t start_ns, end_ns;
};

/* The end of a period that has not ended. */
#define STILL_GOING INT64_MAX

/* A monotonic time as the wall clock of `now` would give it. */
static inline double unix_time_of(uint64_t mono_ns, struct moment now)
{
	return now.unix_seconds + (double)(int64_t)(mono_ns - now.mono_ns) / 1e9;
}

/* From times of which an end of 0 means none yet. */
static inline struct period period_from(uint64_t start_ns, uint64_t end_ns)
{
	return (struct period){ (int64_t)start_ns, end_ns ? (int64_t)end_ns : STILL_GOING };
}

static inline struct period period_always(void)
{
	return (struct period){ INT64_MIN, STILL_GOING };
}

/* Overlaps just what is still going. */
static inline struct period period_present(void)
{
	return (struct period){ STILL_GOING - 1, STILL_GOING };
}

static inline struct period period_common(struct period a, struct period b)
{
	return (struct period){ a.start_ns > b.start_ns ? a.start_ns : b.start_ns,
				a.end_ns < b.end_ns ? a.end_ns : b.end_ns };
}

static inline bool period_is_empty(struct period period)
{
	return period.end_ns <= period.start_ns;
}

static inline bool periods_overlap(struct period a, struct period b)
{
	return !period_is_empty(period_common(a, b));
}

#endif
