// SPDX-License-Identifier: MIT
/* The page cache. */
#include "daemon/recording/catalogue/catalogue.h"
#include "proto/label_values.h"

static const struct label_value contexts[FILL_CONTEXT_COUNT + 1] = {
	[FILL_READ] = { "read", UNIT_NONE, "during a buffered read, read-ahead included" },
	[FILL_WRITE] = { "write", UNIT_NONE, "during a buffered write" },
	[FILL_FAULT] = { "fault", UNIT_NONE, "during an mmap fault, read-ahead included" },
	[FILL_OTHER] = { "other", UNIT_NONE, "anything else, such as fadvise" },
};

#define BY_FILESYSTEM_AND_WHO                                                                      \
	.collector = COLLECTOR_PAGECACHE, .by_filesystem = true, .who = WHO_CGROUP_AND_APP

const struct metric pagecache_reads_metric = {
	.name = "pagecache.reads",
	.description = "Reads through the page cache",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	BY_FILESYSTEM_AND_WHO,
};

const struct metric pagecache_read_bytes_metric = {
	.name = "pagecache.read_bytes",
	.description = "Bytes read through the page cache",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	BY_FILESYSTEM_AND_WHO,
};

const struct metric pagecache_faults_metric = {
	.name = "pagecache.faults",
	.description = "Page faults that looked for a mapped file's data, cached or not",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	BY_FILESYSTEM_AND_WHO,
};

const struct metric pagecache_filled_metric = {
	.name = "pagecache.filled",
	.description = "File data brought into the page cache",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	BY_FILESYSTEM_AND_WHO,
	.labels = { { "context", contexts, false } },
};

const struct metric pagecache_evicted_metric = {
	.name = "pagecache.evicted",
	.description = "File data removed from the page cache, for any reason",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_PAGECACHE,
	.by_filesystem = true,
};

const struct metric pagecache_miss_ratio_metric = {
	.name = "pagecache.miss_ratio",
	.description = "Bytes that reads brought into the page cache, read-ahead included, over "
		       "bytes read",
	.kind = METRIC_RATIO,
	.unit = UNIT_RATIO,
	BY_FILESYSTEM_AND_WHO,
	.numerator = { &pagecache_filled_metric, (const char *const[]){ "read", NULL } },
	.denominator = { &pagecache_read_bytes_metric, NULL },
};
