/* SPDX-License-Identifier: MIT */
/* Follows the counters that XFS keeps for each mount. */
#ifndef IOLENS_XFS_COUNTERS_H
#define IOLENS_XFS_COUNTERS_H

#include "daemon/collectors/xfs/stats.h"
#include "daemon/recording/filesystems.h"

typedef void xfs_counters_taker(uint32_t fsid, const struct xfs_stats *increase, void *context);

/* What the filesystems that are mounted by now have counted so far is left out. */
void xfs_counters_start(void);
void xfs_counters_stop(void);
/* After the table of filesystems changed. */
void xfs_counters_refresh(void);
/* Hands over the increase of each mount whose counters have moved. */
void xfs_counters_sample(xfs_counters_taker *take, void *context);
bool xfs_counters_are_unreadable(const struct filesystem *fs);

#endif
