// SPDX-License-Identifier: MIT
#include "daemon/collectors/waits/refaults.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/host/cgroups.h"
#include "daemon/kernel/files.h"
#include "proto/clock.h"
#include "proto/memory.h"

/* With very many cgroups, reading them takes at most one part in this many of the time. */
#define READING_SHARE 50

/*
 * A cgroup's counter includes its children's, so the tree is followed down only where it has grown.
 * Only cgroups that have ever refaulted are kept.
 */
struct group {
	uint64_t id;
	uint64_t pages;
	int64_t own; /* not recorded yet; below 0 when a child, read later, was ahead of it */
	bool present;
	struct buffer children; /* of struct group */
};

struct walk {
	struct store *store; /* NULL while the counters are only being noted */
	bool attribution;
	char path[PATH_MAX];
};

static struct group root;
static uint64_t next_walk_ns;

static uint64_t read_pages(const char *folder, uint64_t missing)
{
	char path[PATH_MAX + sizeof("/memory.stat")];
	char text[4096];

	snprintf(path, sizeof(path), "%s/memory.stat", folder);
	if (read_kernel_file(path, text, sizeof(text)) <= 0)
		return missing;
	return number_after(text, "workingset_refault_file ", missing);
}

static void release(struct group *group) // NOLINT(misc-no-recursion): as deep as a path is long
{
	BUFFER_FOR_EACH (struct group, child, &group->children)
		release(child);
	buffer_release(&group->children);
}

static struct group *child_with_id(struct group *group, uint64_t id)
{
	BUFFER_FOR_EACH (struct group, child, &group->children)
		if (child->id == id)
			return child;
	struct group *child = BUFFER_PUSH(&group->children, struct group);

	*child = (struct group){ .id = id };
	return child;
}

static void drop_absent_children(struct group *group)
{
	struct group *kept = BUFFER_ITEMS(&group->children, struct group);
	size_t count = 0;

	BUFFER_FOR_EACH (struct group, child, &group->children) {
		if (!child->present) {
			release(child);
			continue;
		}
		child->present = false;
		kept[count++] = *child;
	}
	group->children.length = count * sizeof(*kept);
}

static void record(const struct walk *walk, struct group *group)
{
	struct series_key key = { .metric = &memory_refaults_metric, .cgroup = "" };

	if (group->own > 0 && walk->store) {
		const struct cgroup_name *name = cgroup_by_id(group->id);

		if (walk->attribution)
			key.cgroup = name ? name->label : LABEL_OTHER;
		store_add_counter(walk->store, &key,
				  (uint64_t)group->own * (uint64_t)getpagesize());
	}
	if (group->own > 0 || !walk->store)
		group->own = 0;
}

/* Returns by how much the counter has grown. */
static uint64_t visit(struct walk *walk, struct group *group,
		      uint64_t pages) // NOLINT(misc-no-recursion)
{
	/* The counter starts again when the controller is turned off and on. */
	uint64_t increase = pages < group->pages ? pages : pages - group->pages;
	size_t length = strlen(walk->path);
	DIR *folder = increase && walk->attribution ? opendir(walk->path) : NULL;

	group->pages = pages;
	group->own += (int64_t)increase;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		size_t room = sizeof(walk->path) - length;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") ||
		    snprintf(walk->path + length, room, "/%s", entry->d_name) >= (int)room)
			continue;
		uint64_t childs_pages = read_pages(walk->path, 0);
		struct group *child = childs_pages ? child_with_id(group, entry->d_ino) : NULL;

		if (child) {
			child->present = true;
			group->own -= (int64_t)visit(walk, child, childs_pages);
		}
	}
	walk->path[length] = '\0';
	if (folder) {
		closedir(folder);
		drop_absent_children(group);
	}
	record(walk, group);
	return increase;
}

static void walk_tree(struct store *store, bool attribution)
{
	struct walk walk = { .store = store, .attribution = attribution };

	snprintf(walk.path, sizeof(walk.path), "%s", cgroups_root());
	visit(&walk, &root, read_pages(walk.path, root.pages));
}

const char *refaults_refusal(void)
{
	if (!cgroups_root())
		return "the host's cgroup v2 hierarchy is not mounted under /sys/fs/cgroup";
	char *path = xasprintf("%s/cgroup.controllers", cgroups_root());
	char text[256] = "";

	read_kernel_file(path, text, sizeof(text));
	free(path);
	if (!strstr(text, "memory") || read_pages(cgroups_root(), UINT64_MAX) == UINT64_MAX)
		return "the memory controller is not on this host's cgroup v2 hierarchy";
	return NULL;
}

void refaults_start(void)
{
	struct stat status;

	root.id = stat(cgroups_root(), &status) ? 0 : status.st_ino;
	walk_tree(NULL, true);
}

void refaults_stop(void)
{
	release(&root);
	root = (struct group){ 0 };
	next_walk_ns = 0;
}

void refaults_sample(struct store *store, bool attribution)
{
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (monotonic_ns() < next_walk_ns)
		return;
	walk_tree(store, attribution);
	next_walk_ns =
		monotonic_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * READING_SHARE;
}
