/* SPDX-License-Identifier: MIT */
/* Keeps the recording's disks in step with the host's. Reads only sysfs. */
#ifndef IOLENS_HOST_DISKS_H
#define IOLENS_HOST_DISKS_H

#include "daemon/recording/disks.h"

/* Lists them again if the kernel has announced a change. Returns whether it did. */
bool disks_catch_up(struct disks *disks, uint64_t now_ns);
/* The kernel announces no change of `iostats`, so it is read again while it matters. */
void disk_check_iostats(struct known_disk *known);

struct disk disk_describe(const struct disks *disks, const char *name);
/* Why a disk has no request events. NULL when it has them, or is gone. */
const char *disk_untraced(const char *name);
/* Of an untraced disk: whether its I/O shows on other disks instead. */
bool disk_only_passes_io_on(const char *name);

#endif
