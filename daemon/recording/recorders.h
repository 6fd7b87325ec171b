/* SPDX-License-Identifier: MIT */
/* What each `iolens record` last said of its archive. The daemon never looks at the folders. */
#ifndef IOLENS_RECORDERS_H
#define IOLENS_RECORDERS_H

#include <stddef.h>
#include <stdint.h>

#define MAX_RECORDERS 8
#define RECORDER_TEXT_BYTES 512

struct recorder_state {
	uint32_t uid;
	char folder[RECORDER_TEXT_BYTES];
	char problem[RECORDER_TEXT_BYTES]; /* why it cannot write; empty while it can */
	uint64_t bytes;
	uint64_t heard_ns;
};

/* Starts zeroed. A recorder is known by its user and its folder. */
struct recorders {
	struct recorder_state all[MAX_RECORDERS];
	size_t count;
};

/* When the table is full, the one that has been silent longest makes room. */
void recorders_update(struct recorders *recorders, const struct recorder_state *state);
void recorders_remove(struct recorders *recorders, const struct recorder_state *state);

#endif
