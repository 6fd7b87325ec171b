/* SPDX-License-Identifier: MIT */
/* Events that the daemon or the kernel missed. */
#ifndef IOLENS_LOSSES_H
#define IOLENS_LOSSES_H

#include "daemon/recording/store/store.h"
#include "proto/buffer.h"

/* Slow calls that were counted, but not sent as single calls. */
#define LOSS_SOURCE_SLOW "slow"

/*
 * `source` is a collector's name when its figures are short by this many events. "slow", "stuck",
 * "mounts" and "cgroups" are for dropped messages, which change no count.
 */
struct loss {
	const char *source;
	const char *reason;
	uint64_t count;  /* since the recording's start */
	uint64_t stored; /* how much of that is in `self.lost` */
};

/* Starts zeroed. */
struct losses {
	struct buffer all; /* of struct loss */
};

/* Both strings must be constants. */
void losses_add(struct losses *losses, const char *source, const char *reason, uint64_t count);
uint64_t losses_of(const struct losses *losses, const char *source);
/* Adds what is new to `self.lost`. */
void losses_store(struct losses *losses, struct store *store);

#endif
