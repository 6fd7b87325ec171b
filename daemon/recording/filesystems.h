/* SPDX-License-Identifier: MIT */
/* The filesystems, present and past. All text here is label values (see proto/label.h). */
#ifndef IOLENS_FILESYSTEMS_H
#define IOLENS_FILESYSTEMS_H

#include "daemon/recording/disks.h"

#define UUID_TEXT_SIZE 37
/* It holds several volumes, or one and more besides, so its figures are not any one volume's. */
#define VOLUME_SHARED "(shared)"

/* One stay of a filesystem at a path. */
struct mount_point {
	char *path;
	char *root;     /* the directory of the filesystem that is mounted there */
	uint32_t order; /* of mounts stacked on one path, the highest is on top */
	uint64_t since_ns;
	uint64_t gone_ns; /* when it was unmounted; 0 while it is there */
};

/* One superblock: a filesystem from its first mount until its last unmount. */
struct filesystem {
	uint32_t fsid; /* from 1, never reused within a recording */
	char *mount;   /* the main mount point */
	char *mount_root;
	char *fstype;
	char *device;
	char *persistent_volume;   /* Kubernetes' name for it, VOLUME_SHARED, or empty */
	char uuid[UUID_TEXT_SIZE]; /* empty when it has none */
	char devnum[24];
	uint32_t dev;               /* in the kernel's form: major << 20 | minor */
	char kernel_name[32];       /* as in /sys/fs/ext4 and /sys/fs/xfs: "sda2", "dm-0" */
	enum fs_type type;          /* FS_TYPE_NONE for one that iolens has no hooks for */
	uint32_t kernel_id;         /* its number in the BPF programs; 0 when it has none */
	struct mount_point *points; /* in the order of their arrival */
	size_t point_count;
	struct disk_use *disks;
	size_t disk_count;
	const char
		*disks_missing; /* why a disk beneath it is not among them, or NULL; a constant */
	bool in_container;
	uint8_t searches;    /* of other namespaces, for one that the host has not mounted */
	bool has_no_journal; /* of ext4, as its collector found */
	uint64_t seen_ns;
	uint64_t monitored_ns;   /* since when the fs collector has timed it; 0: never */
	enum hook_method method; /* by which it does, or last did */
	uint64_t unmounted_ns;   /* 0 while it is mounted */
	uint32_t split_series;   /* its running totals that have a split by cgroup and app */
	struct coverage_history coverage;
	/* The export's own notes: a hash of its last record, and since when that has been so. */
	uint32_t exported_digest;
	uint64_t exported_ns;
};

/* Starts zeroed. A filesystem may be gone at the loop's next turn: keep its fsid instead. */
struct filesystems {
	struct filesystem **all; /* in order of fsid */
	size_t count;
	uint32_t last_fsid;
};

/* None may be added or removed meanwhile. */
#define FOR_EACH_FILESYSTEM(fs, filesystems)                                                       \
	for (struct filesystem **fs##_at = (filesystems)->all, *fs;                                \
	     fs##_at && fs##_at < (filesystems)->all + (filesystems)->count && (fs = *fs##_at);    \
	     fs##_at++)

struct filesystem *filesystem_by_fsid(const struct filesystems *filesystems, uint32_t fsid);
/* The mounted one with this device number. */
struct filesystem *filesystem_by_dev(const struct filesystems *filesystems, uint32_t dev);
/* Whether they are mounts of the same data. */
bool filesystems_are_same(const struct filesystem *a, const struct filesystem *b);

/* Adds one with the next fsid. `mount` is also its first mount point, unless it is empty. */
struct filesystem *filesystem_add(struct filesystems *filesystems, const char *mount,
				  const char *fstype, const char *device, uint32_t dev,
				  uint64_t now_ns);
/* It must not be there already. */
void filesystem_add_point(struct filesystem *fs, const char *path, const char *root, uint32_t order,
			  uint64_t now_ns);
/* Notes that the whole of it is, or once was, this volume. Empty says nothing. */
void filesystem_note_volume(struct filesystem *fs, const char *volume);
/* NULL unless it is one volume and no more. The filesystem may be NULL. */
const char *filesystem_volume(const struct filesystem *fs);
void filesystem_remove(struct filesystems *filesystems, struct filesystem *fs);
void filesystems_release(struct filesystems *filesystems);

static inline struct period filesystem_life(const struct filesystem *fs)
{
	return period_from(fs->seen_ns, fs->unmounted_ns);
}

#endif
