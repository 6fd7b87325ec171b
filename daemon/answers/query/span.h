/* SPDX-License-Identifier: MIT */
/* The time parameters `window`, `start` and `end`, on the monotonic clock. */
#ifndef IOLENS_QUERY_SPAN_H
#define IOLENS_QUERY_SPAN_H

#include <stdbool.h>

#include "proto/moment.h"
#include "proto/errors.h"

#define DEFAULT_WINDOW_SECONDS 60

/* (start_ns, end_ns]. Signed, since a time before the host booted is negative. */
struct span {
	int64_t start_ns, end_ns;
	bool given;    /* there was a time parameter */
	bool trailing; /* a window alone: a query ends it at the last tick */
	bool total;    /* since the daemon started; start_ns is 0 */
};

/* params may be NULL. Without a time parameter, the span is the default window. */
int span_parse(struct span *span, const cJSON *params, struct moment now, struct rpc_error *error);
struct span span_last(double seconds, struct moment now);
struct span span_between(int64_t start_ns, int64_t end_ns);

static inline struct period span_period(struct span span)
{
	return (struct period){ span.start_ns, span.end_ns };
}

/* What its mount points are looked up in. The running totals are of what is there now. */
static inline struct period span_mounts(struct span span)
{
	return span.total ? period_present() : span_period(span);
}

static inline bool span_holds(const struct span *span, uint64_t time_ns)
{
	return (int64_t)time_ns > span->start_ns && (int64_t)time_ns <= span->end_ns;
}

#endif
