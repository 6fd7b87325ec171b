/* SPDX-License-Identifier: MIT */
/* From a mount point, as someone typed it, to a filesystem. */
#ifndef IOLENS_QUERY_MOUNT_LOOKUP_H
#define IOLENS_QUERY_MOUNT_LOOKUP_H

#include "daemon/recording/filesystems.h"
#include "proto/errors.h"

/* By a mount point, or by the name that it is shown under. NULL when there is none. */
const struct filesystem *mount_lookup(const char *path);
/* Whether a wildcard matches any of its mount points. */
bool mount_matches_any_point(const char *pattern, const struct filesystem *fs);
/* Fails with `not_mounted`, naming the mount points that may have been meant. */
int mount_fail_unknown(const char *path, struct rpc_error *error);

#endif
