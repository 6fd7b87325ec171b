/* SPDX-License-Identifier: MIT */
/* The table of filesystems, present and past. Plain data: mounts/watch.c keeps it current. */
#ifndef IOLENS_FILESYSTEMS_H
#define IOLENS_FILESYSTEMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/names.h"
#include "daemon/host/disks.h"

/* All text here is label values (see proto/label.h). */
struct mount_point {
	char *path;
	char *root;       /* the directory of the filesystem that is mounted there */
	uint32_t order;   /* of mounts stacked on one path, the highest is on top */
	uint64_t gone_ns; /* when it was unmounted; 0 while it is there */
};

/* One superblock. */
struct filesystem {
	uint32_t fsid; /* from 1, never reused within a run */
	char *mount;   /* the main mount point */
	char *mount_root;
	char *fstype;
	char *device;
	char devnum[24];
	uint32_t dev;         /* in the kernel's form: major << 20 | minor */
	char kernel_name[32]; /* as in /sys/fs/ext4 and /sys/fs/xfs: "sda2", "dm-0" */
	enum fs_type type;    /* FS_TYPE_NONE for one that iolens has no hooks for */
	uint32_t kernel_id;   /* its number in the BPF programs; 0 when it has none */
	struct mount_point *points;
	size_t point_count;
	struct disk_use *disks;
	size_t disk_count;
	bool in_container;
	uint8_t searches;    /* of other namespaces, for one that the host has not mounted */
	bool has_no_journal; /* of ext4, as its collector found */
	uint64_t seen_ns;
	uint64_t monitored_ns; /* since when the fs collector has timed it; 0: never */
	uint64_t unmounted_ns; /* 0 while it is mounted */
};

struct mount_event {
	uint64_t time_ns;
	bool mounted;
	uint32_t fsid;
	char *mount;
	char *fstype;
	char *device;
};

/* Pointers stay valid until the loop's next turn; keep the fsid instead. */
size_t filesystem_count(void);
struct filesystem *filesystem_at(size_t index); /* in order of fsid */
struct filesystem *filesystem_by_fsid(uint32_t fsid);
/* The one that is on this mount point now, else the last one that was, else NULL. */
struct filesystem *filesystem_by_mount_point(const char *path);
/* The mounted one with this device number. */
struct filesystem *filesystem_by_dev(uint32_t dev);

/* Adds one with the next fsid. `mount` is also its first mount point, unless it is empty. */
struct filesystem *filesystem_add(const char *mount, const char *fstype, const char *device,
				  uint32_t dev, uint64_t now_ns);
/* Returns whether the mount point is new. */
bool filesystem_set_point(struct filesystem *fs, const char *path, const char *root,
			  uint32_t order);
void filesystem_remove(struct filesystem *fs);
void filesystems_clear(void);

#endif
