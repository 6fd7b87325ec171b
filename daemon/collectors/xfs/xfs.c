// SPDX-License-Identifier: MIT
/* The xfs collector: waits for the log, and XFS's own counters. */
#include <string.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/hook_status.h"
#include "daemon/collectors/presence.h"
#include "daemon/collectors/xfs/counters.h"
#include "daemon/kernel/rows.h"

#include "xfs.skel.h"

#define CIL_FULL_WAITS "cil_full_waits"

static const struct label_value kinds[] = {
	[XFS_ROW_SPACE] = { "space", UNIT_NONE, "asleep until the log had room" },
	[XFS_ROW_FORCE] = { "force", UNIT_NONE, "having the log written, as fsync does" },
	{ 0 },
};

#define AS_STAT(name, line, column, bytes, text) { #name, (bytes) ? UNIT_BYTES : UNIT_COUNT, text },
#define AS_SCALE(name, line, column, bytes, text) (bytes) ? (bytes) : 1,

static const struct label_value stats[] = {
	XFS_STATS(AS_STAT){ CIL_FULL_WAITS, UNIT_COUNT,
			    "waits because the log in memory was full" },
	{ 0 },
};
static const uint64_t scales[XFS_STAT_COUNT] = { XFS_STATS(AS_SCALE) };

static const struct metric wait_metric = {
	.name = "xfs.log_wait",
	.description = "Time blocked on space in the XFS log, or on a log force",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_XFS,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "kind", kinds, false } },
};

static const struct metric stats_metric = {
	.name = "xfs.stats",
	.description = "XFS's own counters for each mount",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_XFS,
	.by_filesystem = true,
	.labels = { { "stat", stats, true } },
};

static const struct metric *const metrics[] = { &wait_metric, &stats_metric, NULL };

static struct hook_set tracepoints, functions;
static struct presence presence;

static void time_function(const char *function, struct bpf_program *enter,
			  struct bpf_program *leave)
{
	hook_set_add(&functions, enter, .module = "xfs", .target = function,
		     .skips_uncounted = true);
	hook_set_add(&functions, leave, .module = "xfs", .target = function);
}

static void open_programs(const struct config *config)
{
	bool attribution = config->collectors[COLLECTOR_XFS].attribution;
	struct xfs_bpf *object = hook_set_open(&tracepoints, xfs);

	if (object) {
		object->rodata->attribution = attribution;
		hook_set_add(&tracepoints, object->progs.iolens_space_in, .skips_uncounted = true);
		hook_set_add(&tracepoints, object->progs.iolens_space_out);
		hook_set_add(&tracepoints, object->progs.iolens_cil_full);
	}
	if (!may_hook_functions(&functions, config))
		return;
	object = hook_set_open(&functions, xfs);
	if (object) {
		object->rodata->attribution = attribution;
		time_function("xfs_log_force", object->progs.iolens_force_in,
			      object->progs.iolens_force_out);
		time_function("xfs_log_force_seq", object->progs.iolens_seq_in,
			      object->progs.iolens_seq_out);
	}
}

static void close_programs(void)
{
	hook_set_close(&tracepoints);
	hook_set_close(&functions);
}

static void xfs_refresh(const struct config *config)
{
	xfs_counters_refresh();
	if (presence_begins(&presence, FS_XFS))
		open_programs(config);
}

static const char *xfs_start(const struct config *config)
{
	xfs_counters_start();
	return NULL;
}

static void xfs_stop(void)
{
	close_programs();
	xfs_counters_stop();
	presence = (struct presence){ 0 };
}

static bool xfs_work(void)
{
	return hook_set_step(&tracepoints) || hook_set_step(&functions);
}

static void add_counters(uint32_t fsid, const struct xfs_stats *increase, void *store)
{
	struct series_key key = { .metric = &stats_metric, .fsid = fsid };

	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		if (increase->values[i]) {
			key.labels[0] = stats[i].name;
			store_add_counter(store, &key, increase->values[i] * scales[i]);
		}
}

static void xfs_sample(struct store *store, uint64_t now_ns)
{
	xfs_counters_sample(add_counters, store);
	report_skips(&tracepoints, COLLECTOR_XFS);
	report_skips(&functions, COLLECTOR_XFS);
	if (presence_ends(&presence, now_ns))
		close_programs();
}

static void xfs_take_row(struct store *store, struct series_key key, const struct kernel_row *row)
{
	enum xfs_row_kind kind = ROW_KIND(row->key.what);

	key.metric = kind == XFS_ROW_CIL_FULL ? &stats_metric : &wait_metric;
	key.labels[0] = kind == XFS_ROW_CIL_FULL ? CIL_FULL_WAITS : kinds[kind].name;
	if (kind == XFS_ROW_CIL_FULL)
		store_add_counter(store, &key, row->values[0]);
	else
		row_add_histogram(store, &key, row, row->values[0]);
}

static struct coverage wait_coverage(const char *kind)
{
	struct coverage space = coverage_of_hooks(&tracepoints);
	struct coverage force = coverage_of_hooks(&functions);

	if (kind)
		return strcmp(kind, kinds[XFS_ROW_FORCE].name) == 0 ? force : space;
	if (space.level == force.level)
		return space;
	return (struct coverage){ PARTLY_MEASURED, space.reason ? space.reason : force.reason };
}

static struct coverage xfs_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (subject.fs && subject.fs->type != FS_XFS)
		return (struct coverage){ NOT_APPLICABLE, "it is not an XFS filesystem" };
	if (!presence.wanted)
		return (struct coverage){ NOT_APPLICABLE, "no XFS filesystem is mounted" };
	if (metric == &wait_metric)
		return wait_coverage(subject.value);
	if (subject.value && strcmp(subject.value, CIL_FULL_WAITS) == 0)
		return coverage_of_hooks(&tracepoints);
	if (subject.fs && xfs_counters_are_unreadable(subject.fs))
		return (struct coverage){ NOT_MEASURED, "its file in /sys/fs/xfs cannot be read" };
	return (struct coverage){ MEASURED, NULL };
}

static const char *xfs_method(void)
{
	if (hook_set_is_attached(&functions))
		return "fentry";
	return hook_set_is_attached(&tracepoints) ? "tracepoint" : NULL;
}

const struct collector xfs_collector = {
	.id = COLLECTOR_XFS,
	.metrics = metrics,
	.start = xfs_start,
	.stop = xfs_stop,
	.work = xfs_work,
	.refresh = xfs_refresh,
	.sample = xfs_sample,
	.take_row = xfs_take_row,
	.coverage = xfs_coverage,
	.hooks = xfs_method,
};
