/* SPDX-License-Identifier: MIT */
/* The text of /sys/fs/xfs/DEVICE/stats/stats, and the difference between two readings. */
#ifndef IOLENS_XFS_STATS_H
#define IOLENS_XFS_STATS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/recording/catalogue/xfs_stats.h"

#define AS_XFS_STAT(name, ...) XFS_STAT_##name,
enum xfs_stat {
	XFS_STATS(AS_XFS_STAT) XFS_STAT_COUNT
};

/* In the kernel's own units. */
struct xfs_stats {
	uint64_t values[XFS_STAT_COUNT];
};

/* Returns false unless the text, which need not end in a NUL, holds every stat. */
bool xfs_stats_parse(struct xfs_stats *stats, const char *text, size_t length);

/*
 * What was counted between two readings, through a wrap at 32 bits. Returns false if the counters
 * were cleared in between: the increase then starts at the clearing.
 */
bool xfs_stats_increase(struct xfs_stats *increase, const struct xfs_stats *before,
			const struct xfs_stats *after);

#endif
