/* SPDX-License-Identifier: MIT */
/* A bounded log of single calls: the latest, and a fair share of the older ones. */
#ifndef IOLENS_CALL_LOG_H
#define IOLENS_CALL_LOG_H

#include <stddef.h>

#include "proto/names.h"
#include "proto/units.h"

#define CALL_LOG_LATEST 1000
#define CALL_LOG_LONGEST 5
#define CALL_LOG_PERIOD_NS (120 * NS_PER_SECOND)
#define CALL_LOG_SPAN_NS (24 * 3600 * NS_PER_SECOND)
/* Of a call that was recorded without its path and pid. */
#define UID_HIDDEN UINT32_MAX

enum call_kind {
	KIND_TIMED,
	KIND_WAIT,  /* a task was blocked outside a timed call */
	KIND_ASYNC, /* a request that no task need be waiting for */
	KIND_COUNT,
};

/* Ends with NULL. */
extern const char *const call_kind_names[];

/* Who held the lock that a call waited for. */
struct lock_holder {
	uint32_t pid, uid; /* pid 0: there was none, or the kernel did not record one */
	const char *cgroup;
	const char *app;
	uint32_t inspector_gid; /* as in a call */
};

/* Strings are label values. */
struct call_identity {
	uint32_t fsid;    /* 0 when unknown */
	enum fs_op op;    /* OP_COUNT when unknown */
	enum fs_io io;    /* IO_COUNT when unknown */
	const char *path; /* NULL when unknown; starts with "…" when cut */
	bool path_cut;
	uint64_t inode; /* 0 when unknown */
	uint32_t pid, tid, uid;
	const char *cgroup;
	const char *app;
	enum call_kind kind;
	const char *syscall; /* as wait.latency's `call`; NULL when unknown */
	struct lock_holder holder;
	/* The group that `uid` needed to inspect the process. UINT32_MAX: only root could. */
	uint32_t inspector_gid;
};

struct call_record {
	struct call_identity call;
	uint64_t end_ns; /* when it returned, or was last seen stuck */
	uint64_t duration_ns;
	/* Of a slow call. */
	uint64_t bytes;
	const char *error; /* an errno name, or NULL */
	uint64_t cause_ns[CAUSE_COUNT];
	/* Of a stuck one. */
	enum cause waiting;
	bool ongoing;
	uint32_t left_out; /* more like it are stuck, and had no room in the list */
};

struct call_log_entry;

/* Starts zeroed, but for the budget. */
struct call_log {
	size_t budget_bytes; /* for the calls that are no longer among the latest */
	bool keeps_all;      /* a replay's: nothing is thinned or expires */
	size_t older_bytes;
	uint64_t complete_after_ns; /* every call that ended after this is still here */
	struct call_log_entry *oldest, *newest;
	size_t count;
	uint64_t added;                                 /* calls are numbered from 0 */
	struct call_log_entry *latest[CALL_LOG_LATEST]; /* a ring, by number */
};

/* A copy with its strings in one allocation. Release with free(). */
struct call_record *call_record_copy(const struct call_record *record);
/* For qsort(), of pointers to records. */
int calls_longest_first(const void *left, const void *right);

/* Copies the record and its strings. */
void call_log_add(struct call_log *log, const struct call_record *record);
/* Lets go of the calls that have left the span. The latest stay. */
void call_log_expire(struct call_log *log, uint64_t now_ns);
void call_log_clear(struct call_log *log);
/* Whether calls that ended after this time may have been let go. */
bool call_log_is_thinned(const struct call_log *log, int64_t start_ns);

/* Newest first, then NULL. Valid until the log next changes. */
const struct call_record *call_log_first(const struct call_log *log);
const struct call_record *call_log_next(const struct call_record *record);
/* One of the latest calls, by its number. NULL for any other. */
const struct call_record *call_log_numbered(const struct call_log *log, uint64_t number);

#endif
