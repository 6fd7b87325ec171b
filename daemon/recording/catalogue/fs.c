// SPDX-License-Identifier: MIT
/* Filesystem calls. */
#include "daemon/recording/catalogue/catalogue.h"

static const struct label_value ops[] = { COMMON_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value other_ops[] = { OTHER_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value all_ops[] = { FS_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value transfers[] = { { .name = "read" }, { .name = "write" }, { 0 } };
static const struct label_value io_kinds[] = { FS_IO_KINDS(AS_LABEL_VALUE){ 0 } };
static const struct label_value causes[] = { CAUSES(AS_LABEL_VALUE){ 0 } };

#define FS_METRIC(metric_name, metric_kind, metric_unit, metric_who)                               \
	.name = (metric_name), .kind = (metric_kind), .unit = (metric_unit), .who = (metric_who),  \
	.collector = COLLECTOR_FS, .by_filesystem = true

const struct metric fs_latency_metric = {
	FS_METRIC("fs.latency", METRIC_HISTOGRAM, UNIT_NS, WHO_CGROUP_AND_APP),
	.description = "How long filesystem calls took",
	.labels = { { "op", .values = ops }, { "io", .values = io_kinds } },
};

const struct metric fs_bytes_metric = {
	FS_METRIC("fs.bytes", METRIC_COUNTER, UNIT_BYTES, WHO_CGROUP_AND_APP),
	.description = "Bytes that calls read or wrote",
	.labels = { { "op", .values = transfers }, { "io", .values = io_kinds } },
};

const struct metric fs_errors_metric = {
	FS_METRIC("fs.errors", METRIC_COUNTER, UNIT_COUNT, WHO_CGROUP_AND_APP),
	.description = "Failed calls, by errno name",
	.labels = { { "op", .values = ops }, { .name = "error" } },
};

const struct metric fs_queued_metric = {
	FS_METRIC("fs.queued", METRIC_COUNTER, UNIT_COUNT, WHO_CGROUP_AND_APP),
	.description = "Asynchronous submissions (libaio, io_uring), which are not timed",
	.labels = { { "op", .values = transfers } },
};

const struct metric fs_time_metric = {
	FS_METRIC("fs.time", METRIC_COUNTER, UNIT_NS, WHO_CGROUP_AND_APP),
	.description = "Where the time of fs.latency went; the causes add up to its sum",
	.labels = { { "op", .values = ops }, { "cause", .values = causes } },
};

const struct metric fs_stuck_metric = {
	FS_METRIC("fs.stuck", METRIC_GAUGE, UNIT_COUNT, WHO_NONE),
	.description = "Calls in progress for over a second",
	.labels = { { "op", .values = all_ops } },
};

const struct metric fs_stuck_age_metric = {
	FS_METRIC("fs.stuck_age", METRIC_GAUGE, UNIT_NS, WHO_NONE),
	.description = "The age of the oldest call in progress for over a second",
	.labels = { { "op", .values = all_ops } },
};

const struct metric fs_other_latency_metric = {
	FS_METRIC("fs.other_latency", METRIC_HISTOGRAM, UNIT_NS, WHO_CGROUP_AND_APP),
	.description = "How long the operations took that are not in fs.latency",
	.labels = { { "op", .values = other_ops }, { "io", .values = io_kinds } },
};

const struct metric fs_other_time_metric = {
	FS_METRIC("fs.other_time", METRIC_COUNTER, UNIT_NS, WHO_CGROUP_AND_APP),
	.description = "Where the time of fs.other_latency went; the causes add up to its sum",
	.labels = { { "op", .values = other_ops }, { "cause", .values = causes } },
};

const struct metric fs_other_errors_metric = {
	FS_METRIC("fs.other_errors", METRIC_COUNTER, UNIT_COUNT, WHO_CGROUP_AND_APP),
	.description = "Failures of the operations in fs.other_latency, by errno name",
	.labels = { { "op", .values = other_ops }, { .name = "error" } },
};
