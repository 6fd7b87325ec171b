/* SPDX-License-Identifier: MIT */
/* One trouble: what was slow, for whom, and what the evidence says of its cause. */
#ifndef IOLENS_WHY_FINDING_H
#define IOLENS_WHY_FINDING_H

#include "daemon/answers/why/breakdown.h"
#include "daemon/answers/why/episode.h"
#include "daemon/answers/why/words.h"

#define MAX_NAMED 5 /* waiters, neighbours or stuck calls of one finding */
#define MAX_WAITERS 16
#define MAX_ALSO 8
#define MAX_LINKS 4
#define MAX_SETTINGS 6

struct cause_rule;
struct report;

struct waiter {
	struct who who; /* points into the finding's evidence or stuck calls */
	const struct activity *activity;
	uint64_t waited_ns; /* for the finding's cause; 0 where only things were counted */
	uint64_t count;     /* of its failed calls, or its requests */
	uint64_t cause_ns[CAUSE_COUNT];
	struct figures calls, calls_before;
};

enum resource {
	RESOURCE_FILESYSTEM,
	RESOURCE_DISK,
	RESOURCE_CPU,
	RESOURCE_LOCK,
};

/* Someone's part of what a resource was doing. */
struct load {
	struct who who;     /* NULL: nobody's */
	const char *origin; /* of a disk's requests, or NULL */
	const char *op;     /* the same: what most of them were */
	enum resource resource;
	uint32_t fsid; /* where the load was, if that is known */
	enum metric_unit unit;
	uint64_t amount;
	double share;
};

struct load_list {
	struct load loads[MAX_NAMED];
	size_t count;
};

/* A file that sets a limit, and its value at the time. */
struct setting {
	const char *cgroup; /* whose file it is; empty for the host's */
	const char *file;   /* NULL: there is none */
	const char *value;  /* NULL: it was not recorded */
};

struct quota {
	const char *cgroup; /* the waiter's own, or one above it; NULL: none was throttled */
	uint64_t throttled_ns;
	double seconds;
	bool reached; /* the throttling accounts for most of the waiting for a CPU */
};

/* What the causes make of the evidence. Its strings point into that. */
struct verdict {
	const struct cause_rule *chain[MAX_LINKS]; /* from what was waited for to the root */
	size_t links;
	struct load_list neighbours, holders, unowned;
	struct load own_load;
	struct load heaviest;        /* the largest load, which need not be to blame */
	double rate, rate_before;    /* requests a second; the second is negative when unknown */
	bool load_is_new, only_busy; /* the second: a waiter's own bulk work, and nobody suffers */
	const char *slow_device;
	bool is_suspended;
	struct setting limit, settings[MAX_SETTINGS];
	size_t setting_count;
	struct quota quota;
	const char *thrashing; /* a cgroup that reads again what its memory limit evicted */
	uint64_t limit_hits;
};

/* The disk, or the volume, beneath a finding that took the most time. */
struct device {
	const char *name, *op;          /* NULL: there is none, or it completed nothing */
	double mean_ns, mean_before_ns; /* with the time in its queue; 0: unknown */
	double count, bytes;            /* of all its operations */
	double depth;                   /* how many requests it held, on average */
	double line_ns;                 /* for requests of this size */
};

struct holding {
	char *cgroup, *app;
	uint64_t held_ns;   /* for how long calls waited for it */
	uint64_t others_ns; /* the part of it that was not its own threads' */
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

/* Whose time the cause's share is of. */
enum share_base {
	SHARE_OF_TIME,
	SHARE_OF_ADDED_TIME, /* beyond what the same calls took before */
	SHARE_OF_SLOW_CALLS,
	SHARE_OF_WAITING, /* all but the time on a CPU */
	SHARE_OF_STUCK,
	SHARE_INFERRED, /* the time is not split, and the cause is told from the layers beneath */
};

struct finding {
	struct report *report;
	struct activity activity;
	struct episode episode;
	struct span span; /* the part of the window that the figures are about */
	struct slow_sample sample;
	struct stuck_group stuck;
	struct buffer holdings; /* of struct holding */

	struct buffer evidence; /* see evidence.h */
	bool awaits_evidence;
	/* These point into it, and are never NULL. */
	const struct breakdown *calls, *calls_by_io, *errors;
	const struct breakdown *disk_times, *disk_queues, *disk_sizes, *disk_errors, *disk_ages;
	const struct breakdown *volume_times, *journal, *run_queue;

	struct buffer disks; /* of struct disk_use */
	struct device disk, volume;
	const char *hung_disk;
	uint64_t hung_ns;

	uint64_t cause_ns[CAUSE_COUNT]; /* of all its calls */
	uint64_t split_ns[CAUSE_COUNT]; /* of the share's base; the cause is the largest */
	enum share_base share_base;
	enum cause cause;
	double share;
	struct waiter waiters[MAX_WAITERS];
	size_t waiter_count;
	struct verdict verdict;

	bool is_a_culprit;  /* its main waiter is blamed in another finding */
	struct buffer also; /* of struct finding *: the same incident, seen elsewhere */
};

/* The caller sets its episode and span. */
struct finding *finding_new(struct report *report, const struct activity *activity);
void finding_free(struct finding *finding);
void slow_sample_clear(struct slow_sample *sample);
void stuck_group_clear(struct stuck_group *group);
/* Notes who held the lock that a call waited for. */
void finding_add_holder(struct finding *finding, const struct call_identity *call, uint64_t ns);

const struct source *finding_source(const struct finding *finding);
const struct recording *finding_recording(const struct finding *finding);
/* NULL for none, or for one that has been forgotten since. */
const struct filesystem *finding_filesystem(const struct finding *finding);
double finding_seconds(const struct finding *finding);
/* Its calls of the kind that suffered most. */
struct breakdown_row finding_calls(const struct finding *finding);
/* Whether those take no longer than they did before. */
bool finding_is_no_slower(const struct finding *finding);
/* It was already there when measuring began. */
bool finding_may_be_older(const struct finding *finding);
/* Of the troubles that it has taken in, one for each activity but its own. */
size_t finding_other_activities(const struct finding *finding,
				const struct finding *parts[MAX_ALSO]);
bool finding_blames(const struct finding *finding, struct who who);
bool findings_share_a_disk(const struct finding *a, const struct finding *b);
bool load_list_has(const struct load_list *list, struct who who);
void load_list_add(struct load_list *list, struct load load);

void cause_times_of(const struct breakdown *by_cause, uint64_t cause_ns[CAUSE_COUNT]);
uint64_t cause_total(const uint64_t cause_ns[CAUSE_COUNT]);
enum cause largest_cause(const uint64_t cause_ns[CAUSE_COUNT]);

#endif
