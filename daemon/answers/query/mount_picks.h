/* SPDX-License-Identifier: MIT */
/* From a mount point or a wildcard, as someone typed it, to filesystems. */
#ifndef IOLENS_QUERY_MOUNT_PICKS_H
#define IOLENS_QUERY_MOUNT_PICKS_H

#include "daemon/recording/filesystems.h"
#include "proto/errors.h"

struct mount_pick {
	uint32_t fsid;
	bool named; /* by a mount point without a wildcard */
};

/* Starts zeroed. */
struct mount_picks {
	struct buffer all; /* of struct mount_pick, by fsid */
};

/*
 * Adds the last filesystem that was at the path within the period, and the earlier mounts of that
 * same filesystem. If none was there then: the one that is there now, else the last one that was.
 * Returns whether any ever was.
 */
bool mount_pick_path(struct mount_picks *picks, const struct filesystems *filesystems,
		     const char *path, struct period period);
void mount_pick_wildcard(struct mount_picks *picks, const struct filesystems *filesystems,
			 const char *pattern, bool by_main_point_only, struct period period);
/* NULL when it was not picked. */
const struct mount_pick *mount_pick_of(const struct mount_picks *picks, uint32_t fsid);

/* Fails with `not_mounted`, naming the mount points that may have been meant. */
int mount_fail_unknown(const struct filesystems *filesystems, const char *path,
		       struct rpc_error *error);

#endif
