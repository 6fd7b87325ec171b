// SPDX-License-Identifier: MIT
/* The block collector: requests to disks, and whose they are. */
#include <string.h>

#include "bpf/layers.h"
#include "daemon/collectors/block/backlog.h"
#include "daemon/collectors/block/busy.h"
#include "daemon/collectors/block/volumes.h"
#include "daemon/host/disks.h"
#include "daemon/kernel/core.h"
#include "proto/label.h"

#include "block.skel.h"

/* As much of a disk's name as every kind of row has. */
#define NAME_BYTES (sizeof(((struct disk_key *)0)->name) + sizeof(uint32_t))

static const struct metric *const metrics[BLOCK_ROW_KINDS] = {
	[BLOCK_ROW_LATENCY] = &block_latency_metric,
	[BLOCK_ROW_QUEUE] = &block_queue_metric,
	[BLOCK_ROW_ERRORS] = &block_errors_metric,
	[BLOCK_ROW_VOLUME] = &volume_latency_metric,
};

static struct hook_set hooks;
static bool attribution;

static const char *block_start(const struct collector_context *context)
{
	struct block_bpf *object = hook_set_open(&hooks, block);

	if (!object)
		return hooks.failure;
	attribution = context->settings.collectors[COLLECTOR_BLOCK].attribution;
	object->rodata->attribution = attribution;
	if (attribution) {
		hook_set_add(&hooks, object->progs.iolens_queue, .skips_uncounted = true);
		hook_set_add(&hooks, object->progs.iolens_split, .skips_uncounted = true);
	}
	hook_set_add(&hooks, object->progs.iolens_complete, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_requeue, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_merge, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_issue, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_insert);
	hook_set_include(&hooks, object->progs.iolens_audit);
	if (hook_set_attach(&hooks))
		return hooks.failure;
	backlog_find(&context->recording->disks);
	busy_start(&context->recording->disks);
	return NULL;
}

static void block_stop(void)
{
	hook_set_close(&hooks);
	volumes_stop();
	backlog_forget();
}

static bool block_sample(struct recording *recording, uint64_t now_ns)
{
	const struct block_bpf *object = hooks.skeleton;

	program_invoke(object->progs.iolens_audit, 0, -1);
	report_skips(recording, &hooks, COLLECTOR_BLOCK);
	volumes_sample(recording);
	backlog_sample(recording, now_ns);
	busy_follow(&recording->disks);
	BUFFER_FOR_EACH (struct known_disk, known, &recording->disks.known) {
		if (known->iostats_off && !known->gone_ns)
			disk_check_iostats(known);
		known->iostats_checked = known->iostats_off && !known->gone_ns;
	}
	return false;
}

/* Once a tick, for a disk that had requests. */
static void read_iostats(struct store *store, struct known_disk *known)
{
	if (!known || known->iostats_checked)
		return;
	known->iostats_checked = true;
	disk_check_iostats(known);
	busy_sample(store, known);
}

static void name_disk(char name[NAME_BYTES + 1], const struct kernel_row *row)
{
	uint32_t name_end = ROW_SUBJECT(row->key.what);

	if (ROW_KIND(row->key.what) == BLOCK_ROW_SIZE) {
		memcpy(name, &row->values[SIZE_DISK_NAME], NAME_BYTES);
	} else {
		memcpy(name, row->key.disk.name, sizeof(row->key.disk.name));
		memcpy(name + sizeof(row->key.disk.name), &name_end, sizeof(name_end));
	}
	name[NAME_BYTES] = '\0';
	/* As sysfs spells it. */
	for (char *slash; (slash = strchr(name, '/'));)
		*slash = '!';
}

static const char *or_unknown(const char *label)
{
	return *label || !attribution ? label : LABEL_UNKNOWN;
}

static void take_size(struct store *store, struct series_key who, const char *disk,
		      const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);
	const struct metric_label *labels = block_requests_metric.labels;
	struct series_key key = { &block_size_metric,
				  .labels = { disk,
					      labels[1].values[SIZE_DETAIL_OP(detail)].name } };
	uint64_t bytes =
		row->values[SIZE_SUM] - row->values[SIZE_GIVEN_AWAY] + row->values[SIZE_TAKEN_OVER];
	uint64_t requests = 0;

	row_add_histogram(store, &key, row, row->values[SIZE_SUM]);
	for (size_t slot = 0; slot < ROW_SLOTS; slot++)
		requests += row->slots[slot] >> SLOT_PAGE_BITS;
	key.cgroup = or_unknown(who.cgroup);
	key.app = or_unknown(who.app);
	key.labels[2] = attribution ? labels[2].values[SIZE_DETAIL_ORIGIN(detail)].name : NULL;
	key.metric = &block_requests_metric;
	if (requests)
		store_add_counter(store, &key, requests);
	key.metric = &block_bytes_metric;
	if (bytes)
		store_add_counter(store, &key, bytes);
}

static void take_in_flight(struct store *store, const char *disk, const struct kernel_row *row)
{
	struct series_key key = { &block_inflight_metric, .labels = { disk } };

	store_set_gauge(store, &key, row->values[IN_FLIGHT_COUNT]);
	key.metric = &block_stuck_age_metric;
	store_set_gauge(store, &key, row->values[IN_FLIGHT_OLDEST_NS]);
}

static void take_by_op(struct store *store, const char *disk, const struct kernel_row *row)
{
	struct series_key key = { metrics[ROW_KIND(row->key.what)], .labels = { disk } };

	key.labels[1] = key.metric->labels[1].values[ROW_DETAIL(row->key.what)].name;
	if (key.metric == &block_errors_metric)
		store_add_counter(store, &key, row->values[0]);
	else
		row_add_histogram(store, &key, row, row->values[0]);
}

static void block_take_row(struct recording *recording, struct series_key key,
			   const struct kernel_row *row)
{
	char name[NAME_BYTES + 1];
	char disk[LABEL_SIZE(sizeof(name))];

	name_disk(name, row);
	label_escape(disk, name);
	read_iostats(recording->store, disk_by_name(&recording->disks, name));
	if (ROW_KIND(row->key.what) == BLOCK_ROW_SIZE)
		take_size(recording->store, key, disk, row);
	else if (ROW_KIND(row->key.what) != BLOCK_ROW_IN_FLIGHT)
		take_by_op(recording->store, disk, row);
	else if (!backlog_has(name))
		take_in_flight(recording->store, disk, row);
	if (ROW_KIND(row->key.what) == BLOCK_ROW_SIZE)
		backlog_has_moved(name);
}

static struct coverage block_coverage(const struct metric *metric, struct coverage_subject subject)
{
	const struct disk *disk = subject.disk ? &subject.disk->disk : NULL;

	if (metric == &volume_latency_metric)
		return volumes_coverage(disk);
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
	if (disk && subject.disk->iostats_off && metric == &block_busy_metric)
		return (struct coverage){ NOT_MEASURED, .reason = "its iostats are off",
					  "its iostats were off" };
	if (disk && metric == &block_stuck_age_metric && backlog_has(disk->name))
		return (struct coverage){
			PARTLY_MEASURED,
			.reason = "it had requests before measuring began, and their age counts "
				  "from then",
			.routine = true,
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
	.work = volumes_work,
	.refresh = volumes_refresh,
	.sample = block_sample,
	.take_row = block_take_row,
	.coverage = block_coverage,
	.method = block_method,
};
