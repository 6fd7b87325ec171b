/* SPDX-License-Identifier: MIT */
/* What a collector's set of hooks means for its settings, its coverage and its losses. */
#ifndef IOLENS_HOOK_STATUS_H
#define IOLENS_HOOK_STATUS_H

#include "daemon/collectors/collector.h"
#include "daemon/kernel/hook_set.h"

/* If the settings rule function hooks out, that becomes the set's failure. */
bool may_hook_functions(struct hook_set *set, const struct config *config);
struct coverage coverage_of_hooks(const struct hook_set *set);
/* Counts the runs that the kernel has skipped since the last call as the collector's losses. */
void report_skips(struct hook_set *set, enum collector_id collector);

#endif
