/* SPDX-License-Identifier: MIT */
/*
 * What `why` has found out. The stages below fill it in; the wording and the JSON only read it.
 */
#ifndef IOLENS_WHY_REPORT_H
#define IOLENS_WHY_REPORT_H

#include "daemon/answers/why/finding.h"

#define MAX_FINDINGS 8

/* An activity that is worth being looked at step by step. */
struct suspect {
	struct activity activity;
	struct period life; /* of its place: a disk's name is given again to another */
	struct timeline timeline;
};

/* Something that could not be seen. */
struct gap {
	char *what, *reason;
	bool partial;
	bool bears; /* it could have changed the answer */
};

struct report {
	struct batch batch;
	struct call_view view;
	int64_t history_start_ns;
	struct span window;
	struct rpc_error unmeasured; /* why no call of the window was timed, if that is known */

	struct figures calls; /* these two are of fs.latency's operations alone */
	struct breakdown causes;
	struct breakdown other_calls, waits, async_requests, submissions;
	struct breakdown refaults;                      /* by cgroup */
	struct breakdown cpu_waits, cpu_users, callers; /* by cgroup and app */
	struct breakdown seen[SOURCE_COUNT];            /* by place and act */
	struct breakdown seen_by_who[SOURCE_COUNT];     /* and by cgroup and app */
	struct buffer suspects;                         /* of struct suspect */
	struct buffer troubles;                         /* of struct finding *, which it owns */
	struct finding *findings[MAX_FINDINGS];         /* those that lead an incident */
	size_t finding_count;
	const struct finding *busy; /* one whose slowness is only its own bulk work */
	bool truncated;

	struct slow_sample slow;     /* every kept call of the window */
	struct stuck_group unplaced; /* stuck on something unknown, and not made a finding */
	struct buffer gaps;          /* of struct gap */
};

/* The stages, in order. Each may add queries to the batch, which are answered before the next. */
void survey_ask(struct report *report);
void suspects_pick(struct report *report);
void suspects_pick_by_who(struct report *report);
void timelines_ask(struct report *report);
void troubles_find(struct report *report);
void stuck_calls_add(struct report *report);
void troubles_limit(struct report *report);
/* These are run again until they ask for no more evidence. */
void waiters_find(struct finding *finding);
void devices_find(struct finding *finding);
void verdict_reach(struct finding *finding);
void findings_gather(struct report *report);
void starved_ask_waits(struct report *report);
void starved_ask_work(struct report *report);
void starved_find(struct report *report);
void gaps_find(struct report *report);
void report_put(struct buffer *out, const struct report *report);

/* NULL for one that is not known, or has been forgotten since. */
const struct filesystem *report_filesystem(const struct report *report, uint32_t fsid);
/* Of its window, with its filter. */
struct query *report_query(const struct report *report, const struct metric *metric);
/* Seconds of the window in which calls were timed; in which they were, or waits were seen. */
double report_timed(const struct report *report);
double report_covered(const struct report *report);
/* The survey's row for an activity, or NULL. */
const struct breakdown_row *report_seen(const struct report *report,
					const struct activity *activity);
/* Whether it is one program's reading, whose cgroup has read evicted pages again. */
bool report_has_refaults_of(const struct report *report, const struct activity *activity);
/* Of an operation's timed calls, as rows of fsid and op: the most suspicious first. Free it. */
const struct breakdown_row **report_operations(const struct report *report, size_t *count);
/* Far above the others for an activity with long calls; a merely busy one comes after those. */
double suspicion_of(const struct breakdown_row *row);
void report_add_gap(struct report *report, struct gap gap);
void report_clear(struct report *report);

#endif
