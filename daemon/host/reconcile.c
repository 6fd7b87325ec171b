// SPDX-License-Identifier: MIT
#include "daemon/host/reconcile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/host/disk_stack.h"
#include "daemon/kernel/path.h"
#include "proto/clock.h"
#include "proto/label.h"
#include "proto/memory.h"

#define MAX_SEARCHES 4
#define MAX_PAST_POINTS 64
#define RECENT_IDS 4096
#define UUID_BYTES 16

static void replace(char **text, const char *value)
{
	if (strcmp(*text, value) == 0)
		return;
	free(*text);
	*text = xstrdup(value);
}

static enum fs_type type_named(const char *fstype)
{
	static const struct {
		const char *pattern;
		enum fs_type type;
	} aliases[] = {
		{ "ext2", FS_EXT4 },   { "ext3", FS_EXT4 },     { "nfs4", FS_NFS },
		{ "fuse.*", FS_FUSE }, { "fuseblk*", FS_FUSE }, { "virtiofs", FS_FUSE },
		{ "smb3", FS_CIFS },
	};
	enum fs_type type = 0;

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (label_matches(aliases[i].pattern, fstype))
			return aliases[i].type;
	while (type < FS_TYPE_COUNT && strcmp(fs_type_names[type], fstype) != 0)
		type++;
	return type;
}

struct filesystem *filesystem_by_kernel_id(const struct filesystems *filesystems,
					   uint32_t kernel_id)
{
	static uint32_t recent_fsids[RECENT_IDS];
	uint32_t *recent = &recent_fsids[kernel_id % RECENT_IDS];
	struct filesystem *fs = filesystem_by_fsid(filesystems, *recent);

	if (fs && fs->kernel_id == kernel_id)
		return fs;
	for (size_t i = filesystems->count; i--;)
		if (filesystems->all[i]->kernel_id == kernel_id) {
			*recent = filesystems->all[i]->fsid;
			return filesystems->all[i];
		}
	return NULL;
}

bool filesystem_is_detached(const struct filesystem *fs)
{
	if (fs->unmounted_ns)
		return false;
	for (size_t i = 0; i < fs->point_count && !fs->in_container; i++)
		if (!fs->points[i].gone_ns)
			return false;
	return true;
}

static void add_point(const struct host *host, struct filesystem *fs, const char *path,
		      const char *root, uint32_t order, uint64_t now_ns)
{
	filesystem_add_point(fs, path, root, order, now_ns);
	recording_add_mount_event(host->recording, fs, path, true, now_ns);
}

static void end_point(const struct host *host, struct filesystem *fs, struct mount_point *point,
		      uint64_t now_ns)
{
	if (point->gone_ns)
		return;
	point->gone_ns = now_ns;
	recording_add_mount_event(host->recording, fs, point->path, false, now_ns);
}

/* Bind mounts of a long-lived filesystem come and go without end on a container host. */
static void forget_old_points(struct filesystem *fs)
{
	size_t past = 0, kept = 0;
	/* That one is how the filesystem is found once it has gone. */
	size_t last_at_main_point = SIZE_MAX;

	for (size_t i = 0; i < fs->point_count; i++) {
		past += fs->points[i].gone_ns != 0;
		if (strcmp(fs->points[i].path, fs->mount) == 0)
			last_at_main_point = i;
	}
	for (size_t i = 0; i < fs->point_count; i++) {
		struct mount_point *point = &fs->points[i];

		if (past > MAX_PAST_POINTS && point->gone_ns && i != last_at_main_point) {
			free(point->path);
			free(point->root);
			past--;
		} else {
			fs->points[kept++] = *point;
		}
	}
	fs->point_count = kept;
}

static void end_filesystem(const struct host *host, struct filesystem *fs, uint64_t now_ns)
{
	for (size_t i = 0; i < fs->point_count; i++)
		end_point(host, fs, &fs->points[i], now_ns);
	forget_old_points(fs);
	if (!fs->unmounted_ns)
		fs->unmounted_ns = now_ns;
}

static void name_in_container(const struct host *host, struct filesystem *fs, const char *path,
			      const char *root, uint64_t now_ns)
{
	char *name = xasprintf(CONTAINER_PREFIX "%s", path);

	fs->in_container = true;
	replace(&fs->mount, name);
	replace(&fs->mount_root, root);
	add_point(host, fs, name, root, 0, now_ns);
	free(name);
}

/* For one that was gone before any mountinfo showed it: where its first caller found it. */
static void name_from_record(const struct host *host, struct filesystem *fs,
			     const struct fs_record *record, uint32_t host_namespace,
			     uint64_t now_ns)
{
	char *path = kernel_path_label(&record->mount);

	if (host_namespace && record->mount_namespace != host_namespace) {
		name_in_container(host, fs, path, "/", now_ns);
	} else {
		replace(&fs->mount, path);
		add_point(host, fs, path, "/", 0, now_ns);
	}
	free(path);
}

/* Leaves the text alone for a superblock that has none. */
static void write_uuid(char *text, const uint8_t bytes[UUID_BYTES])
{
	if (memcmp(bytes, (uint8_t[UUID_BYTES]){ 0 }, UUID_BYTES) == 0)
		return;
	for (size_t i = 0; i < UUID_BYTES; i++)
		text += sprintf(text, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", bytes[i]);
}

static struct filesystem *adopt(const struct host *host, const struct superblock *superblock,
				uint64_t now_ns)
{
	const struct fs_record *record = &superblock->record;
	enum fs_type type = FS_HANDLE_TYPE(superblock->handle);
	struct filesystem *fs = filesystem_by_dev(&host->recording->filesystems, record->dev);

	/* Two superblocks never hold one device number at once. */
	if (fs && (fs->kernel_id || fs->type != type)) {
		end_filesystem(host, fs, now_ns);
		fs = NULL;
	}
	if (!fs) {
		char *name = label_from_name(record->name);
		char *device = xasprintf("%s%s", record->dev >> 20 ? "/dev/" : "", name);
		char *stand_in = xasprintf("detached:%s", name);

		fs = filesystem_add(&host->recording->filesystems, "", record->fstype, device,
				    record->dev, record->born_ns);
		replace(&fs->mount, stand_in);
		free(stand_in);
		free(device);
		free(name);
	}
	fs->type = type;
	fs->kernel_id = superblock->handle;
	snprintf(fs->kernel_name, sizeof(fs->kernel_name), "%s", record->name);
	write_uuid(fs->uuid, record->uuid);
	disks_trace(host, fs);
	return fs;
}

void reconcile_superblocks(const struct host *host, const struct superblock *superblocks,
			   size_t count, uint32_t host_namespace, uint64_t now_ns)
{
	for (size_t i = 0; i < count; i++) {
		const struct fs_record *record = &superblocks[i].record;
		struct filesystem *fs = filesystem_by_kernel_id(&host->recording->filesystems,
								superblocks[i].handle);

		if (!fs)
			fs = adopt(host, &superblocks[i], now_ns);
		if (!record->gone)
			continue;
		if (!fs->point_count && record->mount.complete)
			name_from_record(host, fs, record, host_namespace, now_ns);
		end_filesystem(host, fs, now_ns);
	}
}

static int by_point_then_line(const void *left, const void *right)
{
	const struct mount_entry *a = *(struct mount_entry *const *)left;
	const struct mount_entry *b = *(struct mount_entry *const *)right;
	int order = strcmp(a->point, b->point);

	return order ? order : (a->order > b->order) - (a->order < b->order);
}

static int compare_to_point(const void *path, const void *entry)
{
	return strcmp(path, (*(struct mount_entry *const *)entry)->point);
}

/* Release with free(). */
static struct mount_entry **sort_by_point(struct mount_list *mounts)
{
	struct mount_entry **index = xcalloc(mounts->count + 1, sizeof(struct mount_entry *));

	for (size_t i = 0; i < mounts->count; i++)
		index[i] = &mounts->entries[i];
	qsort(index, mounts->count, sizeof(struct mount_entry *), by_point_then_line);
	return index;
}

/* A mount's line changes with every unmount before it, and its height on its path does not. */
static void order_by_height(struct mount_list *mounts)
{
	struct mount_entry **index = sort_by_point(mounts);

	for (size_t i = 0; i < mounts->count; i++)
		index[i]->order = i && strcmp(index[i]->point, index[i - 1]->point) == 0
					  ? index[i - 1]->order + 1
					  : 1;
	free(index);
}

/* Of those that are stacked on one path, all but the topmost are claimed and left out. */
static size_t keep_topmost(const struct mount_list *mounts, struct mount_entry **index)
{
	size_t count = 0;

	for (size_t i = 0; i < mounts->count; i++) {
		index[i]->claimed =
			i + 1 < mounts->count && strcmp(index[i]->point, index[i + 1]->point) == 0;
		if (!index[i]->claimed)
			index[count++] = index[i];
	}
	return count;
}

/* Ends those that are not listed, and claims the entries of the others. */
static void update_points(const struct host *host, struct filesystem *fs, struct mount_list *mounts,
			  uint64_t now_ns)
{
	struct mount_entry **index = sort_by_point(mounts);
	size_t count = keep_topmost(mounts, index);

	for (size_t i = 0; i < fs->point_count; i++) {
		struct mount_point *point = &fs->points[i];
		struct mount_entry **listed =
			point->gone_ns ? NULL
				       : bsearch(point->path, index, count,
						 sizeof(struct mount_entry *), compare_to_point);

		if (!listed) {
			end_point(host, fs, point, now_ns);
			continue;
		}
		replace(&point->root, (*listed)->root);
		point->order = (*listed)->order;
		(*listed)->claimed = true;
	}
	free(index);
}

static void take_mounts(const struct host *host, struct filesystem *fs, struct mount_list *mounts,
			uint64_t now_ns)
{
	if (!mounts->count && fs->in_container)
		return;
	if (mounts->count) {
		const struct mount_entry *main = mount_list_main(mounts);
		bool new_source = strcmp(fs->device, main->source) != 0;

		fs->in_container = false;
		replace(&fs->mount, main->point);
		replace(&fs->mount_root, main->root);
		replace(&fs->fstype, main->fstype);
		replace(&fs->device, main->source);
		if (new_source)
			disks_trace(host, fs);
	}
	update_points(host, fs, mounts, now_ns);
	for (size_t i = 0; i < mounts->count; i++) {
		struct mount_entry *entry = &mounts->entries[i];

		if (!entry->claimed)
			add_point(host, fs, entry->point, entry->root, entry->order, now_ns);
		entry->claimed = true;
	}
	forget_old_points(fs);
}

/* A superblock that ended after the list was read may still be in it. */
static void disregard(struct mount_list *mounts)
{
	for (size_t i = 0; i < mounts->count; i++)
		mounts->entries[i].claimed = true;
}

void reconcile_host_mounts(const struct host *host, struct mount_list *mounts, uint64_t listed_ns,
			   uint64_t now_ns)
{
	order_by_height(mounts);
	FOR_EACH_FILESYSTEM (fs, &host->recording->filesystems) {
		if (fs->unmounted_ns && fs->unmounted_ns != now_ns)
			continue;
		struct mount_list own = mount_list_of(mounts, fs->dev);

		if (fs->unmounted_ns) {
			if (own.count && type_named(own.entries[0].fstype) != FS_TYPE_NONE)
				disregard(&own);
		} else if (fs->seen_ns > listed_ns) {
			/* Newer than the list; its arrival has already asked for another reading.
			 */
			disregard(&own);
		} else if (!fs->kernel_id &&
			   (!own.count || strcmp(own.entries[0].fstype, fs->fstype) != 0)) {
			end_filesystem(host, fs, now_ns);
		} else {
			take_mounts(host, fs, &own, now_ns);
		}
	}
	for (size_t i = 0; i < mounts->count; i++) {
		const struct mount_entry *entry = &mounts->entries[i];

		if (entry->claimed)
			continue;
		struct mount_list own = mount_list_of(mounts, entry->dev);
		struct filesystem *fs =
			filesystem_add(&host->recording->filesystems, "", entry->fstype,
				       entry->source, entry->dev, listed_ns);

		fs->type = type_named(entry->fstype);
		take_mounts(host, fs, &own, now_ns);
		disks_trace(host, fs);
	}
}

static bool is_nameless(const struct filesystem *fs)
{
	return !fs->unmounted_ns && !fs->point_count;
}

static bool name_from(const struct mount_list *mounts, const void *context)
{
	const struct host *host = context;
	bool more = false;

	FOR_EACH_FILESYSTEM (fs, &host->recording->filesystems) {
		if (!is_nameless(fs))
			continue;
		struct mount_list own = mount_list_of(mounts, fs->dev);

		if (!own.count) {
			more = true;
			continue;
		}
		const struct mount_entry *main = mount_list_main(&own);

		replace(&fs->fstype, main->fstype);
		replace(&fs->device, main->source);
		name_in_container(host, fs, main->point, main->root, monotonic_ns());
	}
	return more;
}

void reconcile_containers(const struct host *host)
{
	bool wanted = false;

	FOR_EACH_FILESYSTEM (fs, &host->recording->filesystems) {
		if (is_nameless(fs) && fs->searches < MAX_SEARCHES) {
			fs->searches++;
			wanted = true;
		}
	}
	if (wanted)
		mount_lists_of_processes(host->root, name_from, host);
}
