// SPDX-License-Identifier: MIT
/* The block collector: requests to disks. */
#include <string.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/hook_status.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/rows.h"
#include "daemon/kernel/sysfs.h"
#include "proto/label.h"

#include "block.skel.h"

static const struct label_value ops[] = { BLOCK_OPS(AS_LABEL_VALUE){ 0 } };

#define BY_DISK_AND_OP                                                                             \
	.collector = COLLECTOR_BLOCK,                                                              \
	.labels = { { .name = "disk" }, { .name = "op", .values = ops } }

static const struct metric latency = {
	.name = "block.latency",
	.description = "Time from a request's issue to the disk until its completion",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	BY_DISK_AND_OP,
};

static const struct metric queue = {
	.name = "block.queue",
	.description = "Time that a request waited in the kernel before its issue to the disk",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	BY_DISK_AND_OP,
};

static const struct metric size = {
	.name = "block.size",
	.description = "Size of a request to a disk",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_BYTES,
	BY_DISK_AND_OP,
};

static const struct metric errors = {
	.name = "block.errors",
	.description = "Requests to a disk that failed",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	BY_DISK_AND_OP,
};

static const struct metric *const metrics[BLOCK_ROW_KINDS + 1] = {
	[BLOCK_ROW_LATENCY] = &latency,
	[BLOCK_ROW_QUEUE] = &queue,
	[BLOCK_ROW_SIZE] = &size,
	[BLOCK_ROW_ERRORS] = &errors,
};

static struct hook_set hooks;

static const char *block_start(const struct config *config)
{
	struct block_bpf *object = hook_set_open(&hooks, block);

	if (!object)
		return hooks.failure;
	hook_set_add(&hooks, object->progs.iolens_complete, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_requeue, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_merge, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_issue, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_insert);
	hook_set_include(&hooks, object->progs.iolens_audit);
	return hook_set_attach(&hooks) ? hooks.failure : NULL;
}

static void block_stop(void)
{
	hook_set_close(&hooks);
}

static void block_sample(struct store *store, uint64_t now_ns)
{
	const struct block_bpf *object = hooks.skeleton;

	program_invoke(object->progs.iolens_audit, 0, -1);
	report_skips(&hooks, COLLECTOR_BLOCK);
}

static void block_take_row(struct store *store, struct series_key key, const struct kernel_row *row)
{
	uint32_t name_end = ROW_SUBJECT(row->key.what);
	char name[sizeof(row->key.disk.name) + sizeof(name_end) + 1] = "";
	char disk[LABEL_SIZE(sizeof(name))];

	memcpy(name, row->key.disk.name, sizeof(row->key.disk.name));
	memcpy(name + sizeof(row->key.disk.name), &name_end, sizeof(name_end));
	/* As sysfs spells it. */
	for (char *slash; (slash = strchr(name, '/'));)
		*slash = '!';
	label_escape(disk, name);
	key = (struct series_key){ .metric = metrics[ROW_KIND(row->key.what)],
				   .labels = { disk, ops[ROW_DETAIL(row->key.what)].name } };
	if (key.metric == &errors)
		store_add_counter(store, &key, row->values[0]);
	else
		row_add_histogram(store, &key, row, row->values[0]);
}

static struct coverage block_coverage(const struct metric *metric, struct coverage_subject subject)
{
	const char *untraced = subject.value ? disk_untraced(subject.value) : NULL;
	uint64_t iostats;

	if (untraced)
		return (struct coverage){ disk_only_passes_io_on(subject.value) ? NOT_APPLICABLE
										: NOT_MEASURED,
					  untraced };
	if (metric == &queue && subject.value &&
	    sysfs_number(&iostats, "/sys/block/%s/queue/iostats", subject.value) && !iostats)
		return (struct coverage){
			PARTLY_MEASURED,
			"its iostats are off, so only the wait in an I/O scheduler is seen"
		};
	return (struct coverage){ MEASURED, NULL };
}

static const char *block_method(void)
{
	return "tracepoint";
}

const struct collector block_collector = {
	.id = COLLECTOR_BLOCK,
	.metrics = metrics,
	.start = block_start,
	.stop = block_stop,
	.sample = block_sample,
	.take_row = block_take_row,
	.coverage = block_coverage,
	.hooks = block_method,
};
