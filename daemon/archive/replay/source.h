/* SPDX-License-Identifier: MIT */
/*
 * A file or a folder of them: which runs of the daemon it holds, and where they lie on one
 * timeline. That is the first boot's monotonic clock, carried on through the later ones.
 */
#ifndef IOLENS_REPLAY_SOURCE_H
#define IOLENS_REPLAY_SOURCE_H

#include "daemon/archive/frames.h"
#include "daemon/recording/members.h"

struct run {
	char instance[17];
	char boot[40];
	char *host, *kernel;   /* NULL until its state has been read */
	struct period own;     /* on its own clock */
	int64_t shift_ns;      /* from there to the timeline */
	int64_t clock_ns;      /* of its latest frame */
	int64_t offset_ns;     /* to Unix time, as of then */
	uint64_t sequence;     /* of its first file */
	int64_t boot_start_ns; /* the Unix time at which the first run of its boot began */
	bool after_reboot;
};

/* What one file holds of one run. */
struct holding {
	size_t file;
	char instance[17];
	struct period own;
	bool exact; /* else it may end sooner */
	bool hourly;
};

struct source_file {
	char *name;
	int fd; /* -1: it is opened when it is needed */
	uint64_t bytes, sequence;
};

struct damage {
	const char *file, *reason;
	uint64_t offset, bytes;
};

struct source {
	char *path;
	int folder; /* -1: it is one file */
	struct buffer files, holdings, runs, damage;
	struct buffer strangers; /* of char *: names in the folder that were passed over */
	struct buffer mounts;    /* filesystems.c's, so that each keeps its fsid between replays */
	struct period period;
	int64_t offset_ns; /* from the timeline to Unix time */
	uint64_t newer_version;
	bool redacted, anonymized, has_live;
};

/* NULL and the problem, which the caller frees. With `may_be_empty`, a folder may hold nothing. */
struct source *source_open(const char *path, bool may_be_empty, char **problem);
/* The same for an open file, which it takes over. */
struct source *source_adopt(int fd, const char *name, char **problem);
void source_free(struct source *source);
/* Takes over a capture of the running daemon, in place of the last one. Replays must be gone. */
void source_set_live(struct source *source, int fd);

/* It may end the reading by setting the frame's `bytes` to 0. */
typedef void frame_visitor(struct frame *frame, void *context);
/* Gives each sound frame to the visitor, and notes the others. Returns whether there were any. */
bool source_read(struct source *source, size_t file, frame_visitor *visit, void *context);
struct run *source_run(const struct source *source, const char *instance);
/* Sorts the runs and gives each its place: timeline.c. */
void source_place_runs(struct source *source);

static inline struct period period_shifted(struct period period, int64_t shift_ns)
{
	return (struct period){ period.start_ns + shift_ns, period.end_ns + shift_ns };
}

static inline struct period run_period(const struct run *run)
{
	return period_shifted(run->own, run->shift_ns);
}

/* The recording's end, which is a replay's "now". */
static inline struct moment source_end(const struct source *source)
{
	int64_t unix_ns = source->period.end_ns + source->offset_ns;

	return (struct moment){ source->period.end_ns, (double)unix_ns / 1e9 };
}

#endif
