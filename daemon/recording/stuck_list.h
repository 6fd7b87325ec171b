/* SPDX-License-Identifier: MIT */
/* Calls that are stuck now, and those that were. */
#ifndef IOLENS_STUCK_LIST_H
#define IOLENS_STUCK_LIST_H

#include "daemon/recording/call_log.h"
#include "proto/moment.h"

/* Of each part. The rest are folded: see calls_fold(). */
#define STUCK_LISTED 4096

struct stuck_call {
	struct call_identity call;
	uint64_t since_ns; /* with the tid, the same in every tick that sees this call */
	enum cause waiting;
};

/* Each part of the list is looked for in its own way, and is replaced without the other. */
enum stuck_part {
	STUCK_TASKS = 1,
	STUCK_REQUESTS = 2, /* the calls of KIND_ASYNC */
};

/* Starts zeroed, but for the budget of `ended`. */
struct stuck_list {
	struct call_record **now; /* by tid */
	size_t now_count;
	unsigned int truncated; /* the parts that are */
	uint64_t first_truncated_ns, last_truncated_ns;
	struct call_log ended;
};

struct stuck_calls {
	const struct call_record **calls; /* longest first; valid until the list next changes */
	size_t count;
	bool truncated; /* there may have been more than these and their `left_out` */
	bool thinned;   /* of the period's calls, only some were kept */
};

static inline uint64_t stuck_call_age(const struct stuck_call *call, uint64_t now_ns)
{
	return now_ns > call->since_ns ? now_ns - call->since_ns : 0;
}

/* At each tick: everything that is stuck now. */
void stuck_list_update(struct stuck_list *list, const struct stuck_call *calls, size_t count,
		       bool truncated, uint64_t now_ns);
/* The same for some of the parts, to which all these calls belong. */
void stuck_list_update_parts(struct stuck_list *list, unsigned int parts,
			     const struct stuck_call *calls, size_t count, bool truncated,
			     uint64_t now_ns);
/* In place of an update, when the tasks could not be looked at: none is taken to have ended. */
void stuck_list_miss_update(struct stuck_list *list, uint64_t now_ns);
/* Release `calls` with free(). */
struct stuck_calls stuck_calls_now(const struct stuck_list *list);
/* Those that were stuck at some time in the period, ongoing or not. */
struct stuck_calls stuck_calls_during(const struct stuck_list *list, struct period period);
void stuck_list_clear(struct stuck_list *list);

#endif
