// SPDX-License-Identifier: MIT
#include "daemon/recording/mount_log.h"

#include <stdlib.h>

#include "proto/memory.h"

static void clear(struct mount_event *event)
{
	free(event->mount);
	free(event->fstype);
	free(event->device);
	*event = (struct mount_event){ 0 };
}

void mount_log_add(struct mount_log *log, const struct filesystem *fs, const char *point,
		   bool mounted, uint64_t now_ns)
{
	struct mount_event *event = &log->events[log->added++ % MOUNT_LOG_KEPT];

	clear(event);
	*event = (struct mount_event){
		.time_ns = now_ns,
		.mounted = mounted,
		.fsid = fs->fsid,
		.mount = xstrdup(point),
		.fstype = xstrdup(fs->fstype),
		.device = xstrdup(fs->device),
	};
}

void mount_log_clear(struct mount_log *log)
{
	for (size_t i = 0; i < MOUNT_LOG_KEPT; i++)
		clear(&log->events[i]);
	log->added = 0;
}
