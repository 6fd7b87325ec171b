/* SPDX-License-Identifier: MIT */
/* The way down from a filesystem to its disks: partitions, device-mapper, md and side devices. */
#ifndef IOLENS_DISK_STACK_H
#define IOLENS_DISK_STACK_H

#include "daemon/host/host.h"

/* Fills in fs->disks again, external journal and log devices included, or says what is missing. */
void disks_trace(const struct host *host, struct filesystem *fs);

#endif
