// SPDX-License-Identifier: MIT
/* What each CPU's PMU counts. */
#include "daemon/recording/catalogue/catalogue.h"

const struct metric cpu_cycles_metric = {
	.name = "cpu.cycles",
	.description = "CPU cycles, as the PMU counts them",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_PERF,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "cpu" } },
};

const struct metric cpu_instructions_metric = {
	.name = "cpu.instructions",
	.description = "Instructions completed, as the PMU counts them",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_PERF,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "cpu" } },
};
