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
 * What a path stands for: `mount`, a list of filters that has the filesystem that holds it. For a
 * block device, the list has those that are on it, `device` is its name, and `disk` the traced disk
 * that it is or is a partition of, if any. Release with cJSON_Delete(); NULL on failure.
 */
cJSON *path_meaning(const cJSON *mounts, const char *pattern, int timeout_ms,
		    struct failure *failure);
/* The same for /dev/NAME on another host, by its `mounts` alone. NULL when that is no device. */
cJSON *recorded_device_meaning(const cJSON *mounts, const char *pattern);
cJSON *meaning_of_mount(const char *pattern);
/* Makes the values of `file` and `dir` absolute and free of symbolic links, as calls have them. */
void path_resolve_filters(cJSON *filters, int timeout_ms);

#endif
