// SPDX-License-Identifier: MIT
/* Requests through libaio and io_uring. */
#include "daemon/recording/catalogue/catalogue.h"

static const struct label_value ops[] = {
	{ .name = "read" }, { .name = "write" }, { .name = "fsync" }, { 0 }
};
static const struct label_value io_kinds[] = { FS_IO_KINDS(AS_LABEL_VALUE){ 0 } };

const struct metric fs_async_metric = {
	.name = "fs.async",
	.description =
		"Time from the submission of a libaio or io_uring request until its completion",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_ASYNC,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "op", .values = ops }, { "io", .values = io_kinds } },
};

const struct metric fs_async_bytes_metric = {
	.name = "fs.async_bytes",
	.description = "Bytes that libaio and io_uring requests read or wrote",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_ASYNC,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "op", .values = ops }, { "io", .values = io_kinds } },
};

const struct metric fs_async_errors_metric = {
	.name = "fs.async_errors",
	.description = "Failures of libaio and io_uring requests, by errno name",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_ASYNC,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "op", .values = ops }, { .name = "error" } },
};
