/* SPDX-License-Identifier: MIT */
/* How long each disk had a request, by the kernel's own count: the one behind iostat's %util. */
#ifndef IOLENS_BLOCK_BUSY_H
#define IOLENS_BLOCK_BUSY_H

#include "daemon/recording/recording.h"

/* Takes every count anew, so that no time from before is added. */
void busy_start(struct disks *disks);
/* Starts counting for disks that have come, and stops for those that have gone. */
void busy_follow(struct disks *disks);
/* For a disk that had requests in this tick: an idle one's count stands still. */
void busy_sample(struct store *store, struct known_disk *known);

#endif
