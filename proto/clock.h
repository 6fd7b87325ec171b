/* SPDX-License-Identifier: MIT */
/* The daemon times everything on CLOCK_MONOTONIC, as BPF does, and converts only to answer. */
#ifndef IOLENS_CLOCK_H
#define IOLENS_CLOCK_H

#include <stdint.h>
#include <time.h>

#include "proto/moment.h"

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline struct moment moment_now(void)
{
	return (struct moment){ monotonic_ns(), (double)clock_ns(CLOCK_REALTIME) / 1e9 };
}

#endif
