// SPDX-License-Identifier: MIT
#include "daemon/recording/mount_log.h"

#include <stdlib.h>

#include "proto/memory.h"

#define KEPT 256

static struct mount_event events[KEPT];
static size_t total;
static mount_listener *notify;
static void *notify_context;

size_t mount_event_count(void)
{
	return total < KEPT ? total : KEPT;
}

const struct mount_event *mount_event_at(size_t index)
{
	return &events[(total - mount_event_count() + index) % KEPT];
}

void mount_watch_listen(mount_listener *listener, void *context)
{
	notify = listener;
	notify_context = context;
}

static void clear(struct mount_event *event)
{
	free(event->mount);
	free(event->fstype);
	free(event->device);
	*event = (struct mount_event){ 0 };
}

void mount_event_add(const struct filesystem *fs, const char *point, bool mounted, uint64_t now_ns)
{
	struct mount_event *event = &events[total++ % KEPT];

	clear(event);
	*event = (struct mount_event){
		.time_ns = now_ns,
		.mounted = mounted,
		.fsid = fs->fsid,
		.mount = xstrdup(point),
		.fstype = xstrdup(fs->fstype),
		.device = xstrdup(fs->device),
	};
	if (notify)
		notify(event, notify_context);
}

void mount_events_clear(void)
{
	for (size_t i = 0; i < KEPT; i++)
		clear(&events[i]);
	total = 0;
}
