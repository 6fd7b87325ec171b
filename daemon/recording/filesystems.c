// SPDX-License-Identifier: MIT
#include "daemon/recording/filesystems.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/kubelet.h"
#include "proto/memory.h"

static size_t index_of(const struct filesystems *filesystems, uint32_t fsid)
{
	size_t low = 0;

	for (size_t high = filesystems->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (filesystems->all[middle]->fsid < fsid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct filesystem *filesystem_by_fsid(const struct filesystems *filesystems, uint32_t fsid)
{
	size_t index = index_of(filesystems, fsid);

	return index < filesystems->count && filesystems->all[index]->fsid == fsid
		       ? filesystems->all[index]
		       : NULL;
}

struct filesystem *filesystem_by_dev(const struct filesystems *filesystems, uint32_t dev)
{
	for (size_t i = filesystems->count; i--;)
		if (filesystems->all[i]->dev == dev && !filesystems->all[i]->unmounted_ns)
			return filesystems->all[i];
	return NULL;
}

/* FUSE servers and filesystems in memory give any word as their source. */
static bool source_names_the_data(const struct filesystem *fs)
{
	return fs->type != FS_TYPE_NONE && *fs->device && strcmp(fs->device, "none") != 0 &&
	       strcmp(fs->device, "/dev/fuse") != 0;
}

/* A name such as loop0 is given again to another disk. */
static bool are_on_the_same_disks(const struct filesystem *a, const struct filesystem *b)
{
	for (size_t i = 0; i < a->disk_count && i < b->disk_count; i++)
		if (a->disks[i].disk.sequence != b->disks[i].disk.sequence)
			return false;
	return a->disk_count == b->disk_count;
}

bool filesystems_are_same(const struct filesystem *a, const struct filesystem *b)
{
	if (a == b)
		return true;
	if (*a->uuid || *b->uuid)
		return a->type == b->type && strcmp(a->uuid, b->uuid) == 0;
	return source_names_the_data(a) && strcmp(a->device, b->device) == 0 &&
	       strcmp(a->fstype, b->fstype) == 0 && strcmp(a->mount, b->mount) == 0 &&
	       are_on_the_same_disks(a, b);
}

struct filesystem *filesystem_add(struct filesystems *filesystems, const char *mount,
				  const char *fstype, const char *device, uint32_t dev,
				  uint64_t now_ns)
{
	struct filesystem *fs = xcalloc(1, sizeof(*fs));

	fs->fsid = ++filesystems->last_fsid;
	fs->mount = xstrdup(mount);
	fs->mount_root = xstrdup("/");
	fs->fstype = xstrdup(fstype);
	fs->device = xstrdup(device);
	fs->persistent_volume = xstrdup("");
	fs->dev = dev;
	snprintf(fs->devnum, sizeof(fs->devnum), "%u:%u", dev >> 20, dev & 0xfffff);
	fs->type = FS_TYPE_NONE;
	fs->seen_ns = now_ns;
	if (*mount)
		filesystem_add_point(fs, mount, "/", 0, now_ns);
	filesystems->all = xreallocarray(filesystems->all, filesystems->count + 1,
					 sizeof(struct filesystem *));
	filesystems->all[filesystems->count++] = fs;
	return fs;
}

void filesystem_note_volume(struct filesystem *fs, const char *volume)
{
	char *known = fs->persistent_volume;

	if (!*volume || strcmp(known, volume) == 0)
		return;
	fs->persistent_volume = xstrdup(*known ? VOLUME_SHARED : volume);
	free(known);
}

const char *filesystem_volume(const struct filesystem *fs)
{
	bool is_one =
		fs && *fs->persistent_volume && strcmp(fs->persistent_volume, VOLUME_SHARED) != 0;

	return is_one ? fs->persistent_volume : NULL;
}

void filesystem_add_point(struct filesystem *fs, const char *path, const char *root, uint32_t order,
			  uint64_t now_ns)
{
	size_t index = fs->point_count++;
	char *volume = persistent_volume_at(path);

	if (volume)
		filesystem_note_volume(fs, strcmp(root, "/") == 0 ? volume : VOLUME_SHARED);
	free(volume);
	fs->points = xreallocarray(fs->points, fs->point_count, sizeof(*fs->points));
	/* The first is noticed a moment after the mount that made the filesystem. */
	fs->points[index] = (struct mount_point){ xstrdup(path), xstrdup(root), order,
						  .since_ns = index ? now_ns : fs->seen_ns };
}

void filesystem_remove(struct filesystems *filesystems, struct filesystem *fs)
{
	size_t index = index_of(filesystems, fs->fsid);

	memmove(&filesystems->all[index], &filesystems->all[index + 1],
		(--filesystems->count - index) * sizeof(struct filesystem *));
	for (size_t p = 0; p < fs->point_count; p++) {
		free(fs->points[p].path);
		free(fs->points[p].root);
	}
	coverage_history_release(&fs->coverage);
	free(fs->points);
	free(fs->disks);
	free(fs->mount);
	free(fs->mount_root);
	free(fs->fstype);
	free(fs->device);
	free(fs->persistent_volume);
	free(fs);
}

void filesystems_release(struct filesystems *filesystems)
{
	while (filesystems->count)
		filesystem_remove(filesystems, filesystems->all[filesystems->count - 1]);
	free(filesystems->all);
	filesystems->all = NULL;
}
