// SPDX-License-Identifier: MIT
/* The dentry cache. */
#include "daemon/recording/catalogue/catalogue.h"
#include "proto/label_values.h"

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

const struct metric dcache_lookups_metric = {
	.name = "dcache.lookups",
	.description = "Path components looked up",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_DCACHE,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "result", results, false } },
};

const struct metric dcache_hit_ratio_metric = {
	.name = "dcache.hit_ratio",
	.description = "Share of path components that the dentry cache answered",
	.kind = METRIC_RATIO,
	.unit = UNIT_RATIO,
	.collector = COLLECTOR_DCACHE,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.numerator = { &dcache_lookups_metric, (const char *const[]){ "hit", "hit_absent", NULL } },
	.denominator = { &dcache_lookups_metric, NULL },
};

const struct metric dcache_entries_metric = {
	.name = "dcache.entries",
	.description = "Entries in the host's dentry cache",
	.kind = METRIC_GAUGE,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_DCACHE,
	.labels = { { "state", states, true } },
};
