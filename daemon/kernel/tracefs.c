// SPDX-License-Identifier: MIT
#include "daemon/kernel/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/kernel/files.h"
#include "proto/clock.h"

/* KRETPROBE_MAXACTIVE_MAX */
#define LARGEST_POOL 4096
#define GROUP_PREFIX "iolens_"

static int root = -1;
static char group[32];
static unsigned int last_number;

/* A mount that is attached nowhere, so that the host's mounts stay as they are. */
static int mount_privately(void)
{
	int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	int mount = -1;

	if (context < 0)
		return -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	close(context);
	return mount;
}

static int command(const char *text)
{
	int fd = openat(root, "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	int error = write(fd, text, strlen(text)) < 0 ? -errno : 0;

	close(fd);
	return error;
}

bool tracefs_holds(int fd)
{
	return fd == root;
}

/* The kernel refuses to remove one that is in use. */
void tracefs_remove_idle(void)
{
	int fd = openat(root, "kprobe_events", O_RDONLY | O_CLOEXEC);
	FILE *events = fd < 0 ? NULL : fdopen(fd, "r");
	char *all = NULL;
	size_t size = 0;

	if (!events)
		return;
	if (getdelim(&all, &size, '\0', events) > 0)
		for (char *at = all; (at = strstr(at, ":" GROUP_PREFIX)); at++) {
			char text[128];

			snprintf(text, sizeof(text), "-%.*s\n", (int)strcspn(at, " "), at);
			command(text);
		}
	free(all);
	fclose(events);
}

static bool open_root(void)
{
	if (root >= 0)
		return true;
	/* Only root may enter tracefs, and access() would ignore the service's capabilities. */
	if (faccessat(AT_FDCWD, "/sys/kernel/tracing/events", F_OK, AT_EACCESS) == 0)
		root = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
	else
		root = mount_privately();
	if (root < 0)
		return false;
	/* Not the pid, which daemons in two containers may share. */
	snprintf(group, sizeof(group), GROUP_PREFIX "%llx", (unsigned long long)monotonic_ns());
	tracefs_remove_idle();
	return true;
}

/* 0 if there is none. */
static uint64_t event_id(const char *name)
{
	char path[256];
	char id[32];

	if (!open_root())
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fd/%d/events/%s/id", root, name);
	read_kernel_file(path, id, sizeof(id));
	return strtoull(id, NULL, 10);
}

bool tracefs_has_event(const char *name)
{
	return event_id(name);
}

int tracefs_open_event(const char *name)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attributes),
		.config = event_id(name),
	};
	int event = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -errno : event;
}

bool tracefs_takes_probes(void)
{
	return open_root() && command("") == 0;
}

int tracefs_open_kretprobe(const char *function, unsigned int *number)
{
	char text[256];

	if (!open_root())
		return -ENOENT;
	snprintf(text, sizeof(text), "r%d:%s/return%u %s\n", LARGEST_POOL, group, ++last_number,
		 function);
	int error = command(text);

	if (error)
		return error;
	snprintf(text, sizeof(text), "%s/return%u", group, last_number);
	int event = tracefs_open_event(text);

	if (event < 0)
		tracefs_remove(last_number);
	else
		*number = last_number;
	return event;
}

void tracefs_remove(unsigned int number)
{
	char text[128];

	snprintf(text, sizeof(text), "-:%s/return%u\n", group, number);
	command(text);
}
