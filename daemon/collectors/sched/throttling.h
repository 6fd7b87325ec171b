/* SPDX-License-Identifier: MIT */
/* Time that cgroups were held back by their CPU quota, from the cpu.stat of only those that were.
 */
#ifndef IOLENS_THROTTLING_H
#define IOLENS_THROTTLING_H

#include "daemon/host/cgroups.h"
#include "daemon/recording/store/store.h"

void throttling_start(void);
void throttling_stop(void);
/* Why it cannot be measured on this host, or NULL. */
const char *throttling_refusal(void);
/* A task ran in this cgroup, and it or one above it has been throttled at some time. */
void throttling_suspect(const struct cgroup_name *cgroup);
void throttling_sample(struct store *store, const struct metric *metric);

#endif
