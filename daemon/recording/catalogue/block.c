// SPDX-License-Identifier: MIT
/* Requests to disks. */
#include "daemon/recording/catalogue/catalogue.h"
#include "proto/label_values.h"

static const struct label_value ops[] = { BLOCK_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value origins[] = { BLOCK_ORIGINS(AS_LABEL_VALUE){ 0 } };

#define BY_DISK_AND_OP                                                                             \
	.collector = COLLECTOR_BLOCK,                                                              \
	.labels = { { .name = "disk" }, { .name = "op", .values = ops } }

const struct metric block_latency_metric = {
	.name = "block.latency",
	.description = "Time from a request's issue to the disk until its completion",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	BY_DISK_AND_OP,
};

const struct metric block_queue_metric = {
	.name = "block.queue",
	.description = "Time that a request waited in the kernel before its issue to the disk",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	BY_DISK_AND_OP,
};

const struct metric block_size_metric = {
	.name = "block.size",
	.description = "Size of a request to a disk",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_BYTES,
	BY_DISK_AND_OP,
};

const struct metric block_errors_metric = {
	.name = "block.errors",
	.description = "Requests to a disk that failed",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	BY_DISK_AND_OP,
};

const struct metric block_requests_metric = {
	.name = "block.requests",
	.description = "Requests that a disk completed, by their owner",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_BLOCK,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { .name = "disk" }, { "op", .values = ops }, { "origin", .values = origins } },
};

const struct metric block_bytes_metric = {
	.name = "block.bytes",
	.description = "Bytes of the requests that a disk completed, by their owner",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_BLOCK,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { .name = "disk" }, { "op", .values = ops }, { "origin", .values = origins } },
};

const struct metric block_inflight_metric = {
	.name = "block.inflight",
	.description = "Requests that a disk has been issued and has not completed",
	.kind = METRIC_GAUGE,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_BLOCK,
	.labels = { { .name = "disk" } },
};

const struct metric block_busy_metric = {
	.name = "block.busy",
	.description = "Time that a disk had at least one request, by the kernel's own count",
	.kind = METRIC_COUNTER,
	.unit = UNIT_NS,
	.collector = COLLECTOR_BLOCK,
	.labels = { { .name = "disk" } },
};

const struct metric block_stuck_age_metric = {
	.name = "block.stuck_age",
	.description = "The age of the oldest request that a disk has not completed",
	.kind = METRIC_GAUGE,
	.unit = UNIT_NS,
	.collector = COLLECTOR_BLOCK,
	.labels = { { .name = "disk" } },
};

const struct metric volume_latency_metric = {
	.name = "volume.latency",
	.description =
		"Time that I/O took at a device-mapper or md device, all beneath it included",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_BLOCK,
	.labels = { { .name = "volume" }, { "op", .values = ops } },
};
