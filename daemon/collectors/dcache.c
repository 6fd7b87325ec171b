// SPDX-License-Identifier: MIT
/* The dcache collector: path lookups, and the size of the dentry cache. */
#include <inttypes.h>
#include <stdio.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/hook_status.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/sysfs.h"

#include "dcache.skel.h"

#define DENTRY_STATE "/proc/sys/fs/dentry-state"

enum entry_state {
	ENTRIES_TOTAL,
	ENTRIES_UNUSED,
	ENTRIES_NEGATIVE,
	ENTRY_STATE_COUNT,
};

static const struct label_value results[LOOKUP_RESULT_COUNT + 1] = {
	[LOOKUP_HIT] = { "hit", UNIT_NONE, "found in the cache" },
	[LOOKUP_HIT_ABSENT] = { "hit_absent", UNIT_NONE, "cached as missing" },
	[LOOKUP_MISS] = { "miss", UNIT_NONE, "asked the filesystem, which found it" },
	[LOOKUP_MISS_ABSENT] = { "miss_absent", UNIT_NONE, "asked the filesystem, in vain" },
};

static const struct label_value states[ENTRY_STATE_COUNT + 1] = {
	[ENTRIES_TOTAL] = { "total", UNIT_NONE, "all entries" },
	[ENTRIES_UNUSED] = { "unused", UNIT_NONE, "those that can be reclaimed" },
	[ENTRIES_NEGATIVE] = { "negative", UNIT_NONE, "unused ones for names that do not exist" },
};

static const struct metric lookups = {
	.name = "dcache.lookups",
	.description = "Path components looked up",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_DCACHE,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "result", results, false } },
};

static const struct metric hit_ratio = {
	.name = "dcache.hit_ratio",
	.description = "Share of path components that the dentry cache answered",
	.kind = METRIC_RATIO,
	.unit = UNIT_RATIO,
	.collector = COLLECTOR_DCACHE,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.numerator = { &lookups, (const char *const[]){ "hit", "hit_absent", NULL } },
	.denominator = { &lookups, NULL },
};

static const struct metric entries = {
	.name = "dcache.entries",
	.description = "Entries in the host's dentry cache",
	.kind = METRIC_GAUGE,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_DCACHE,
	.labels = { { "state", states, true } },
};

static const struct metric *const metrics[] = { &lookups, &hit_ratio, &entries, NULL };

static struct hook_set hooks;
static bool entries_are_readable;

static bool read_entries(uint64_t *counts)
{
	char text[160];

	return sysfs_text(text, sizeof(text), DENTRY_STATE) > 0 &&
	       sscanf(text, "%" SCNu64 " %" SCNu64 " %*d %*d %" SCNu64, &counts[ENTRIES_TOTAL],
		      &counts[ENTRIES_UNUSED], &counts[ENTRIES_NEGATIVE]) == ENTRY_STATE_COUNT;
}

static void attach_programs(const struct config *config)
{
	int arity = kernel_function_arity(NULL, "lookup_fast");

	if ((arity != 1 && arity != 3) ||
	    !kernel_function_takes(NULL, "lookup_fast", 0, "nameidata")) {
		hook_set_give_up(&hooks, "this kernel has no function lookup_fast to hook");
		return;
	}
	struct dcache_bpf *object = hook_set_open(&hooks, dcache);

	if (!object)
		return;
	object->rodata->attribution = config->collectors[COLLECTOR_DCACHE].attribution;
	hook_set_add(&hooks, object->progs.iolens_splice);
	hook_set_add(&hooks, object->progs.iolens_add);
	if (kernel_function_arity(NULL, "__lookup_slow") == 3)
		hook_set_add(&hooks, object->progs.iolens_slow, .skips_uncounted = true);
	hook_set_add(&hooks,
		     arity == 1 ? object->progs.iolens_lookup : object->progs.iolens_lookup3);
	hook_set_attach(&hooks);
}

static const char *dcache_start(const struct config *config)
{
	uint64_t counts[ENTRY_STATE_COUNT];

	entries_are_readable = read_entries(counts);
	if (may_hook_functions(&hooks, config))
		attach_programs(config);
	return entries_are_readable || hook_set_is_attached(&hooks) ? NULL : hooks.failure;
}

static void dcache_stop(void)
{
	hook_set_close(&hooks);
}

static void dcache_sample(struct store *store, uint64_t now_ns)
{
	uint64_t counts[ENTRY_STATE_COUNT];

	report_skips(&hooks, COLLECTOR_DCACHE);
	entries_are_readable = read_entries(counts);
	for (size_t i = 0; entries_are_readable && i < ENTRY_STATE_COUNT; i++)
		store_set_gauge(store,
				&(struct series_key){ &entries, .labels = { states[i].name } },
				counts[i]);
}

static void dcache_take_row(struct store *store, struct series_key key,
			    const struct kernel_row *row)
{
	key.metric = &lookups;
	for (size_t i = 0; i < LOOKUP_RESULT_COUNT; i++)
		if (row->values[i]) {
			key.labels[0] = results[i].name;
			store_add_counter(store, &key, row->values[i]);
		}
}

static struct coverage dcache_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (metric == &entries && !entries_are_readable)
		return (struct coverage){ NOT_MEASURED, DENTRY_STATE " cannot be read" };
	if (metric == &entries)
		return (struct coverage){ MEASURED, NULL };
	if (subject.fs && subject.fs->type == FS_TYPE_NONE && hook_set_is_attached(&hooks))
		return (struct coverage){
			NOT_MEASURED, "filesystems of its type are counted together, as (other)"
		};
	return coverage_of_hooks(&hooks);
}

static const char *dcache_method(void)
{
	return hook_set_is_attached(&hooks) ? "fentry" : "procfs";
}

const struct collector dcache_collector = {
	.id = COLLECTOR_DCACHE,
	.metrics = metrics,
	.start = dcache_start,
	.stop = dcache_stop,
	.sample = dcache_sample,
	.take_row = dcache_take_row,
	.coverage = dcache_coverage,
	.hooks = dcache_method,
};
