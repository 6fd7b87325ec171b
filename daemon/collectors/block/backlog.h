/* SPDX-License-Identifier: MIT */
/*
 * Disks that had requests when the hooks were attached, and have completed none since. No hook saw
 * those begin, so the kernel's own count stands in: a disk that hung before the daemon started
 * must not look idle.
 */
#ifndef IOLENS_BLOCK_BACKLOG_H
#define IOLENS_BLOCK_BACKLOG_H

#include "daemon/recording/recording.h"

void backlog_find(const struct disks *disks);
/* Sets the gauges of those disks. */
void backlog_sample(struct recording *recording, uint64_t now_ns);
bool backlog_has(const char *disk);
/* The disk has completed a request. */
void backlog_has_moved(const char *disk);
void backlog_forget(void);

#endif
