// SPDX-License-Identifier: MIT
/* Waits for a CPU, and who had the CPUs. */
#include "daemon/recording/catalogue/catalogue.h"

const struct metric runq_latency_metric = {
	.name = "runq.latency",
	.description = "How long runnable tasks waited for a CPU",
	.kind = METRIC_HISTOGRAM,
	.unit = UNIT_NS,
	.collector = COLLECTOR_SCHED,
	.who = WHO_CGROUP_AND_APP,
};

const struct metric cpu_usage_metric = {
	.name = "cpu.usage",
	.description = "Time on a CPU",
	.kind = METRIC_COUNTER,
	.unit = UNIT_NS,
	.collector = COLLECTOR_SCHED,
	.who = WHO_CGROUP_AND_APP,
};

const struct metric cpu_throttled_metric = {
	.name = "cpu.throttled",
	.description = "Time that a cgroup was held back by its own CPU quota, added up over CPUs",
	.kind = METRIC_COUNTER,
	.unit = UNIT_NS,
	.collector = COLLECTOR_SCHED,
	.who = WHO_CGROUP,
};
