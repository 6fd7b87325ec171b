// SPDX-License-Identifier: MIT
/* XFS's log and counters. */
#include "daemon/recording/catalogue/catalogue.h"
#include "daemon/recording/catalogue/xfs_stats.h"
#include "proto/label_values.h"

static const struct label_value kinds[LOG_WAIT_KIND_COUNT + 1] = {
	[LOG_WAIT_SPACE] = { "space", UNIT_NONE, "asleep until the log had room" },
	[LOG_WAIT_FORCE] = { "force", UNIT_NONE, "having the log written, as fsync does" },
};

#define AS_STAT(name, line, column, bytes, text) { #name, (bytes) ? UNIT_BYTES : UNIT_COUNT, text },

static const struct label_value stats[] = {
	XFS_STATS(AS_STAT){ XFS_CIL_FULL_WAITS, UNIT_COUNT,
			    "waits because the log in memory was full" },
	{ 0 },
};

const struct metric xfs_log_wait_metric = {
	.name = "xfs.log_wait",
	.description = "Time blocked on space in the XFS log, or on a log force",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_XFS,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "kind", kinds, false } },
};

const struct metric xfs_stats_metric = {
	.name = "xfs.stats",
	.description = "XFS's own counters for each mount",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_XFS,
	.by_filesystem = true,
	.labels = { { "stat", stats, true } },
};
