// SPDX-License-Identifier: MIT
/* The ext4 collector: journal commits, writeback and the block allocator. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/hook_status.h"
#include "daemon/collectors/presence.h"
#include "daemon/kernel/rows.h"
#include "daemon/kernel/sysfs.h"
#include "proto/clock.h"

#include "ext4.skel.h"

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

static const struct metric commit_metric = {
	.name = "ext4.commit",
	.description = "Time in each phase of ext4's journal commits, and in checkpoints",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_EXT4,
	.by_filesystem = true,
	.labels = { { "phase", phases, true } },
};

static const struct metric stats_metric = {
	.name = "ext4.stats",
	.description = "Work of ext4's journal, writeback and block allocator",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_EXT4,
	.by_filesystem = true,
	.labels = { { "stat", stats, true } },
};

static const struct metric *const metrics[] = { &commit_metric, &stats_metric, NULL };

static struct hook_set hooks;
static struct presence presence;
static uint32_t last_examined_fsid;

static uint64_t jiffy_ns(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return (uint64_t)resolution.tv_nsec;
}

static void open_programs(void)
{
	struct ext4_bpf *object = hook_set_open(&hooks, ext4);

	if (!object)
		return;
	object->rodata->jiffy_ns = jiffy_ns();
	object->rodata->page_bytes = (uint64_t)getpagesize();
	hook_set_add(&hooks, object->progs.iolens_logging, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_flushing, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_locking, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_fc_start, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_commit);
	hook_set_add(&hooks, object->progs.iolens_fc_stop);
	hook_set_add(&hooks, object->progs.iolens_checkpt);
	hook_set_add(&hooks, object->progs.iolens_written);
	hook_set_add(&hooks, object->progs.iolens_alloc);
	hook_set_add(&hooks, object->progs.iolens_prealloc);
	hook_set_add(&hooks, object->progs.iolens_free);
}

static void look_for_journals(void)
{
	char thread[16];

	for (size_t i = 0; i < filesystem_count(); i++) {
		struct filesystem *fs = filesystem_at(i);

		if (fs->type != FS_EXT4 || fs->fsid <= last_examined_fsid)
			continue;
		last_examined_fsid = fs->fsid;
		sysfs_text(thread, sizeof(thread), "/sys/fs/ext4/%s/journal_task", fs->kernel_name);
		fs->has_no_journal = strcmp(thread, "<none>") == 0;
	}
}

static void ext4_refresh(const struct config *config)
{
	look_for_journals();
	if (presence_begins(&presence, FS_EXT4))
		open_programs();
}

static const char *ext4_start(const struct config *config)
{
	return NULL;
}

static void ext4_stop(void)
{
	hook_set_close(&hooks);
	presence = (struct presence){ 0 };
}

static bool ext4_work(void)
{
	return hook_set_step(&hooks);
}

static void ext4_sample(struct store *store, uint64_t now_ns)
{
	report_skips(&hooks, COLLECTOR_EXT4);
	if (presence_ends(&presence, now_ns))
		hook_set_close(&hooks);
}

static void ext4_take_row(struct store *store, struct series_key key, const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);

	if (ROW_KIND(row->key.what) == EXT4_ROW_PHASE) {
		key.metric = &commit_metric;
		key.labels[0] = phases[detail].name;
		row_add_histogram(store, &key, row, row->values[0]);
		return;
	}
	key.metric = &stats_metric;
	for (uint32_t i = 0; i < ROW_VALUES; i++)
		if (row->values[i]) {
			key.labels[0] = stats[detail * ROW_VALUES + i].name;
			store_add_counter(store, &key, row->values[i]);
		}
}

static struct coverage ext4_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (subject.fs && subject.fs->type != FS_EXT4)
		return (struct coverage){ NOT_APPLICABLE, "it is not an ext4 filesystem" };
	if (subject.fs && subject.fs->has_no_journal && metric == &commit_metric)
		return (struct coverage){ NOT_APPLICABLE, "it has no journal" };
	if (!presence.wanted)
		return (struct coverage){ NOT_APPLICABLE, "no ext4 filesystem is mounted" };
	return coverage_of_hooks(&hooks);
}

static const char *ext4_method(void)
{
	return hook_set_is_attached(&hooks) ? "tracepoint" : NULL;
}

const struct collector ext4_collector = {
	.id = COLLECTOR_EXT4,
	.metrics = metrics,
	.start = ext4_start,
	.stop = ext4_stop,
	.work = ext4_work,
	.refresh = ext4_refresh,
	.sample = ext4_sample,
	.take_row = ext4_take_row,
	.coverage = ext4_coverage,
	.hooks = ext4_method,
};
