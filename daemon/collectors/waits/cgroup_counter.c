// SPDX-License-Identifier: MIT
#include "daemon/collectors/waits/cgroup_counter.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/host/cgroups.h"
#include "proto/clock.h"

/* With very many cgroups, reading them takes at most one part in this many of the time. */
#define READING_SHARE 50

struct walk {
	const struct cgroup_counter *counter;
	struct store *store;
	unsigned int level;
	char path[PATH_MAX];
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a path is long */
static void release(struct counted_cgroup *cgroup)
{
	BUFFER_FOR_EACH (struct counted_cgroup, child, &cgroup->children)
		release(child);
	buffer_release(&cgroup->children);
}

static struct counted_cgroup *child_with_id(struct counted_cgroup *cgroup, uint64_t id)
{
	BUFFER_FOR_EACH (struct counted_cgroup, child, &cgroup->children)
		if (child->id == id)
			return child;
	struct counted_cgroup *child = BUFFER_PUSH(&cgroup->children, struct counted_cgroup);

	*child = (struct counted_cgroup){ .id = id };
	return child;
}

static void drop_absent_children(struct counted_cgroup *cgroup)
{
	struct counted_cgroup *kept = BUFFER_ITEMS(&cgroup->children, struct counted_cgroup);
	size_t count = 0;

	BUFFER_FOR_EACH (struct counted_cgroup, child, &cgroup->children) {
		if (!child->present) {
			release(child);
			continue;
		}
		child->present = false;
		kept[count++] = *child;
	}
	cgroup->children.length = count * sizeof(*kept);
}

static bool is_open(const struct walk *walk)
{
	return walk->level < walk->counter->open_levels;
}

/* Returns by how much the counter has grown. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t visit(struct walk *walk, struct counted_cgroup *cgroup, uint64_t total)
{
	uint64_t growth = counter_growth(cgroup->total, total);
	size_t length = strlen(walk->path);
	bool descends = (growth || is_open(walk)) && !walk->counter->root_only;
	DIR *folder = descends ? opendir(walk->path) : NULL;

	cgroup->total = total;
	cgroup->own += (int64_t)growth;
	walk->level++;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		size_t room = sizeof(walk->path) - length;

		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") ||
		    snprintf(walk->path + length, room, "/%s", entry->d_name) >= (int)room)
			continue;
		uint64_t childs_total = walk->counter->read(walk->path, 0);

		if (!childs_total && !is_open(walk))
			continue;
		struct counted_cgroup *child = child_with_id(cgroup, entry->d_ino);

		child->present = true;
		cgroup->own -= (int64_t)visit(walk, child, childs_total);
	}
	walk->level--;
	walk->path[length] = '\0';
	if (folder) {
		closedir(folder);
		drop_absent_children(cgroup);
	}
	if (growth || cgroup->own > 0)
		walk->counter->record(walk->store, cgroup, walk->path);
	return growth;
}

static void walk_tree(struct cgroup_counter *counter, struct store *store)
{
	struct walk walk = { .counter = counter, .store = store };

	snprintf(walk.path, sizeof(walk.path), "%s", cgroups_root());
	visit(&walk, &counter->root, counter->read(walk.path, counter->root.total));
}

void cgroup_counter_start(struct cgroup_counter *counter)
{
	struct stat status;

	counter->root.id = stat(cgroups_root(), &status) ? 0 : status.st_ino;
	walk_tree(counter, NULL);
}

void cgroup_counter_sample(struct cgroup_counter *counter, struct store *store)
{
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (monotonic_ns() < counter->next_walk_ns)
		return;
	walk_tree(counter, store);
	counter->next_walk_ns =
		monotonic_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * READING_SHARE;
}

void cgroup_counter_stop(struct cgroup_counter *counter)
{
	release(&counter->root);
	counter->root = (struct counted_cgroup){ 0 };
	counter->next_walk_ns = 0;
}
