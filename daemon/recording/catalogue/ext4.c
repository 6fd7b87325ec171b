// SPDX-License-Identifier: MIT
/* ext4's journal, writeback and block allocator. */
#include "daemon/recording/catalogue/catalogue.h"
#include "proto/label_values.h"

static const struct label_value phases[PHASE_COUNT + 1] = {
	[PHASE_RUNNING] = { "running", UNIT_NONE, "open for changes; nobody waits for this" },
	[PHASE_REQUEST_DELAY] = { "request_delay", UNIT_NONE,
				  "from the request for a commit until its start" },
	[PHASE_LOCKED] = { "locked", UNIT_NONE, "waiting for open handles; new ones are blocked" },
	[PHASE_FLUSHING] = { "flushing", UNIT_NONE, "submitting the file data that must go first" },
	[PHASE_LOGGING] = { "logging", UNIT_NONE, "writing the journal, and waiting for the disk" },
	[PHASE_COMMIT] = { "commit", UNIT_NONE, "the whole commit: locked, flushing and logging" },
	[PHASE_FAST_COMMIT] = { "fast_commit", UNIT_NONE, "a fast commit, made by fsync itself" },
	[PHASE_CHECKPOINT] = { "checkpoint", UNIT_NONE,
			       "writing a transaction in place, to free journal space" },
};

static const struct label_value stats[EXT4_STAT_COUNT + 1] = {
	[EXT4_COMMITS] = { "commits", UNIT_COUNT, "journal commits" },
	[EXT4_FAST_COMMITS] = { "fast_commits", UNIT_COUNT, "fast commits" },
	[EXT4_JOURNAL_HANDLES] = { "journal_handles", UNIT_COUNT, "atomic updates committed" },
	[EXT4_JOURNAL_BYTES] = { "journal_bytes", UNIT_BYTES, "written to the journal" },
	[EXT4_CHECKPOINT_BYTES] = { "checkpoint_bytes", UNIT_BYTES,
				    "written in place to free journal space" },
	[EXT4_WRITEBACK_BYTES] = { "writeback_bytes", UNIT_BYTES,
				   "page cache written back, in whole pages or large folios" },
	[EXT4_ALLOC_REQUESTS] = { "alloc_requests", UNIT_COUNT, "requests to the block allocator" },
	[EXT4_ALLOC_PREALLOCATED] = { "alloc_preallocated", UNIT_COUNT,
				      "requests served from preallocated space" },
	[EXT4_ALLOC_BLOCKS] = { "alloc_blocks", UNIT_COUNT, "blocks allocated" },
	[EXT4_ALLOC_EXTENTS_SCANNED] = { "alloc_extents_scanned", UNIT_COUNT,
					 "free extents that the allocator looked at" },
	[EXT4_ALLOC_GROUPS_SCANNED] = { "alloc_groups_scanned", UNIT_COUNT,
					"block groups that the allocator searched" },
	[EXT4_FREES] = { "frees", UNIT_COUNT, "extents freed" },
	[EXT4_FREED_BLOCKS] = { "freed_blocks", UNIT_COUNT, "blocks freed" },
};

const struct metric ext4_commit_metric = {
	.name = "ext4.commit",
	.description = "Time in each phase of ext4's journal commits, and in checkpoints",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_EXT4,
	.by_filesystem = true,
	.labels = { { "phase", phases, true } },
};

const struct metric ext4_stats_metric = {
	.name = "ext4.stats",
	.description = "Work of ext4's journal, writeback and block allocator",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_EXT4,
	.by_filesystem = true,
	.labels = { { "stat", stats, true } },
};
