/* SPDX-License-Identifier: MIT */
/* The latest mounts and unmounts. */
#ifndef IOLENS_MOUNT_EVENTS_H
#define IOLENS_MOUNT_EVENTS_H

#include "daemon/recording/filesystems.h"

typedef void mount_listener(const struct mount_event *event, void *context);

/* Oldest first. */
size_t mount_event_count(void);
const struct mount_event *mount_event_at(size_t index);
void mount_watch_listen(mount_listener *listener, void *context);

void mount_event_add(const struct filesystem *fs, const char *point, bool mounted, uint64_t now_ns);
void mount_events_clear(void);

#endif
