/* SPDX-License-Identifier: MIT */
/* The daemon's own cost, and what it missed. */
#ifndef IOLENS_SELF_H
#define IOLENS_SELF_H

#include <stddef.h>
#include <stdint.h>

/*
 * `source` is a collector's name when its figures are short by this many events. "slow", "stuck",
 * "mounts" and "cgroups" are for dropped messages, which change no count.
 */
struct loss {
	const char *source;
	const char *reason;
	uint64_t count; /* since the daemon started */
};

struct own_cost {
	uint64_t cpu_ns;
	uint64_t memory_bytes; /* resident, without the mapped maps */
	uint64_t map_bytes;
};

/* Both strings must be constants. It reaches `self.lost` at the next commit. */
void loss_add(const char *source, const char *reason, uint64_t count);
/* NULL past the end. */
const struct loss *loss_at(size_t index);
struct own_cost own_cost(void);

struct store;
/* Adds what was lost since the last tick to `self.lost`. */
void losses_store(struct store *store);

#endif
