// SPDX-License-Identifier: MIT
/* The block collector: requests to disks. */
#include <string.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/host/disks.h"
#include "daemon/kernel/core.h"
#include "proto/label.h"

#include "block.skel.h"

static const struct metric *const metrics[BLOCK_ROW_KINDS] = {
	[BLOCK_ROW_LATENCY] = &block_latency_metric,
	[BLOCK_ROW_QUEUE] = &block_queue_metric,
	[BLOCK_ROW_SIZE] = &block_size_metric,
	[BLOCK_ROW_ERRORS] = &block_errors_metric,
};

static struct hook_set hooks;

static const char *block_start(const struct collector_context *context)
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

static bool block_sample(struct recording *recording, uint64_t now_ns)
{
	const struct block_bpf *object = hooks.skeleton;

	program_invoke(object->progs.iolens_audit, 0, -1);
	report_skips(recording, &hooks, COLLECTOR_BLOCK);
	BUFFER_FOR_EACH (struct known_disk, known, &recording->disks.known) {
		known->iostats_checked = known->iostats_off && !known->gone_ns;
		if (known->iostats_checked)
			disk_check_iostats(known);
	}
	return false;
}

/* Once a tick, for a disk that had requests. */
static void check_iostats(struct known_disk *known)
{
	if (!known || known->iostats_checked)
		return;
	known->iostats_checked = true;
	disk_check_iostats(known);
}

static void block_take_row(struct recording *recording, struct series_key key,
			   const struct kernel_row *row)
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
	check_iostats(disk_by_name(&recording->disks, name));
	key = (struct series_key){ .metric = metrics[ROW_KIND(row->key.what)], .labels = { disk } };
	key.labels[1] = key.metric->labels[1].values[ROW_DETAIL(row->key.what)].name;
	if (key.metric == &block_errors_metric)
		store_add_counter(recording->store, &key, row->values[0]);
	else
		row_add_histogram(recording->store, &key, row, row->values[0]);
}

static struct coverage block_coverage(const struct metric *metric, struct coverage_subject subject)
{
	const struct disk *disk = subject.disk ? &subject.disk->disk : NULL;

	if (disk && disk->untraced)
		return (struct coverage){ disk_only_passes_io_on(disk->name) ? NOT_APPLICABLE
									     : NOT_MEASURED,
					  .reason = disk->untraced };
	if (disk && subject.disk->iostats_off && metric == &block_queue_metric)
		return (struct coverage){
			PARTLY_MEASURED,
			.reason =
				"its iostats are off, so only the wait in an I/O scheduler is seen",
			"its iostats were off, so only the wait in an I/O scheduler was seen",
		};
	return (struct coverage){ .level = MEASURED };
}

static const char *block_method(void)
{
	return "tracepoint";
}

const struct collector block_collector = {
	.start = block_start,
	.stop = block_stop,
	.sample = block_sample,
	.take_row = block_take_row,
	.coverage = block_coverage,
	.method = block_method,
};
