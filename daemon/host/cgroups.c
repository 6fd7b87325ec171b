// SPDX-License-Identifier: MIT
#include "daemon/host/cgroups.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/kernel/core.h"
#include "daemon/kernel/files.h"
#include "daemon/kernel/hook_set.h"
#include "daemon/kernel/ring.h"
#include "proto/label.h"
#include "proto/memory.h"

#define BUCKETS 4096
#define ROOT_ID 1
/* The kernel's messages cut a path to this, and do not say when they have. */
#define LONGEST_PATH (sizeof(((struct cgroup_message *)0)->path) - 1)
#define SHORTENED_PATH 1000
/* A task's last moments are charged to its cgroup after that has been removed. */
#define TICKS_KEPT_AFTER_REMOVAL 3
#define TICKS_BETWEEN_WALKS 10

static struct cgroup_name *buckets[BUCKETS];
static size_t removed_count;
static char *root;
static const char *root_on_host;
static struct ring *ring;
static struct hook_set hooks;
static uint32_t tick, last_walk_tick, walks;
static uint64_t drops_seen;
static bool only_v1;

static struct cgroup_name *find(uint64_t id)
{
	struct cgroup_name *cgroup = buckets[id % BUCKETS];

	while (cgroup && cgroup->id != id)
		cgroup = cgroup->next;
	return cgroup;
}

/* The id keeps apart those that differ only in what was cut. */
static char *path_to_keep(uint64_t id, const char *path)
{
	if (strlen(path) < LONGEST_PATH)
		return xstrdup(path);
	return xasprintf("%.*s…#%" PRIu64, SHORTENED_PATH, path, id);
}

static struct cgroup_name *remember(uint64_t id, const char *path)
{
	struct cgroup_name *cgroup = find(id);

	if (!cgroup) {
		cgroup = xcalloc(1, sizeof(*cgroup));
		cgroup->id = id;
		cgroup->path = path_to_keep(id, path);
		cgroup->label = label_from_name(cgroup->path);
		cgroup->next = buckets[id % BUCKETS];
		buckets[id % BUCKETS] = cgroup;
	}
	cgroup->seen_in_walk = walks;
	return cgroup;
}

static void mark_removed(struct cgroup_name *cgroup)
{
	if (cgroup->removed)
		return;
	cgroup->removed = true;
	cgroup->forget_at_tick = tick + TICKS_KEPT_AFTER_REMOVAL;
	removed_count++;
}

static void take_message(const void *bytes, size_t size)
{
	const struct cgroup_message *message = bytes;
	struct cgroup_name *cgroup = remember(message->id, message->path);

	if (message->removed)
		mark_removed(cgroup);
}

/* A directory's inode number is its cgroup's id. PATH_MAX bounds the depth. */
static void walk(const char *path) // NOLINT(misc-no-recursion)
{
	char *full = xasprintf("%s%s", root, path);
	DIR *directory = opendir(full);

	free(full);
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		char *child = xasprintf("%s/%s", path, entry->d_name);

		remember(entry->d_ino, child);
		walk(child);
		free(child);
	}
	closedir(directory);
}

static void walk_all(void)
{
	walks++;
	last_walk_tick = tick;
	remember(ROOT_ID, "/");
	if (root)
		walk("");
	for (size_t i = 0; i < BUCKETS; i++)
		for (struct cgroup_name *cgroup = buckets[i]; cgroup; cgroup = cgroup->next)
			if (cgroup->seen_in_walk != walks)
				mark_removed(cgroup);
}

static void forget(bool all)
{
	for (size_t i = 0; i < BUCKETS; i++)
		for (struct cgroup_name **link = &buckets[i]; *link;) {
			struct cgroup_name *cgroup = *link;

			if (!all && !(cgroup->removed && tick >= cgroup->forget_at_tick)) {
				link = &cgroup->next;
				continue;
			}
			*link = cgroup->next;
			removed_count -= cgroup->removed;
			free(cgroup->path);
			free(cgroup->label);
			free(cgroup);
		}
}

/*
 * Only the hierarchy's true root will do: a container's own would give paths that are not the
 * host's.
 */
static char *find_root(const char *host_root)
{
	static const char *const places[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char *path = xasprintf("%s%s", host_root, places[i]);
		struct statfs kind;
		struct stat status;

		if (statfs(path, &kind) == 0 && kind.f_type == CGROUP2_SUPER_MAGIC &&
		    stat(path, &status) == 0 && status.st_ino == ROOT_ID) {
			root_on_host = places[i];
			return path;
		}
		free(path);
	}
	return NULL;
}

/* The kernel lists a task's v1 hierarchies before the one of v2, whose number is 0. */
static bool has_only_v1(void)
{
	char own[4096];

	read_kernel_file("/proc/self/cgroup", own, sizeof(own));
	return !root && *own && strncmp(own, "0::", 3) != 0;
}

const char *cgroups_unnamed(void)
{
	return only_v1 ? "only cgroup v1 is mounted where the daemon looks: boot with "
			 "systemd.unified_cgroup_hierarchy=1, or show a container the host's "
			 "/sys/fs/cgroup"
		       : NULL;
}

const char *cgroups_named_late(void)
{
	return core_refusal(iolens_mkdir) ?: core_refusal(iolens_rmdir);
}

int cgroups_start(uv_loop_t *loop, const char *host_root)
{
	root = find_root(host_root);
	only_v1 = has_only_v1();
	ring = ring_open(loop, core.object->maps.cgroup_ring, take_message);
	if (!ring)
		return -errno;
	hook_set_add(&hooks, core.object->progs.iolens_mkdir, .optional = true);
	hook_set_add(&hooks, core.object->progs.iolens_rmdir, .optional = true);
	int error = hook_set_attach(&hooks);

	walk_all();
	return error;
}

void cgroups_stop(void)
{
	hook_set_close(&hooks);
	ring_close(ring);
	ring = NULL;
	forget(true);
	free(root);
	root = NULL;
}

void cgroups_tick(void)
{
	uint64_t drops = core.shared->lost[LOSS_OF_CGROUPS][LOSS_RING_FULL];

	tick++;
	if (removed_count)
		forget(false);
	ring_drain(ring);
	if (cgroups_named_late() ||
	    (drops != drops_seen && (walks == 1 || tick - last_walk_tick >= TICKS_BETWEEN_WALKS))) {
		drops_seen = drops;
		walk_all();
	}
}

struct cgroup_name *cgroup_by_id(uint64_t id)
{
	if (!find(id))
		ring_drain(ring);
	return find(id);
}

void cgroups_for_each(void (*visit)(const struct cgroup_name *cgroup))
{
	for (size_t i = 0; i < BUCKETS; i++)
		for (const struct cgroup_name *cgroup = buckets[i]; cgroup; cgroup = cgroup->next)
			visit(cgroup);
}

const char *cgroups_root(void)
{
	return root;
}

const char *cgroups_root_on_host(void)
{
	return root_on_host;
}
