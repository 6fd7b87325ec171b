/* SPDX-License-Identifier: MIT */
/* Single calls, as the fs collector hands them to the event log. */
#ifndef IOLENS_EVENTS_H
#define IOLENS_EVENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/names.h"

/* Strings are label values, and last only for the call that is given them. */
struct call_identity {
	uint32_t fsid;    /* 0 when unknown */
	enum fs_op op;    /* OP_COUNT when unknown */
	const char *path; /* NULL when unknown; starts with "…" when cut */
	bool path_cut;
	uint64_t inode; /* 0 when unknown */
	uint32_t pid, tid, uid;
	const char *cgroup;
	const char *app;
};

struct slow_call {
	struct call_identity call;
	enum fs_io io;
	uint64_t end_ns;
	uint64_t duration_ns;
	uint64_t bytes;
	const char *error; /* an errno name, or NULL */
	uint64_t cause_ns[CAUSE_COUNT];
};

struct stuck_call {
	struct call_identity call;
	uint64_t since_ns; /* with the tid, the same in every tick that sees this call */
	enum cause waiting;
};

void slow_log_add(const struct slow_call *call);
/* At each tick: everything that is stuck now. */
void stuck_list_update(const struct stuck_call *calls, size_t count, bool truncated,
		       uint64_t now_ns);

#endif
