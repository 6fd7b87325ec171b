// SPDX-License-Identifier: MIT
#include "daemon/collectors/waits/host_settings.h"

#include <stdlib.h>

#include "daemon/collectors/waits/setting_files.h"
#include "daemon/collectors/waits/symptoms.h"
#include "daemon/host/cgroups.h"
#include "proto/memory.h"

enum place {
	IN_SUFFERERS, /* the cgroups that show the symptom */
	IN_SUFFERERS_AND_ABOVE,
	IN_BUSY_AND_ABOVE, /* the cgroups with the most requests */
	IN_ROOT_CGROUP,
	IN_BUSY_DISKS,
	IN_DM_VOLUMES,
	IN_MD_VOLUMES,
	IN_SYSCTL_VM,
};

/*
 * Where to look for each symptom. The files that follow the first count only if that is set.
 * The kernel answers each of them from memory, without waiting for a request.
 */
static const struct rule {
	enum symptom symptom;
	enum place place;
	const char *files[3];
	const char *unset;     /* see struct setting_file */
	bool only_if_previous; /* the rule before it has found something */
} rules[] = {
	{ SYMPTOM_IO_HELD, IN_SUFFERERS_AND_ABOVE, .files = { "io.max" } },
	{ SYMPTOM_IO_HELD, IN_SUFFERERS_AND_ABOVE, .files = { "io.latency" } },
	/* A target holds back the cgroups beside the one that has it. */
	{ SYMPTOM_IO_HELD, IN_BUSY_AND_ABOVE, .files = { "io.latency" } },
	{ SYMPTOM_IO_HELD, IN_BUSY_DISKS, { "queue/wbt_lat_usec" }, .unset = "0" },
	{ SYMPTOM_IO_HELD, IN_ROOT_CGROUP, { "io.cost.qos" }, .unset = "* enable=0 *" },
	{ SYMPTOM_IO_HELD, IN_SUFFERERS_AND_ABOVE, .files = { "io.weight" },
	  .only_if_previous = true },
	{ SYMPTOM_DIRTY, IN_SYSCTL_VM, { "dirty_bytes" }, .unset = "0" },
	{ SYMPTOM_DIRTY, IN_SYSCTL_VM, { "dirty_ratio" }, .unset = "0" },
	{ SYMPTOM_DIRTY, IN_SYSCTL_VM, { "dirty_background_bytes" }, .unset = "0" },
	{ SYMPTOM_DIRTY, IN_SYSCTL_VM, { "dirty_background_ratio" }, .unset = "0" },
	/* It sets the pace of the cgroup's write-back, and so of its writers. */
	{ SYMPTOM_DIRTY, IN_SUFFERERS_AND_ABOVE, .files = { "io.max" } },
	{ SYMPTOM_CPU_QUOTA, IN_SUFFERERS, { "cpu.max" }, .unset = "max *" },
	{ SYMPTOM_MEMORY_MAX, IN_SUFFERERS, { "memory.max" }, .unset = "max" },
	{ SYMPTOM_MEMORY_HIGH, IN_SUFFERERS, { "memory.high" }, .unset = "max" },
	{ SYMPTOM_RAID,
	  IN_MD_VOLUMES,
	  { "md/sync_action", "md/sync_speed_max", "md/sync_speed_min" },
	  .unset = "idle" },
	{ SYMPTOM_SWAP, IN_SYSCTL_VM, .files = { "swappiness" } },
	{ SYMPTOM_STUCK, IN_DM_VOLUMES, { "dm/suspended" }, .unset = "0" },
};

/* `folder` is opened, and `shown` is what the host calls it. */
static bool record_folder(struct store *store, const struct rule *rule, const char *folder,
			  const char *shown, const char *cgroup)
{
	bool is_set = true;

	for (size_t i = 0; is_set && i < ARRAY_SIZE(rule->files) && rule->files[i]; i++) {
		char *path = xasprintf("%s/%s", folder, rule->files[i]);
		char *label = xasprintf("%s/%s", shown, rule->files[i]);

		is_set = setting_file_record(
			store, &(struct setting_file){ path, cgroup, label, rule->unset });
		free(label);
		free(path);
	}
	return is_set;
}

static bool record_cgroup(struct store *store, const struct rule *rule, const char *label)
{
	if (!cgroups_root())
		return false;

	char *path = label_to_name(label);
	char *folder = xasprintf("%s%s", cgroups_root(), path);
	char *shown = xasprintf("%s%s", cgroups_root_on_host(), label);
	bool is_set = record_folder(store, rule, folder, shown, label);

	free(shown);
	free(folder);
	free(path);
	return is_set;
}

static bool record_cgroups(struct store *store, const struct rule *rule, struct leaders cgroups)
{
	bool found = false;

	for (size_t i = 0; i < cgroups.count; i++) {
		char *label = xstrdup(cgroups.names[i]);

		/* What is folded or unknown has no path, and the root has no limits. */
		while (label[0] == '/' && label[1]) {
			found |= record_cgroup(store, rule, label);
			*(rule->place == IN_SUFFERERS ? label : strrchr(label, '/')) = '\0';
		}
		free(label);
	}
	return found;
}

static bool record_disk(struct store *store, const struct rule *rule, const char *name)
{
	char *folder = xasprintf("/sys/block/%s", name);
	bool is_set = record_folder(store, rule, folder, folder, NULL);

	free(folder);
	return is_set;
}

static bool record_disks(struct store *store, const struct rule *rule, struct leaders disks)
{
	bool found = false;

	for (size_t i = 0; i < disks.count; i++)
		found |= record_disk(store, rule, disks.names[i]);
	return found;
}

static bool record_volumes(struct recording *recording, const struct rule *rule, const char *prefix)
{
	bool found = false;

	BUFFER_FOR_EACH (const struct known_disk, known, &recording->disks.known)
		if (!known->gone_ns && strncmp(known->disk.name, prefix, strlen(prefix)) == 0)
			found |= record_disk(recording->store, rule, known->disk.name);
	return found;
}

static bool follow(struct recording *recording, const struct rule *rule, struct leaders sufferers)
{
	struct store *store = recording->store;

	switch (rule->place) {
	case IN_SUFFERERS:
	case IN_SUFFERERS_AND_ABOVE:
		return record_cgroups(store, rule, sufferers);
	case IN_BUSY_AND_ABOVE:
		return record_cgroups(store, rule, busiest_cgroups(recording));
	case IN_ROOT_CGROUP:
		return record_cgroup(store, rule, "");
	case IN_BUSY_DISKS:
		return record_disks(store, rule, busiest_disks(recording));
	case IN_DM_VOLUMES:
		return record_volumes(recording, rule, "dm-");
	case IN_MD_VOLUMES:
		return record_volumes(recording, rule, "md");
	case IN_SYSCTL_VM:
		return record_folder(store, rule, "/proc/sys/vm", "/proc/sys/vm", NULL);
	}
	return false;
}

void host_settings_record(struct recording *recording)
{
	struct leaders sufferers[SYMPTOM_COUNT];
	bool found = false;

	setting_files_begin_tick();
	for (enum symptom symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		sufferers[symptom] = symptom_sufferers(recording, symptom);
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		found = sufferers[rule->symptom].count && (found || !rule->only_if_previous) &&
			follow(recording, rule, sufferers[rule->symptom]);
}
