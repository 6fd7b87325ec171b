/* SPDX-License-Identifier: MIT */
/* Part of a source as a recording, which the answers read as they read the daemon's. */
#ifndef IOLENS_REPLAY_H
#define IOLENS_REPLAY_H

#include "daemon/archive/replay/source.h"

struct gap {
	struct period period;
	const char *reason; /* completes "not measured, because ..."; a constant */
	bool reboot;
	bool leads_in; /* all the time before what was read */
};

struct replay {
	struct recording *recording;
	struct period period; /* that questions may be about */
	bool rolled_up;       /* into hours, since the period is long */
	bool abridged; /* read from hourly files, which have few calls, files and processes */
	struct buffer gaps;
	struct buffer steps;     /* the store's levels hold copies of these */
	struct buffer catalogue; /* of const struct metric *, built in or the files' own */
	struct buffer blocks;    /* of void *: what those are made of */
};

/*
 * Reads only the files that the period needs, and those that tell how things stood at the end.
 * Without `every_call`, a long period may come abridged.
 * NULL and the problem, which the caller frees, when that is too much for the memory limit.
 */
struct replay *replay_load(struct source *source, struct period period, bool every_call,
			   char **problem);
/* Accepts NULL. */
void replay_free(struct replay *replay);
/* The period with as much of the history before it as `why` looks at, and can be had quickly. */
struct period replay_with_history(const struct source *source, struct period period);
/* Whether it answers about the period as one that was loaded for it would. */
bool replay_serves(const struct replay *replay, const struct source *source, struct period period);
/* What lies between a run, which is not the first, and the one before it. */
struct gap gap_before(const struct run *run);

#endif
