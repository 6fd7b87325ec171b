/* SPDX-License-Identifier: MIT */
/*
 * Follows a counter that every cgroup has and that includes its children's, so that the tree is
 * read downwards only where the counter has grown.
 */
#ifndef IOLENS_CGROUP_COUNTER_H
#define IOLENS_CGROUP_COUNTER_H

#include "daemon/recording/store/store.h"
#include "proto/buffer.h"

#define COUNTED_NOTES 2

/* Only cgroups that have ever counted are kept. */
struct counted_cgroup {
	uint64_t id;
	uint64_t total;
	int64_t own; /* its growth less its children's; below 0 when a child, read later, was ahead
		      */
	uint64_t notes[COUNTED_NOTES]; /* for record() */
	bool present;
	struct buffer children; /* of struct counted_cgroup */
};

struct cgroup_counter {
	uint64_t (*read)(const char *folder, uint64_t missing);
	/* For each one that has grown. The store is NULL while the counters are only noted. */
	void (*record)(struct store *store, struct counted_cgroup *cgroup, const char *folder);
	/* From the root, this many levels are listed whether they have grown or not. */
	unsigned int open_levels;
	bool root_only;

	struct counted_cgroup root;
	uint64_t next_walk_ns;
};

void cgroup_counter_start(struct cgroup_counter *counter);
void cgroup_counter_sample(struct cgroup_counter *counter, struct store *store);
void cgroup_counter_stop(struct cgroup_counter *counter);

/* A counter starts again when its controller is turned off and on. */
static inline uint64_t counter_growth(uint64_t before, uint64_t now)
{
	return now < before ? now : now - before;
}

#endif
