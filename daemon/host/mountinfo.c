// SPDX-License-Identifier: MIT
#include "daemon/host/mountinfo.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <libmount/libmount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "daemon/kernel/files.h"
#include "proto/label.h"
#include "proto/memory.h"

static char *label_of(const char *text)
{
	return label_from_name(text ? text : "");
}

static int by_device_then_line(const void *left, const void *right)
{
	const struct mount_entry *a = left;
	const struct mount_entry *b = right;

	if (a->dev != b->dev)
		return a->dev < b->dev ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static void take_entries(struct mount_list *list, struct libmnt_table *table)
{
	struct libmnt_iter *iterator = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *mount;

	list->entries = xcalloc((size_t)mnt_table_get_nents(table), sizeof(*list->entries));
	while (iterator && mnt_table_next_fs(table, iterator, &mount) == 0) {
		dev_t dev = mnt_fs_get_devno(mount);

		list->entries[list->count] = (struct mount_entry){
			.dev = major(dev) << 20 | minor(dev),
			.order = (uint32_t)list->count + 1,
			.point = label_of(mnt_fs_get_target(mount)),
			.root = label_of(mnt_fs_get_root(mount)),
			.fstype = label_of(mnt_fs_get_fstype(mount)),
			.source = label_of(mnt_fs_get_source(mount)),
		};
		list->count++;
	}
	mnt_free_iter(iterator);
	qsort(list->entries, list->count, sizeof(*list->entries), by_device_then_line);
}

int mount_list_read(struct mount_list *list, const char *path)
{
	FILE *file = fopen(path, "re");

	*list = (struct mount_list){ 0 };
	if (!file)
		return -errno;
	struct libmnt_table *table = mnt_new_table();
	/* Under its own name, libmount would probe block devices to put a name to /dev/root. */
	int error = table ? mnt_table_parse_stream(table, file, "mountinfo") : -ENOMEM;

	fclose(file);
	if (!error)
		take_entries(list, table);
	mnt_unref_table(table);
	return error;
}

void mount_list_free(struct mount_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->entries[i].point);
		free(list->entries[i].root);
		free(list->entries[i].fstype);
		free(list->entries[i].source);
	}
	free(list->entries);
	*list = (struct mount_list){ 0 };
}

struct mount_list mount_list_of(const struct mount_list *list, uint32_t dev)
{
	size_t first = 0;
	size_t count = 0;

	for (size_t high = list->count; first < high;) {
		size_t middle = (first + high) / 2;

		if (list->entries[middle].dev < dev)
			first = middle + 1;
		else
			high = middle;
	}
	while (first + count < list->count && list->entries[first + count].dev == dev)
		count++;
	return (struct mount_list){ count ? &list->entries[first] : NULL, count };
}

static size_t depth_of(const char *root)
{
	size_t depth = 0;

	for (; *root; root++)
		depth += root[0] == '/' && root[1];
	return depth;
}

const struct mount_entry *mount_list_main(const struct mount_list *list)
{
	const struct mount_entry *best = &list->entries[0];

	for (size_t i = 1; i < list->count; i++)
		if (depth_of(list->entries[i].root) < depth_of(best->root))
			best = &list->entries[i];
	return best;
}

static bool is_new(long **seen, size_t *count, long id)
{
	for (size_t i = 0; i < *count; i++)
		if ((*seen)[i] == id)
			return false;
	*seen = xreallocarray(*seen, *count + 1, sizeof(**seen));
	(*seen)[(*count)++] = id;
	return true;
}

void mount_lists_of_processes(const char *host_root,
			      bool (*visit)(const struct mount_list *list, const void *context),
			      const void *context)
{
	char *proc = xasprintf("%s/proc", host_root);
	DIR *processes = opendir(proc);
	long *seen = NULL;
	size_t seen_count = 0;
	bool wanted = processes;

	for (const struct dirent *entry; wanted && (entry = readdir(processes));) {
		if (!isdigit((unsigned char)entry->d_name[0]))
			continue;
		char *path = xasprintf("%s/%s/mountinfo", proc, entry->d_name);
		struct mount_list list;
		char start[16];

		/* The first mount's id tells namespaces apart, and needs no right to ptrace. */
		if (read_kernel_file(path, start, sizeof(start)) > 0 &&
		    is_new(&seen, &seen_count, strtol(start, NULL, 10)) &&
		    mount_list_read(&list, path) == 0) {
			wanted = visit(&list, context);
			mount_list_free(&list);
		}
		free(path);
	}
	if (processes)
		closedir(processes);
	free(seen);
	free(proc);
}
