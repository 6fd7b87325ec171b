/* SPDX-License-Identifier: MIT */
/*
 * What `why` has found out. The stages below fill it in; the wording and the JSON only read it.
 */
#ifndef IOLENS_WHY_REPORT_H
#define IOLENS_WHY_REPORT_H

#include "daemon/answers/call_view.h"
#include "daemon/answers/why/episode.h"
#include "daemon/answers/why/breakdown.h"

#define MAX_SUSPECTS 12
#define MAX_FINDINGS 8
#define MAX_NAMED 5 /* waiters, neighbours or stuck calls of one finding */

/* An operation on a filesystem that took enough time to be looked at step by step. */
struct suspect {
	uint32_t fsid;
	enum fs_op op;
	struct timeline timeline;
};

struct waiter {
	const char *cgroup, *app; /* these point into the finding's breakdowns or stuck calls */
	uint64_t time_ns;
	uint64_t cause_ns[CAUSE_COUNT];
};

enum load {
	LOAD_BYTES, /* read from or written towards the device */
	LOAD_CALLS, /* of the kinds that reach the device */
	LOAD_CPU,
};

struct neighbour {
	const char *cgroup, *app;
	enum load load;
	uint32_t fsid; /* where the load was; 0 for a CPU's */
	uint64_t amount;
	double share;
};

struct quota {
	const char *cgroup; /* the waiter's own, or one above it; NULL: none was throttled */
	uint64_t throttled_ns;
	bool reached; /* the throttling accounts for most of the waiting for a CPU */
};

/* Calls of the slow log. */
struct slow_sample {
	size_t count;
	uint64_t time_ns;
	uint64_t bulk_ns; /* in calls that were long only because they were large */
	uint64_t cause_ns[CAUSE_COUNT];
	struct call_record *longest;
};

struct stuck_group {
	size_t count, ongoing;
	uint64_t time_ns; /* within the window */
	uint64_t cause_ns[CAUSE_COUNT];
	struct call_record *longest[MAX_NAMED];
};

struct finding {
	struct report *report;
	uint32_t fsid; /* 0: tasks stuck on something unknown */
	enum fs_op op; /* OP_COUNT when unknown */
	struct episode episode;
	struct span span;   /* the part of the window that the figures are about */
	struct span before; /* what they are compared with */
	struct slow_sample sample;
	struct stuck_group stuck;

	struct breakdown calls, calls_by_io;
	struct breakdown causes;                                      /* by cause */
	struct breakdown waiter_times;                                /* by cgroup, app and cause */
	struct breakdown waiter_calls;                                /* by cgroup and app */
	struct breakdown disks, disk_queues, disk_sizes, disk_errors; /* by disk and op */
	struct breakdown journal;                                     /* by phase or kind */
	struct breakdown run_queue;               /* of the waiters' cgroups together */
	struct breakdown cgroup_waits, throttled; /* by cgroup */
	struct breakdown cpu_users, cpu_waits;    /* by cgroup and app */
	struct breakdown load_bytes, earlier_writes, load_calls; /* by cgroup, app and fsid */
	struct breakdown unbuffered_writes, earlier_unbuffered_writes, earlier_disk_sizes;
	struct buffer asked; /* of struct breakdown *: those above that were */

	enum cause cause;
	double cause_share;
	bool cause_is_of_sample; /* the share is of the slow calls' time, and not of all calls' */
	uint64_t cause_ns[CAUSE_COUNT];
	struct waiter waiters[MAX_NAMED];
	size_t waiter_count;
	struct neighbour neighbours[MAX_NAMED];
	size_t neighbour_count;
	struct neighbour own_load; /* a waiter that makes most of the load; its app may be NULL */
	struct quota quota;
	bool is_a_neighbour; /* its main waiter is named in another finding */
};

/* Something that could not be seen. */
struct gap {
	char *what, *reason;
	bool partial;
};

struct report {
	struct batch batch;
	struct call_view view;
	uint64_t threshold_ns[OP_COUNT];
	int64_t history_start_ns;
	struct span window;
	struct rpc_error unmeasured; /* why nothing of the window was, if that is known */

	struct figures calls; /* these two are of fs.latency's operations alone */
	struct breakdown causes;
	struct breakdown operations; /* by fsid and op; the other ones join it after the survey */
	struct breakdown other_operations, other_calls;
	struct breakdown waits, async_requests; /* shown, and not judged */
	struct suspect suspects[MAX_SUSPECTS];
	size_t suspect_count;
	struct finding *findings[MAX_FINDINGS];
	size_t finding_count;
	bool truncated;

	struct slow_sample slow;     /* every kept call of the window */
	struct stuck_group unplaced; /* stuck on something unknown, and not made a finding */
	struct buffer gaps;          /* of struct gap */
};

/* The stages, in order. Each may add queries to the batch, which are answered before the next. */
void survey_ask(struct report *report);
void timelines_ask(struct report *report);
void findings_make(struct report *report);
void waiters_ask(struct finding *finding);
void cause_choose(struct finding *finding);
void surroundings_ask(struct finding *finding);
void blame(struct finding *finding);
void findings_rank(struct report *report);
void gaps_find(struct report *report);
void report_put(struct buffer *out, const struct report *report);

/* NULL for one that is not known, or has been forgotten since. */
const struct filesystem *report_filesystem(const struct report *report, uint32_t fsid);
/* The metrics that hold an operation. */
const struct metric *latency_metric_of(enum fs_op op);
const struct metric *time_metric_of(enum fs_op op);
/* A query about the calls that the caller asked about. */
struct query *report_query(const struct report *report, const struct metric *metric,
			   struct span span);
/* Keeps one of the caller's operations, and leaves the choice of fsids open again. */
void report_narrow(struct query *query, enum fs_op op);
void report_clear(struct report *report);
void finding_free(struct finding *finding);
void slow_sample_clear(struct slow_sample *sample);
void stuck_group_clear(struct stuck_group *group);
/* OP_COUNT, IO_COUNT or CAUSE_COUNT for a name that is not in the list. */
unsigned index_of_name(const char *const *names, const char *name);
uint32_t fsid_of_label(const char *label);
void cause_times_of(const struct breakdown *by_cause, uint64_t cause_ns[CAUSE_COUNT]);
uint64_t cause_total(const uint64_t cause_ns[CAUSE_COUNT]);
enum cause largest_cause(const uint64_t cause_ns[CAUSE_COUNT]);
/* Whether a cgroup and an app stand for someone in particular. */
bool who_is_known(const char *cgroup, const char *app);
bool who_may_be_blamed(const char *cgroup, const char *app);
/* It was already there when measuring began. */
bool finding_may_be_older(const struct finding *finding);
/* The cause as the protocol gives it, which may be "quota". */
const char *finding_cause_name(const struct finding *finding);

#endif
