/* SPDX-License-Identifier: MIT */
/* What a program of a scene can do again and again. */
#ifndef IOLENS_TESTS_HABITS_H
#define IOLENS_TESTS_HABITS_H

#include "tests/tools/calls.h"

/* One thread's state. Its offsets go round its own part of the file, or of its memory. */
struct player {
	struct target target;
	const char *path;
	unsigned int index;
	size_t turn, first, length;
	char *map;
	int other_fd;
};

enum habit_need {
	NO_READAHEAD = 1 << 0,
	UNCACHED = 1 << 1, /* its part leaves the page cache after each round */
	MAPPED = 1 << 2,
	ANONYMOUS = 1 << 3,
	AIO = 1 << 4,
	RING = 1 << 5,
	SINK = 1 << 6,
};

struct habit {
	const char *name;
	int open_flags;
	unsigned int needs;
	long (*act)(struct player *player); /* negative on failure */
};

/* Exits when there is no such habit. */
const struct habit *habit_find(const char *name);
/* For one of `count` threads, which share the first `extent` bytes. */
void player_prepare(struct player *player, const struct habit *habit, unsigned int count,
		    size_t extent);
/* What comes before a turn, and is not timed. */
void player_advance(struct player *player, const struct habit *habit);

#endif
