/* SPDX-License-Identifier: MIT */
/* A replay in the making. The state is read first, since the steps cannot be named without it. */
#ifndef IOLENS_REPLAY_LOADING_H
#define IOLENS_REPLAY_LOADING_H

#include "daemon/archive/replay/replay.h"
#include "daemon/recording/coverage_changes.h"
#include "daemon/recording/store/history.h"

struct read_change {
	enum collector_id collector;
	int64_t from_ns, clock_ns;
	uint64_t state;
};

/* The latest record about one thing, with the changes of coverage from all of them. */
struct subject {
	cJSON *record;
	char *key;
	int64_t clock_ns;
	struct buffer coverage, running; /* of struct read_change */
};

enum subject_kind {
	ABOUT_RUN,
	ABOUT_COVERAGE,
	ABOUT_METRIC,
	ABOUT_FILESYSTEM,
	ABOUT_DISK,
	ABOUT_MOUNT_EVENT,
	ABOUT_PRESENT,
	ABOUT_COUNT,
};

struct read_step {
	struct step step;
	size_t level;
};

struct fsid_pair {
	uint32_t own, fsid;
};

struct read_run {
	struct run *run;
	bool is_last, damaged;
	struct buffer subjects[ABOUT_COUNT];
	struct buffer states[COLLECTOR_COUNT]; /* of const struct coverage_state *, by number */
	struct buffer fsids;                   /* of struct fsid_pair, by its own */
	struct buffer steps;                   /* in its own seconds */
	struct buffer held;                    /* choice.c's */
	struct step totals;                    /* without segments: it has none */
	int64_t started_ns;
};

struct choice {
	const struct holding *holding;
	struct read_run *run;
};

struct loading {
	struct source *source;
	struct replay *replay;
	struct recording *recording;
	struct buffer runs;                  /* of struct read_run, one for each of the source's */
	struct buffer chosen;                /* of struct choice, in the order of the files */
	struct buffer slow, stuck;           /* calls.c's */
	struct buffer usage[USAGE_OF_COUNT]; /* usage.c's */
	uint64_t bytes;                      /* held outside the store, roughly */
	uint64_t frames;                     /* of records, read so far */
	bool has_totals;
};

/* choice.c */
void holdings_choose(struct loading *loading, bool prefer_hourly);
bool is_wanted(const struct loading *loading, const struct read_run *run, struct period own);

/* subjects.c */
/* NULL for a run that has no place on the timeline. */
struct read_run *read_run_of(const struct loading *loading, const char *instance);
/* Takes over the record. */
void run_add_subject(struct read_run *run, cJSON *record, int64_t clock_ns);
void run_release_subjects(struct read_run *run);
/* Of a kind that a run has one of. NULL when it has none. */
const struct subject *subject_of(const struct read_run *run, enum subject_kind kind);
struct member_reading reading_of(const struct loading *loading, const struct read_run *run);

/* catalogue.c */
void catalogue_build(struct loading *loading);
/* Adds what the run's version of iolens did not measure of this collector's metrics. */
void catalogue_shortfalls(const struct loading *loading, const struct read_run *run,
			  enum collector_id collector, struct buffer *shortfalls);

/* coverage.c */
struct coverage coverage_take(struct loading *loading, const cJSON *object);
/* Goes on with a history that earlier runs have begun. */
void coverage_append(struct loading *loading, struct read_run *run, const struct buffer *changes,
		     struct coverage_history *history);
/* Says that a subject was away from then on, for each collector that covered it. */
void coverage_suspend(struct loading *loading, struct coverage_history *history, int64_t from_ns,
		      const char *reason);
/* The host's, and when collectors were on. After the steps, since it tells of their gaps. */
void coverage_build(struct loading *loading);

/* filesystems.c */
void filesystems_build(struct loading *loading);
uint32_t fsid_in_replay(const struct read_run *run, uint64_t own);
void known_mounts_release(struct buffer *mounts);

/* step.c */
/* False when the record is not a sound step. */
bool step_take(struct loading *loading, const struct read_run *run, const cJSON *record,
	       struct step *step);

/* layout.c */
/* Merges a run's steps into hours, and drops those that hours hold. */
void steps_roll_up(struct store *store, struct buffer *steps);
/* Makes the store's levels out of every run's steps, and finds the gaps. */
void steps_lay_out(struct loading *loading);

/* usage.c */
void usage_take(struct loading *loading, const struct read_run *run, enum usage_of of,
		const cJSON *record);
void usage_build(struct loading *loading);

/* calls.c */
void calls_take(struct loading *loading, const struct read_run *run, const cJSON *record,
		int64_t clock_ns);
void calls_build(struct loading *loading);

#endif
