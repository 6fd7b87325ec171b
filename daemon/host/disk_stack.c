// SPDX-License-Identifier: MIT
/* The way down from a filesystem to its disks: partitions, device-mapper, md and side devices. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/host/disks.h"
#include "daemon/recording/filesystems.h"
#include "daemon/kernel/sysfs.h"
#include "proto/memory.h"

#define NAME_SIZE 32
#define MAX_DEPTH 16

/* A device that an XFS filesystem names in its mount options. */
struct side_device {
	uint32_t filesystem_dev;
	char name[NAME_SIZE];
};

static struct side_device *side_devices;
static size_t side_device_count;
static uint32_t side_devices_known_to_fsid;

static void descend(struct filesystem *fs, const char *name, struct disk_use way, int depth);

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void add_disk(struct filesystem *fs, const char *name, struct disk_use way)
{
	for (size_t i = 0; i < fs->disk_count; i++)
		if (strcmp(fs->disks[i].disk.name, name) == 0)
			return;
	way.disk = disk_describe(name);
	fs->disks = xreallocarray(fs->disks, fs->disk_count + 1, sizeof(*fs->disks));
	fs->disks[fs->disk_count++] = way;
}

/* The paths of nvme0n1 are the hidden disks nvme0c*n1, and no link leads to them. */
static size_t descend_nvme_paths(struct filesystem *fs, const char *name, struct disk_use way,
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
			descend(fs, path, way, depth);
			found++;
		}
	return found;
}

static void descend(struct filesystem *fs, const char *name, struct disk_use way, int depth)
{
	struct disk_use onward = way;
	char link[PATH_MAX];

	if (depth > MAX_DEPTH || !sysfs_link(link, sizeof(link), "/sys/class/block/%s", name))
		return;
	if (onward.via_count < DISK_MAX_VIA)
		snprintf(onward.via[onward.via_count++], sizeof(*onward.via), "%s", name);
	if (sysfs_exists("/sys/class/block/%s/partition", name)) {
		*strrchr(link, '/') = '\0';
		descend(fs, last_component(link), onward, depth + 1);
		return;
	}
	DIR *directory = sysfs_list("/sys/block/%s/slaves", name);
	size_t beneath = descend_nvme_paths(fs, name, onward, depth + 1);

	for (const char *lower; (lower = sysfs_next(directory)); beneath++)
		descend(fs, lower, onward, depth + 1);
	if (!beneath)
		add_disk(fs, name, way);
}

static void trace_device(struct filesystem *fs, const char *name)
{
	if (*name)
		descend(fs, name, (struct disk_use){ 0 }, 0);
}

static void trace_btrfs_members(struct filesystem *fs)
{
	const char *member = *fs->kernel_name ? fs->kernel_name : last_component(fs->device);
	DIR *pools = sysfs_list("/sys/fs/btrfs");

	for (const char *pool; (pool = sysfs_next(pools));) {
		if (!sysfs_exists("/sys/fs/btrfs/%s/devices/%s", pool, member))
			continue;
		DIR *members = sysfs_list("/sys/fs/btrfs/%s/devices", pool);

		for (const char *name; (name = sysfs_next(members));)
			trace_device(fs, name);
	}
}

/* Only the name of the journal's thread tells which device an external journal is on. */
static void trace_ext4_journal(struct filesystem *fs)
{
	static const char prefix[] = "jbd2/";
	char thread[64];
	uint64_t pid;

	if (!sysfs_exists("/proc/fs/jbd2/%s-8", fs->kernel_name) &&
	    sysfs_number(&pid, "/sys/fs/ext4/%s/journal_task", fs->kernel_name) &&
	    sysfs_text(thread, sizeof(thread), "/proc/%d/comm", (int)pid) > 0 &&
	    strncmp(thread, prefix, strlen(prefix)) == 0)
		trace_device(fs, thread + strlen(prefix));
}

/* The kernel's name for a path under /dev, which is never a monitored filesystem. */
static void name_device(char *name, const char *path)
{
	char link[PATH_MAX], mapped[160];

	if (strncmp(path, "/dev/", 5) == 0 && sysfs_link(link, sizeof(link), "%s", path))
		path = link;
	snprintf(name, NAME_SIZE, "%.*s", NAME_SIZE - 1, last_component(path));
	if (strncmp(path, "/dev/mapper/", 12) != 0)
		return;
	/* Without udev, or with a private /dev, there is no link to follow. */
	DIR *directory = sysfs_list("/sys/block");

	for (const char *disk; (disk = sysfs_next(directory));)
		if (sysfs_text(mapped, sizeof(mapped), "/sys/block/%s/dm/name", disk) > 0 &&
		    strcmp(mapped, last_component(path)) == 0)
			snprintf(name, NAME_SIZE, "%s", disk);
}

static void note_side_devices(char *mountinfo_line)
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
		name_device(side_devices[side_device_count++].name, strchr(option, '=') + 1);
	}
}

/* One reading serves every filesystem that is in the table by then. */
static void read_side_devices(void)
{
	static const char *const tables[] = { "/proc/1/mountinfo", "/proc/self/mountinfo" };
	char *line = NULL;
	size_t size = 0;

	side_device_count = 0;
	side_devices_known_to_fsid = filesystem_at(filesystem_count() - 1)->fsid;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		FILE *table = fopen(tables[i], "re");

		if (!table)
			continue;
		while (getline(&line, &size, table) > 0)
			note_side_devices(line);
		fclose(table);
	}
	free(line);
}

static void trace_xfs_side_devices(struct filesystem *fs)
{
	if (fs->fsid > side_devices_known_to_fsid)
		read_side_devices();
	for (size_t i = 0; i < side_device_count; i++)
		if (side_devices[i].filesystem_dev == fs->dev)
			trace_device(fs, side_devices[i].name);
}

void disks_trace(struct filesystem *fs)
{
	char link[PATH_MAX];

	fs->disk_count = 0;
	if (sysfs_link(link, sizeof(link), "/sys/dev/block/%s", fs->devnum))
		trace_device(fs, last_component(link));
	if (fs->type == FS_BTRFS)
		trace_btrfs_members(fs);
	else if (fs->type == FS_EXT4)
		trace_ext4_journal(fs);
	else if (fs->type == FS_XFS)
		trace_xfs_side_devices(fs);
}
