/* SPDX-License-Identifier: MIT */
/* What a path is on this host. A child process looks, since the filesystem may hang. */
#ifndef IOLENS_PLACE_H
#define IOLENS_PLACE_H

#include <limits.h>
#include <stdbool.h>

#define DEVNUM_SIZE 24

struct place {
	int error;
	bool awaits_mount;        /* it is under a mount point of /etc/fstab that is not mounted */
	char devnum[DEVNUM_SIZE]; /* of its filesystem */
	char mount_point[PATH_MAX];
	char real[PATH_MAX]; /* without symbolic links, as far as it exists; empty when unknown */
	/* Of a block device: its own name in the kernel, and for a partition, its disk's. */
	char device[NAME_MAX + 1], device_devnum[DEVNUM_SIZE], whole_disk[NAME_MAX + 1];
};

/* pattern is a filter's value. Returns 0 or an errno: ETIME when the child was abandoned. */
int place_of(const char *pattern, int timeout_ms, struct place *place);
/* The bytes that a filter's value stands for. Release with free(). */
char *pattern_to_path(const char *pattern);
/* And back. */
char *path_to_pattern(const char *path);

#endif
