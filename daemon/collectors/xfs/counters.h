/* SPDX-License-Identifier: MIT */
/* Follows the counters that XFS keeps for each mount. */
#ifndef IOLENS_XFS_COUNTERS_H
#define IOLENS_XFS_COUNTERS_H

#include "daemon/collectors/xfs/stats.h"
#include "daemon/recording/recording.h"

typedef void xfs_counters_taker(struct recording *recording, uint32_t fsid,
				const struct xfs_stats *increase);

/* What the filesystems that are mounted by now have counted so far is left out. */
void xfs_counters_start(void);
void xfs_counters_stop(void);
/* After they changed. */
void xfs_counters_refresh(const struct filesystems *filesystems);
/* Hands over the increase of each mount whose counters have moved. Returns whether any
 * have become readable or unreadable. */
bool xfs_counters_sample(xfs_counters_taker *take, struct recording *recording);
bool xfs_counters_are_unreadable(const struct filesystem *fs);

#endif
