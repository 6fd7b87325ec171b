/* SPDX-License-Identifier: MIT */
/* Makes the profile of a request's window from its recording, a piece at a time. */
#ifndef IOLENS_DIFF_PROFILER_H
#define IOLENS_DIFF_PROFILER_H

#include "daemon/answers/call_view.h"
#include "daemon/answers/diff/profile.h"
#include "daemon/answers/query/batch.h"

/* Starts zeroed, and must not move. */
struct profiler {
	struct profile profile;
	struct metric labels; /* those of fs.latency, with every operation */
	struct call_view view;
	struct span window;
	struct batch batch;
};

/* Reads the filters and the times. Release it after a failure too. */
int profiler_start(struct profiler *profiler, const struct request *request,
		   struct rpc_error *error);
/* Returns 1 for more, 0 when the profile is whole, or rpc_fail(). */
int profiler_work(struct profiler *profiler, struct rpc_error *error);
void profiler_release(struct profiler *profiler);

#endif
