// SPDX-License-Identifier: MIT
/* The time that tasks are blocked outside a timed call. */
#include "daemon/recording/catalogue/catalogue.h"

static const struct label_value causes[] = { CAUSES(AS_LABEL_VALUE){ 0 } };

const struct metric wait_latency_metric = {
	.name = "wait.latency",
	.description = "How long tasks were blocked outside a timed call",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_WAITS,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { .name = "call" }, { "cause", .values = causes } },
};

const struct metric wait_stuck_metric = {
	.name = "wait.stuck",
	.description = "Tasks blocked for over a second outside a timed call",
	.kind = METRIC_GAUGE,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_WAITS,
	.by_filesystem = true,
	.labels = { { "cause", .values = causes } },
};

const struct metric wait_stuck_age_metric = {
	.name = "wait.stuck_age",
	.description = "For how long the first of those tasks has been blocked",
	.kind = METRIC_GAUGE,
	.unit = UNIT_NS,
	.collector = COLLECTOR_WAITS,
	.by_filesystem = true,
	.labels = { { "cause", .values = causes } },
};

const struct metric memory_refaults_metric = {
	.name = "memory.refaults",
	.description = "File data read again soon after it was evicted",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_WAITS,
	.who = WHO_CGROUP,
};

static const struct label_value limits[] = { { .name = "max" }, { .name = "high" }, { 0 } };

const struct metric memory_limit_hits_metric = {
	.name = "memory.limit_hits",
	.description = "Times that a cgroup ran into its own memory.max or memory.high",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_WAITS,
	.who = WHO_CGROUP,
	.labels = { { "limit", .values = limits } },
};

const struct metric host_settings_metric = {
	.name = "host.settings",
	.description = "1 for a limit or setting, with its value, while it bears on a wait",
	.kind = METRIC_GAUGE,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_WAITS,
	.who = WHO_CGROUP,
	.labels = { { .name = "file" }, { .name = "value" } },
	.labels_expire = true,
};
