/* SPDX-License-Identifier: MIT */
/* The latest mounts and unmounts. */
#ifndef IOLENS_MOUNT_LOG_H
#define IOLENS_MOUNT_LOG_H

#include "daemon/recording/filesystems.h"

#define MOUNT_LOG_KEPT 256

struct mount_event {
	uint64_t time_ns;
	bool mounted;
	uint32_t fsid;
	char *mount;
	char *fstype;
	char *device;
};

/* Starts zeroed. */
struct mount_log {
	struct mount_event events[MOUNT_LOG_KEPT];
	uint64_t added; /* events are numbered from 0 */
};

void mount_log_add(struct mount_log *log, const struct filesystem *fs, const char *point,
		   bool mounted, uint64_t now_ns);
void mount_log_clear(struct mount_log *log);

/* The number of the oldest event that is kept. */
static inline uint64_t mount_log_oldest(const struct mount_log *log)
{
	return log->added > MOUNT_LOG_KEPT ? log->added - MOUNT_LOG_KEPT : 0;
}

static inline const struct mount_event *mount_log_numbered(const struct mount_log *log,
							   uint64_t number)
{
	return &log->events[number % MOUNT_LOG_KEPT];
}

#endif
