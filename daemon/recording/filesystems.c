// SPDX-License-Identifier: MIT
#include "daemon/recording/filesystems.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

static struct filesystem **table;
static size_t count;
static uint32_t last_fsid;

size_t filesystem_count(void)
{
	return count;
}

struct filesystem *filesystem_at(size_t index)
{
	return table[index];
}

static size_t index_of(uint32_t fsid)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (table[middle]->fsid < fsid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct filesystem *filesystem_by_fsid(uint32_t fsid)
{
	size_t index = index_of(fsid);

	return index < count && table[index]->fsid == fsid ? table[index] : NULL;
}

static bool supersedes(const struct mount_point *point, const struct mount_point *other)
{
	if (point->gone_ns == other->gone_ns)
		return point->order >= other->order;
	return !point->gone_ns || (other->gone_ns && point->gone_ns > other->gone_ns);
}

struct filesystem *filesystem_by_mount_point(const char *path)
{
	const struct mount_point *best = NULL;
	struct filesystem *found = NULL;

	for (size_t i = 0; i < count; i++)
		for (size_t p = 0; p < table[i]->point_count; p++) {
			const struct mount_point *point = &table[i]->points[p];

			if (strcmp(point->path, path) == 0 && (!best || supersedes(point, best))) {
				best = point;
				found = table[i];
			}
		}
	return found;
}

struct filesystem *filesystem_by_dev(uint32_t dev)
{
	for (size_t i = count; i--;)
		if (table[i]->dev == dev && !table[i]->unmounted_ns)
			return table[i];
	return NULL;
}

struct filesystem *filesystem_add(const char *mount, const char *fstype, const char *device,
				  uint32_t dev, uint64_t now_ns)
{
	struct filesystem *fs = xcalloc(1, sizeof(*fs));

	fs->fsid = ++last_fsid;
	fs->mount = xstrdup(mount);
	fs->mount_root = xstrdup("/");
	fs->fstype = xstrdup(fstype);
	fs->device = xstrdup(device);
	fs->dev = dev;
	snprintf(fs->devnum, sizeof(fs->devnum), "%u:%u", dev >> 20, dev & 0xfffff);
	fs->type = FS_TYPE_NONE;
	fs->seen_ns = now_ns;
	if (*mount)
		filesystem_set_point(fs, mount, "/", 0);
	table = xreallocarray(table, count + 1, sizeof(struct filesystem *));
	table[count++] = fs;
	return fs;
}

bool filesystem_set_point(struct filesystem *fs, const char *path, const char *root, uint32_t order)
{
	size_t index = 0;

	while (index < fs->point_count && strcmp(fs->points[index].path, path) != 0)
		index++;
	bool is_new = index == fs->point_count || fs->points[index].gone_ns;

	if (index == fs->point_count) {
		fs->points = xreallocarray(fs->points, ++fs->point_count, sizeof(*fs->points));
		fs->points[index] = (struct mount_point){ .path = xstrdup(path) };
	}
	struct mount_point *point = &fs->points[index];

	free(point->root);
	point->root = xstrdup(root);
	point->order = order;
	point->gone_ns = 0;
	return is_new;
}

void filesystem_remove(struct filesystem *fs)
{
	size_t index = index_of(fs->fsid);

	memmove(&table[index], &table[index + 1], (--count - index) * sizeof(struct filesystem *));
	for (size_t p = 0; p < fs->point_count; p++) {
		free(fs->points[p].path);
		free(fs->points[p].root);
	}
	free(fs->points);
	free(fs->disks);
	free(fs->mount);
	free(fs->mount_root);
	free(fs->fstype);
	free(fs->device);
	free(fs);
}

void filesystems_clear(void)
{
	while (count)
		filesystem_remove(table[count - 1]);
	free(table);
	table = NULL;
}
