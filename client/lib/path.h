/* SPDX-License-Identifier: MIT */
/* From any path to a mount point that the daemon knows. */
#ifndef IOLENS_PATH_H
#define IOLENS_PATH_H

#include "client/lib/failure.h"
#include "proto/json.h"

#include <stdbool.h>

/* For a `mount` filter without a wildcard, and the result of `mounts` without a filter. */
bool is_mount_point_now(const cJSON *mounts, const char *pattern);
/*
 * The `mount` filter for the filesystem that holds a path. The path is looked up in a child
 * process, which is abandoned after timeout_ms. Release with free(); NULL on failure.
 */
char *path_to_mount(const cJSON *mounts, const char *pattern, int timeout_ms,
		    struct failure *failure);

#endif
