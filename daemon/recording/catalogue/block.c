// SPDX-License-Identifier: MIT
/* Requests to disks. */
#include "daemon/recording/catalogue/catalogue.h"
#include "proto/label_values.h"

static const struct label_value ops[] = { BLOCK_OPS(AS_LABEL_VALUE){ 0 } };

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
