// SPDX-License-Identifier: MIT
#include "daemon/collectors/sched/throttling.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/kernel/files.h"
#include "proto/memory.h"
#include "proto/units.h"

/* The kernel adds the time when the throttling ends, which may be after the last task ran. */
#define TICKS_READ_AFTER_RUNNING 3

static struct watched {
	uint64_t id;
	uint64_t throttled_us;
	int ticks_left;
} * watched;
static size_t watched_count;

static uint64_t read_throttled_us(const struct cgroup_name *cgroup, uint64_t missing)
{
	char path[PATH_MAX];
	char text[1024];

	snprintf(path, sizeof(path), "%s%s/cpu.stat", cgroups_root(), cgroup->path);
	read_kernel_file(path, text, sizeof(text));
	return number_after(text, "throttled_usec ", missing);
}

static struct watched *watch(uint64_t id)
{
	for (size_t i = 0; i < watched_count; i++)
		if (watched[i].id == id)
			return &watched[i];
	watched = xreallocarray(watched, watched_count + 1, sizeof(*watched));
	watched[watched_count] = (struct watched){ .id = id };
	return &watched[watched_count++];
}

/* What happened before we started belongs to no tick. */
static void take_baseline(const struct cgroup_name *cgroup)
{
	uint64_t throttled_us = read_throttled_us(cgroup, 0);

	if (throttled_us)
		watch(cgroup->id)->throttled_us = throttled_us;
}

const char *throttling_refusal(void)
{
	char path[PATH_MAX];
	char text[256];

	if (!cgroups_root())
		return "the host's cgroup v2 hierarchy is not mounted under /sys/fs/cgroup";
	snprintf(path, sizeof(path), "%s/cgroup.controllers", cgroups_root());
	read_kernel_file(path, text, sizeof(text));
	for (char *rest = text, *name; (name = strsep(&rest, " \n"));)
		if (strcmp(name, "cpu") == 0)
			return NULL;
	return "the cpu controller is not on this host's cgroup v2 hierarchy";
}

void throttling_start(void)
{
	if (!throttling_refusal())
		cgroups_for_each(take_baseline);
}

void throttling_stop(void)
{
	free(watched);
	watched = NULL;
	watched_count = 0;
}

void throttling_suspect(const struct cgroup_name *cgroup)
{
	char path[PATH_MAX];
	struct stat status;

	if (!cgroup || !cgroups_root() || watch(cgroup->id)->ticks_left == TICKS_READ_AFTER_RUNNING)
		return;
	watch(cgroup->id)->ticks_left = TICKS_READ_AFTER_RUNNING;
	snprintf(path, sizeof(path), "%s%s", cgroups_root(), cgroup->path);
	for (char *slash; (slash = strrchr(path, '/')) > path + strlen(cgroups_root());) {
		*slash = '\0';
		if (stat(path, &status) == 0)
			watch(status.st_ino)->ticks_left = TICKS_READ_AFTER_RUNNING;
	}
}

void throttling_sample(struct store *store, const struct metric *metric)
{
	for (size_t i = watched_count; i--;) {
		struct watched *entry = &watched[i];
		const struct cgroup_name *cgroup = cgroup_by_id(entry->id);

		/* Its path may belong to a new cgroup by now. */
		if (!cgroup || cgroup->removed) {
			*entry = watched[--watched_count];
			continue;
		}
		if (!entry->ticks_left)
			continue;
		uint64_t total = read_throttled_us(cgroup, entry->throttled_us);
		/* The counter starts again when the controller is turned off and on. */
		uint64_t increase =
			total < entry->throttled_us ? total : total - entry->throttled_us;

		entry->ticks_left--;
		entry->throttled_us = total;
		if (increase)
			store_add_counter(store,
					  &(struct series_key){ metric, .cgroup = cgroup->label },
					  increase * NS_PER_US);
	}
}
