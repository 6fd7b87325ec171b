// SPDX-License-Identifier: MIT
/* The daemon's own cost, and what it missed. */
#include "daemon/recording/catalogue/catalogue.h"

const struct metric self_cpu_metric = {
	.name = "self.cpu",
	.description = "CPU time of the daemon itself, without its hooks in the kernel",
	.kind = METRIC_COUNTER,
	.unit = UNIT_NS,
	.collector = COLLECTOR_SELF,
};

const struct metric self_memory_metric = {
	.name = "self.memory",
	.description =
		"Resident memory of the daemon, history included, without the mapped BPF maps",
	.kind = METRIC_GAUGE,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_SELF,
};

const struct metric self_map_memory_metric = {
	.name = "self.map_memory",
	.description = "Kernel memory of the daemon's BPF maps",
	.kind = METRIC_GAUGE,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_SELF,
	.labels = { { .name = "map" } },
};

const struct metric self_map_entries_metric = {
	.name = "self.map_entries",
	.description = "Entries in use of the BPF maps that can fill up",
	.kind = METRIC_GAUGE,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_SELF,
	.labels = { { "map", .distinct = true } },
};

const struct metric self_lost_metric = {
	.name = "self.lost",
	.description = "Events that the daemon or the kernel missed",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	.collector = COLLECTOR_SELF,
	.labels = { { .name = "collector" }, { .name = "reason" } },
};
