/* SPDX-License-Identifier: MIT */
/* Where trouble can show: the metrics that `why` goes through, and one activity in them. */
#ifndef IOLENS_WHY_SOURCES_H
#define IOLENS_WHY_SOURCES_H

#include "daemon/answers/call_view.h"
#include "daemon/answers/query/query.h"

enum source_id {
	SOURCE_CALLS,
	SOURCE_OTHER_CALLS,
	SOURCE_ASYNC,
	SOURCE_WAITS,
	SOURCE_BARE_WAITS, /* on no known filesystem */
	SOURCE_ERRORS,
	SOURCE_OTHER_ERRORS,
	SOURCE_ASYNC_ERRORS,
	SOURCE_DISK,
	SOURCE_DISK_ERRORS,
	SOURCE_HUNG_DISK,
	SOURCE_COUNT,
};

enum measure {
	MEASURE_TIMES,    /* a histogram of durations */
	MEASURE_FAILURES, /* a counter */
	MEASURE_AGE,      /* a gauge of the oldest thing that has not ended */
};

struct source {
	const char *name; /* in the protocol */
	const char *noun; /* for one of the things that it counts */
	enum measure measure;
	const struct metric *metric;
	const struct metric *causes; /* NULL: the time is not split */
	const struct metric *bytes;
	const char *place, *act, *lane; /* labels; the last two may be NULL */
	size_t most_suspects;
};

extern const struct source sources[SOURCE_COUNT];

struct who {
	const char *cgroup, *app;
};

#define ACT_SIZE 32
/* A disk that holds a request for this long is hung. */
#define HUNG_NS (2 * NS_PER_SECOND)

/* One operation or system call, on one filesystem or disk. */
struct activity {
	enum source_id source;
	uint32_t fsid;             /* 0: none, or unknown */
	char disk[DISK_NAME_SIZE]; /* of a source that is by disk */
	char act[ACT_SIZE];        /* the value of the source's label; may be empty */
	enum fs_op op;             /* OP_COUNT when it is none */
	struct who who;            /* NULL: everyone. Points into the survey */
};

static inline bool source_is_by_disk(enum source_id source)
{
	return source >= SOURCE_DISK;
}

static inline bool source_is_async(enum source_id source)
{
	return source == SOURCE_ASYNC || source == SOURCE_ASYNC_ERRORS;
}

static inline bool source_is_of_waits(enum source_id source)
{
	return source == SOURCE_WAITS || source == SOURCE_BARE_WAITS;
}

/* `place` and `act` are the values of the source's labels. */
struct activity activity_new(enum source_id source, const char *place, const char *act);
struct activity activity_of_call(const struct call_identity *call);
bool activities_are_alike(const struct activity *a, const struct activity *b);

/* All of a source that the caller asked about, as far as its labels tell. */
struct query *source_query(const struct call_view *view, enum source_id source, struct span span);
/* Of one of the source's metrics. It keeps every place until activity_add_place() is called. */
struct query *activity_query(const struct call_view *view, const struct activity *activity,
			     const struct metric *metric, struct span span);
void activity_add_place(struct query *query, const struct activity *activity);

/* Whether calls that fail with this errno can be a finding. */
bool is_storage_error(const char *name);
/* Whether the caller asked about it, and its time says something about storage. */
bool activity_is_judged(const struct call_view *view, const struct activity *activity);
/* The only filesystem on a disk in a period that the caller asked about, or NULL. */
const struct filesystem *filesystem_on_disk(const struct call_view *view, const char *disk,
					    struct period period);
bool filesystem_has_disk(const struct filesystem *fs, const char *disk);

#endif
