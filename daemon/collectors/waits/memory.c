// SPDX-License-Identifier: MIT
#include "daemon/collectors/waits/memory.h"

#include <limits.h>
#include <mntent.h>
#include <unistd.h>

#include "daemon/collectors/waits/cgroup_counter.h"
#include "daemon/host/cgroups.h"
#include "daemon/kernel/files.h"
#include "daemon/kernel/sysfs.h"

static bool attributed;

static const char *label_of(const struct counted_cgroup *cgroup)
{
	const struct cgroup_name *name = cgroup_by_id(cgroup->id);

	return !attributed ? "" : name ? name->label : LABEL_OTHER;
}

static uint64_t read_refaults(const char *folder, uint64_t missing)
{
	char text[4096];

	sysfs_text(text, sizeof(text), "%s/memory.stat", folder);
	return number_after(text, "workingset_refault_file ", missing);
}

static void record_refaults(struct store *store, struct counted_cgroup *cgroup, const char *folder)
{
	struct series_key key = { &memory_refaults_metric, .cgroup = label_of(cgroup) };

	if (store && cgroup->own > 0)
		store_add_counter(store, &key, (uint64_t)cgroup->own * (uint64_t)getpagesize());
	if (!store || cgroup->own > 0)
		cgroup->own = 0;
}

static uint64_t read_hits(const char *folder, uint64_t missing)
{
	char text[256];

	if (sysfs_text(text, sizeof(text), "%s/memory.events", folder) < 0)
		return missing;
	return number_after(text, "max ", 0) + number_after(text, "high ", 0);
}

/* Not from `own`: that would lay the last hits of a removed cgroup on its parent's limit. */
static void record_hits(struct store *store, struct counted_cgroup *cgroup, const char *folder)
{
	struct series_key key = { &memory_limit_hits_metric, .cgroup = label_of(cgroup) };
	char text[256];

	cgroup->own = 0;
	sysfs_text(text, sizeof(text), "%s/memory.events.local", folder);
	for (size_t i = 0; i < COUNTED_NOTES; i++) {
		key.labels[0] = metric_value_name(key.metric, i);

		uint64_t hits = number_after(text, key.labels[0], cgroup->notes[i]);

		if (store)
			store_add_counter(store, &key, counter_growth(cgroup->notes[i], hits));
		cgroup->notes[i] = hits;
	}
}

static struct cgroup_counter refaults = { .read = read_refaults, .record = record_refaults };
static struct cgroup_counter limit_hits = { .read = read_hits, .record = record_hits };

/* With this mount option, memory.events leaves out the children's. */
static bool events_are_local(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount = NULL;

	if (!mounts)
		return false;
	while ((mount = getmntent(mounts)) && strcmp(mount->mnt_type, "cgroup2") != 0)
		;

	bool local = mount && hasmntopt(mount, "memory_localevents");

	endmntent(mounts);
	return local;
}

const char *memory_counters_refusal(void)
{
	char text[256];

	if (!cgroups_root())
		return "the host's cgroup v2 hierarchy is not mounted under /sys/fs/cgroup";
	sysfs_text(text, sizeof(text), "%s/cgroup.controllers", cgroups_root());
	if (!strstr(text, "memory") || read_refaults(cgroups_root(), UINT64_MAX) == UINT64_MAX)
		return "the memory controller is not on this host's cgroup v2 hierarchy";
	return NULL;
}

void memory_counters_start(bool attribution)
{
	attributed = attribution;
	refaults.root_only = !attribution;
	/* The root has no memory.events. */
	limit_hits.open_levels = events_are_local() ? UINT_MAX : 1;
	cgroup_counter_start(&refaults);
	cgroup_counter_start(&limit_hits);
}

void memory_counters_stop(void)
{
	cgroup_counter_stop(&refaults);
	cgroup_counter_stop(&limit_hits);
}

void memory_counters_sample(struct store *store)
{
	cgroup_counter_sample(&refaults, store);
	cgroup_counter_sample(&limit_hits, store);
}
