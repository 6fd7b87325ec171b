// SPDX-License-Identifier: MIT
/* The ext4 collector: journal commits, writeback and the block allocator. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/presence.h"
#include "daemon/kernel/sysfs.h"
#include "proto/clock.h"

#include "ext4.skel.h"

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

static void look_for_journals(const struct filesystems *filesystems)
{
	char thread[16];

	FOR_EACH_FILESYSTEM (fs, filesystems) {
		if (fs->type != FS_EXT4 || fs->fsid <= last_examined_fsid)
			continue;
		last_examined_fsid = fs->fsid;
		sysfs_text(thread, sizeof(thread), "/sys/fs/ext4/%s/journal_task", fs->kernel_name);
		fs->has_no_journal = strcmp(thread, "<none>") == 0;
	}
}

static void ext4_refresh(const struct collector_context *context)
{
	look_for_journals(&context->recording->filesystems);
	if (presence_begins(&presence, &context->recording->filesystems, FS_EXT4))
		open_programs();
}

static const char *ext4_start(const struct collector_context *context)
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

static bool ext4_sample(struct recording *recording, uint64_t now_ns)
{
	report_skips(recording, &hooks, COLLECTOR_EXT4);
	if (presence_ends(&presence, now_ns))
		hook_set_close(&hooks);
	return false;
}

static void ext4_take_row(struct recording *recording, struct series_key key,
			  const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);

	if (ROW_KIND(row->key.what) == EXT4_ROW_PHASE) {
		key.metric = &ext4_commit_metric;
		key.labels[0] = metric_value_name(key.metric, detail);
		row_add_histogram(recording->store, &key, row, row->values[0]);
		return;
	}
	key.metric = &ext4_stats_metric;
	for (uint32_t i = 0; i < EXT4_STAT_COUNT; i++)
		if (row->values[i]) {
			key.labels[0] = metric_value_name(key.metric, i);
			store_add_counter(recording->store, &key, row->values[i]);
		}
}

static struct coverage ext4_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (subject.fs && subject.fs->type != FS_EXT4)
		return (struct coverage){ NOT_APPLICABLE,
					  .reason = "it is not an ext4 filesystem" };
	if (subject.fs && subject.fs->has_no_journal && metric == &ext4_commit_metric)
		return (struct coverage){ NOT_APPLICABLE, .reason = "it has no journal" };
	if (!presence.wanted)
		return (struct coverage){ NOT_APPLICABLE,
					  .reason = "no ext4 filesystem is mounted" };
	return coverage_of_hooks(&hooks);
}

static const char *ext4_method(void)
{
	return hook_set_is_attached(&hooks) ? "tracepoint" : NULL;
}

const struct collector ext4_collector = {
	.start = ext4_start,
	.stop = ext4_stop,
	.work = ext4_work,
	.refresh = ext4_refresh,
	.sample = ext4_sample,
	.take_row = ext4_take_row,
	.coverage = ext4_coverage,
	.method = ext4_method,
};
