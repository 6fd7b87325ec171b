// SPDX-License-Identifier: MIT
/* The xfs collector: waits for the log, and XFS's own counters. */
#include <string.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/presence.h"
#include "daemon/collectors/xfs/counters.h"

#include "xfs.skel.h"

#define AS_SCALE(name, line, column, bytes, text) (bytes) ? (bytes) : 1,

static const uint64_t scales[XFS_STAT_COUNT] = { XFS_STATS(AS_SCALE) };

static struct hook_set tracepoints, functions;
static struct presence presence;

static void time_function(const char *function, struct bpf_program *enter,
			  struct bpf_program *leave)
{
	hook_set_add(&functions, enter, .module = "xfs", .target = function,
		     .skips_uncounted = true);
	hook_set_add(&functions, leave, .module = "xfs", .target = function);
}

static void open_programs(const struct collector_settings *settings)
{
	bool attribution = settings->collectors[COLLECTOR_XFS].attribution;
	struct xfs_bpf *object = hook_set_open(&tracepoints, xfs);

	if (object) {
		object->rodata->attribution = attribution;
		hook_set_add(&tracepoints, object->progs.iolens_space_in, .skips_uncounted = true);
		hook_set_add(&tracepoints, object->progs.iolens_space_out);
		hook_set_add(&tracepoints, object->progs.iolens_cil_full);
	}
	if (!may_hook_functions(&functions, settings))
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

static void xfs_refresh(const struct collector_context *context)
{
	xfs_counters_refresh(&context->recording->filesystems);
	if (presence_begins(&presence, &context->recording->filesystems, FS_XFS))
		open_programs(&context->settings);
}

static const char *xfs_start(const struct collector_context *context)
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

static void add_counters(struct recording *recording, uint32_t fsid,
			 const struct xfs_stats *increase)
{
	struct series_key key = { .metric = &xfs_stats_metric, .fsid = fsid };

	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		if (increase->values[i]) {
			key.labels[0] = metric_value_name(key.metric, i);
			store_add_counter(recording->store, &key, increase->values[i] * scales[i]);
		}
}

static bool xfs_sample(struct recording *recording, uint64_t now_ns)
{
	bool changed = xfs_counters_sample(add_counters, recording);

	report_skips(recording, &tracepoints, COLLECTOR_XFS);
	report_skips(recording, &functions, COLLECTOR_XFS);
	if (presence_ends(&presence, now_ns))
		close_programs();
	return changed;
}

static void xfs_take_row(struct recording *recording, struct series_key key,
			 const struct kernel_row *row)
{
	enum xfs_row_kind kind = ROW_KIND(row->key.what);

	key.metric = kind == XFS_ROW_CIL_FULL ? &xfs_stats_metric : &xfs_log_wait_metric;
	key.labels[0] =
		kind == XFS_ROW_CIL_FULL ? XFS_CIL_FULL_WAITS : metric_value_name(key.metric, kind);
	if (kind == XFS_ROW_CIL_FULL)
		store_add_counter(recording->store, &key, row->values[0]);
	else
		row_add_histogram(recording->store, &key, row, row->values[0]);
}

static struct coverage wait_coverage(const char *kind)
{
	struct coverage space = coverage_of_hooks(&tracepoints);
	struct coverage force = coverage_of_hooks(&functions);

	if (kind)
		return strcmp(kind, metric_value_name(&xfs_log_wait_metric, LOG_WAIT_FORCE)) == 0
			       ? force
			       : space;
	if (space.level == force.level)
		return space;

	struct coverage partly = space.reason ? space : force;

	partly.level = PARTLY_MEASURED;
	return partly;
}

static struct coverage xfs_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (subject.fs && subject.fs->type != FS_XFS)
		return (struct coverage){ NOT_APPLICABLE, .reason = "it is not an XFS filesystem" };
	if (!presence.wanted)
		return (struct coverage){ NOT_APPLICABLE,
					  .reason = "no XFS filesystem is mounted" };
	if (metric == &xfs_log_wait_metric)
		return wait_coverage(subject.value);
	if (subject.value && strcmp(subject.value, XFS_CIL_FULL_WAITS) == 0)
		return coverage_of_hooks(&tracepoints);
	if (subject.fs && xfs_counters_are_unreadable(subject.fs))
		return (struct coverage){ NOT_MEASURED,
					  .reason = "its file in /sys/fs/xfs cannot be read" };
	return (struct coverage){ .level = MEASURED };
}

static const char *xfs_method(void)
{
	if (hook_set_is_attached(&functions))
		return "fentry";
	return hook_set_is_attached(&tracepoints) ? "tracepoint" : NULL;
}

const struct collector xfs_collector = {
	.start = xfs_start,
	.stop = xfs_stop,
	.work = xfs_work,
	.refresh = xfs_refresh,
	.sample = xfs_sample,
	.take_row = xfs_take_row,
	.coverage = xfs_coverage,
	.method = xfs_method,
};
