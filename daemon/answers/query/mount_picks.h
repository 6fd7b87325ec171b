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

struct wanted_path {
	char *path;
	bool is_known; /* set by mount_pick_paths(): some filesystem is or was there */
};

/*
 * For each path, adds the last filesystem that was there within the period, and the earlier mounts
 * of that same filesystem. If none was there then: the one that is there now, else the last one.
 */
void mount_pick_paths(struct mount_picks *picks, const struct filesystems *filesystems,
		      struct wanted_path *paths, size_t count, struct period period);
/* Quickest in order of fsid. */
void mount_pick_add(struct mount_picks *picks, uint32_t fsid, bool named);
/* Whether a wildcard that matches this mount point picks its filesystem in the period. */
bool mount_point_counts(const struct filesystem *fs, const struct mount_point *point,
			struct period period);
/* NULL when it was not picked. */
const struct mount_pick *mount_pick_of(const struct mount_picks *picks, uint32_t fsid);

/* Fails with `not_mounted`, naming the mount points that may have been meant. */
int mount_fail_unknown(const struct filesystems *filesystems, const char *path,
		       struct rpc_error *error);

#endif
