// SPDX-License-Identifier: MIT
#include "daemon/host/disk_stack.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/host/disks.h"
#include "daemon/kernel/sysfs.h"
#include "proto/memory.h"

#define MAX_DEPTH 16

/* A device that an XFS filesystem names in its mount options. */
struct side_device {
	uint32_t filesystem_dev;
	char name[DISK_NAME_SIZE];
};

static struct side_device *side_devices;
static size_t side_device_count;
static uint32_t side_devices_known_to_fsid;

struct trace {
	const struct host *host;
	struct filesystem *fs;
};

static void descend(const struct trace *trace, const char *name, struct disk_use way, int depth);

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void add_disk(const struct trace *trace, const char *name, struct disk_use way)
{
	struct filesystem *fs = trace->fs;

	for (size_t i = 0; i < fs->disk_count; i++)
		if (strcmp(fs->disks[i].disk.name, name) == 0)
			return;
	way.disk = disk_describe(&trace->host->recording->disks, name);
	fs->disks = xreallocarray(fs->disks, fs->disk_count + 1, sizeof(*fs->disks));
	fs->disks[fs->disk_count++] = way;
}

/* The paths of nvme0n1 are the hidden disks nvme0c*n1, and no link leads to them. */
static size_t descend_nvme_paths(const struct trace *trace, const char *name, struct disk_use way,
				 int depth)
{
	unsigned int subsystem, space, path_subsystem, path_space;
	size_t found = 0;

	if (sscanf(name, "nvme%un%u", &subsystem, &space) != 2 || !disk_untraced(name))
		return 0;
	DIR *directory = sysfs_list("/sys/block");

	for (const char *path; (path = sysfs_next(directory));)
		if (sscanf(path, "nvme%uc%*un%u", &path_subsystem, &path_space) == 2 &&
		    path_subsystem == subsystem && path_space == space) {
			descend(trace, path, way, depth);
			found++;
		}
	return found;
}

static void descend(const struct trace *trace, const char *name, struct disk_use way, int depth)
{
	struct disk_use onward = way;
	char link[PATH_MAX];

	if (depth > MAX_DEPTH || !sysfs_link(link, sizeof(link), "/sys/class/block/%s", name))
		return;
	if (onward.via_count < DISK_MAX_VIA)
		snprintf(onward.via[onward.via_count++], sizeof(*onward.via), "%s", name);
	if (sysfs_exists("/sys/class/block/%s/partition", name)) {
		*strrchr(link, '/') = '\0';
		descend(trace, last_component(link), onward, depth + 1);
		return;
	}
	DIR *directory = sysfs_list("/sys/block/%s/slaves", name);
	size_t beneath = descend_nvme_paths(trace, name, onward, depth + 1);

	for (const char *lower; (lower = sysfs_next(directory)); beneath++)
		descend(trace, lower, onward, depth + 1);
	if (!beneath)
		add_disk(trace, name, way);
}

static void trace_device(const struct trace *trace, const char *name)
{
	if (*name)
		descend(trace, name, (struct disk_use){ 0 }, 0);
}

static void trace_btrfs_members(const struct trace *trace)
{
	struct filesystem *fs = trace->fs;
	const char *member = *fs->kernel_name ? fs->kernel_name : last_component(fs->device);
	DIR *pools = sysfs_list("/sys/fs/btrfs");

	for (const char *pool; (pool = sysfs_next(pools));) {
		if (!sysfs_exists("/sys/fs/btrfs/%s/devices/%s", pool, member))
			continue;
		/* Before Linux 6.8, its superblock does not have it. */
		if (!*fs->uuid)
			snprintf(fs->uuid, sizeof(fs->uuid), "%s", pool);
		DIR *members = sysfs_list("/sys/fs/btrfs/%s/devices", pool);

		for (const char *name; (name = sysfs_next(members));)
			trace_device(trace, name);
	}
}

/* Says so if the device is not there to be traced. */
static void trace_side_device(const struct trace *trace, const char *name, const char *or_missing)
{
	if (*name && sysfs_exists("/sys/class/block/%s", name))
		trace_device(trace, name);
	else
		trace->fs->disks_missing = or_missing;
}

/* An internal journal is listed as DEVICE-INODE, and an external one under its device's name. */
static void name_the_only_external_journal(char *name, const struct host *host)
{
	DIR *journals = sysfs_list("%s/proc/fs/jbd2", host->root);
	size_t count = 0;

	for (const char *journal; (journal = sysfs_next(journals));)
		if (sysfs_exists("/sys/class/block/%s", journal))
			snprintf(name, DISK_NAME_SIZE, "%s", count++ ? "" : journal);
}

/* Only the name of the journal's thread tells which device an external journal is on. */
static void trace_ext4_journal(const struct trace *trace)
{
	const char *root = trace->host->root, *own_name = trace->fs->kernel_name;
	char thread[64], name[DISK_NAME_SIZE] = "";
	uint64_t pid;

	if (sysfs_exists("%s/proc/fs/jbd2/%s-8", root, own_name) ||
	    !sysfs_number(&pid, "/sys/fs/ext4/%s/journal_task", own_name))
		return;
	/* In a PID namespace of its own, the daemon is told 0. */
	if (sysfs_text(thread, sizeof(thread), "%s/proc/%d/comm", root, (int)pid) <= 0 ||
	    sscanf(thread, "jbd2/%31s", name) != 1 || !sysfs_exists("/sys/class/block/%s", name))
		name_the_only_external_journal(name, trace->host);
	trace_side_device(trace, name,
			  "the disk of its external journal cannot be told from the others': run "
			  "the daemon in the host's PID namespace");
}

/* The kernel's name for a path under /dev, which is never a monitored filesystem. */
static void name_device(char *name, const char *path, const struct host *host)
{
	char link[PATH_MAX], mapped[160];

	if (strncmp(path, "/dev/", 5) == 0 &&
	    sysfs_link(link, sizeof(link), "%s%s", host->root, path))
		path = link;
	snprintf(name, DISK_NAME_SIZE, "%.*s", DISK_NAME_SIZE - 1, last_component(path));
	if (strncmp(path, "/dev/mapper/", 12) != 0)
		return;
	/* Without udev, or with a private /dev, there is no link to follow. */
	DIR *directory = sysfs_list("/sys/block");

	for (const char *disk; (disk = sysfs_next(directory));)
		if (sysfs_text(mapped, sizeof(mapped), "/sys/block/%s/dm/name", disk) > 0 &&
		    strcmp(mapped, last_component(path)) == 0)
			snprintf(name, DISK_NAME_SIZE, "%s", disk);
}

static void note_side_devices(char *mountinfo_line, const struct host *host)
{
	char *options = strstr(mountinfo_line, " - xfs ");
	unsigned int major, minor;

	if (!options || sscanf(mountinfo_line, "%*u %*u %u:%u", &major, &minor) != 2)
		return;
	for (char *option; (option = strsep(&options, ",\n"));) {
		if (strncmp(option, "logdev=", 7) != 0 && strncmp(option, "rtdev=", 6) != 0)
			continue;
		side_devices =
			xreallocarray(side_devices, side_device_count + 1, sizeof(*side_devices));
		side_devices[side_device_count].filesystem_dev = major << 20 | minor;
		name_device(side_devices[side_device_count++].name, strchr(option, '=') + 1, host);
	}
}

/* One reading serves every filesystem that is in the table by then. */
static void read_side_devices(const struct host *host)
{
	static const char *const processes[] = { "1", "self" };
	char *line = NULL;
	size_t size = 0;

	side_device_count = 0;
	side_devices_known_to_fsid = host->recording->filesystems.last_fsid;
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
		char *path = xasprintf("%s/proc/%s/mountinfo", host->root, processes[i]);
		FILE *table = fopen(path, "re");

		free(path);
		if (!table)
			continue;
		while (getline(&line, &size, table) > 0)
			note_side_devices(line, host);
		fclose(table);
	}
	free(line);
}

static void trace_xfs_side_devices(const struct trace *trace)
{
	if (trace->fs->fsid > side_devices_known_to_fsid)
		read_side_devices(trace->host);
	for (size_t i = 0; i < side_device_count; i++)
		if (side_devices[i].filesystem_dev == trace->fs->dev)
			trace_side_device(trace, side_devices[i].name,
					  "the device of its log or its realtime section is not "
					  "under the name that it was mounted with");
}

void disks_trace(const struct host *host, struct filesystem *fs)
{
	const struct trace *trace = &(struct trace){ host, fs };
	char link[PATH_MAX];

	fs->disk_count = 0;
	fs->disks_missing = NULL;
	if (sysfs_link(link, sizeof(link), "/sys/dev/block/%s", fs->devnum))
		trace_device(trace, last_component(link));
	if (fs->type == FS_BTRFS)
		trace_btrfs_members(trace);
	else if (fs->type == FS_EXT4)
		trace_ext4_journal(trace);
	else if (fs->type == FS_XFS)
		trace_xfs_side_devices(trace);
}
