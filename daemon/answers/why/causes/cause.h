/* SPDX-License-Identifier: MIT */
/* A cause: its evidence and blame, its words and its gaps. Each has the file of its name. */
#ifndef IOLENS_WHY_CAUSE_H
#define IOLENS_WHY_CAUSE_H

#include "daemon/answers/why/evidence.h"
#include "daemon/answers/why/wording.h"

/* Troubles with this root are one incident when they share it. */
enum reach {
	REACH_DISK,
	REACH_FILESYSTEM,
	REACH_LIMIT, /* the same cgroup's, or none and then the host */
};

struct cause_rule {
	const char *name;
	const char *phrase; /* completes "the time was spent ..." */
	enum reach reach;
	/*
	 * Adds to the verdict what holds `who` up here, and may follow the chain further. False
	 * when nothing is amiss here, so that it is no link.
	 */
	bool (*judge)(struct finding *finding, struct who who);
	void (*explain)(struct prose *prose, const struct finding *finding); /* may be NULL */
	/* Of the root: the rest of a sentence that begins "Next: ". */
	void (*advise)(struct prose *prose, const struct finding *finding);
	void (*find_gaps)(const struct finding *finding); /* may be NULL */
};

extern const struct cause_rule cpu_cause, runq_cause, quota_cause, disk_cause, volume_cause,
	journal_cause, dirty_cause, network_cause, lock_cause, freeze_cause, memory_cause,
	throttle_cause, fuse_cause, errors_cause, other_cause;
extern const struct cause_rule *const measured_causes[CAUSE_COUNT];

/* Adds a link to the chain, and takes it back if the rule finds nothing. */
bool chain_follow(struct finding *finding, const struct cause_rule *rule, struct who who);
const struct cause_rule *finding_root(const struct finding *finding);
bool chain_has(const struct finding *finding, const struct cause_rule *rule);

/* Sets the cause of requests whose time is not split, from the layers beneath them. */
void infer_cause(struct finding *finding, struct who who);

/* What one cause asks of another. */
bool device_has_slowed(const struct finding *finding, const struct device *device);
/* Blames the load on a disk or a volume, or else the device itself. False if neither is amiss. */
bool judge_device(struct finding *finding, const struct device *device);
bool volume_adds_time(const struct finding *finding);
/* Whether it does as much I/O as an io.max of its own, or above it, allows. */
bool is_at_io_limit(struct finding *finding, struct who who);
/* Whether its cgroup reads again what a memory limit has made it drop. Notes the limit. */
bool note_thrashing(struct finding *finding, struct who who);
/* Sets the verdict's quota from those of the waiters, or from that of one who is none. */
void find_quota(struct finding *finding, const struct who *holder);
/* The end of the advice for a load that was blamed. False if none was. */
bool advise_on_load(struct prose *prose, const struct finding *finding);

/* For find_gaps: of the evidence from that metric, if any was asked for. */
void gap_in_evidence(const struct finding *finding, const struct metric *metric, const char *what);
void gap_in_finding(const struct finding *finding, const char *what, const char *reason);

#endif
