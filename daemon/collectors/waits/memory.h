/* SPDX-License-Identifier: MIT */
/* memory.refaults and memory.limit_hits, from the memory controller's own counters. */
#ifndef IOLENS_WAITS_MEMORY_H
#define IOLENS_WAITS_MEMORY_H

#include "daemon/recording/recording.h"

/* Why they cannot be counted on this host, or NULL. */
const char *memory_counters_refusal(void);
/* Without attribution, all are counted under no cgroup. */
void memory_counters_start(bool attribution);
void memory_counters_stop(void);
void memory_counters_sample(struct store *store);

#endif
