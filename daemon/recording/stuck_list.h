/* SPDX-License-Identifier: MIT */
/* Calls that are stuck now, and those that were. */
#ifndef IOLENS_STUCK_LIST_H
#define IOLENS_STUCK_LIST_H

#include "daemon/recording/call_log.h"

struct stuck_calls {
	const struct call_record **calls; /* longest first; valid until the loop's next turn */
	size_t count;
	bool truncated; /* the kernel had more than it could list */
	bool thinned;   /* of the span's calls, only the longest were kept */
};

/* Release `calls` with free(). */
struct stuck_calls stuck_calls_now(void);
/* Those that were stuck at some time in (start_ns, end_ns], ongoing or not. */
struct stuck_calls stuck_calls_between(int64_t start_ns, int64_t end_ns);
void stuck_list_clear(void);

#endif
