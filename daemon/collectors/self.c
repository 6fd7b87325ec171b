// SPDX-License-Identifier: MIT
#include "daemon/collectors/self.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/collectors/collector.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/files.h"
#include "proto/clock.h"
#include "proto/memory.h"

#define MAX_MAPS 64

static uint64_t kernel_losses_seen[LOSS_SOURCE_COUNT][LOSS_REASON_COUNT];

static struct map_size {
	char name[BPF_OBJ_NAME_LEN];
	uint64_t bytes;
} maps[MAX_MAPS];
static size_t map_count;
static uint32_t maps_generation;

static int statm = -1;
static uint64_t cpu_stored;

void self_take_kernel_losses(struct losses *losses)
{
	static const char *const sources[] = { COLLECTORS(AS_NAME) "slow", "mounts", "cgroups" };
	static const char *const reasons[] = { LOSS_REASONS(AS_NAME) };

	for (size_t source = 0; source < LOSS_SOURCE_COUNT; source++)
		for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++) {
			uint64_t total = core.shared->lost[source][reason];

			losses_add(losses, sources[source], reasons[reason],
				   total - kernel_losses_seen[source][reason]);
			kernel_losses_seen[source][reason] = total;
		}
}

static uint64_t bytes_of(const struct bpf_map *map)
{
	char path[64];
	char text[1024];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", bpf_map__fd(map));
	read_kernel_file(path, text, sizeof(text));
	uint64_t bytes = number_after(text, "memlock:", 0);

	/* Before Linux 6.4 the figure is worked out from the entries, and is 0 for a ring. */
	if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF && bytes < bpf_map__max_entries(map))
		return bpf_map__max_entries(map);
	return bytes;
}

static void add_map(const struct bpf_map *map)
{
	const char *name = bpf_map__is_internal(map) ? "globals" : bpf_map__name(map);
	size_t index = 0;

	while (index < map_count && strncmp(maps[index].name, name, BPF_OBJ_NAME_LEN - 1) != 0)
		index++;
	assert(index < MAX_MAPS);
	if (index == map_count) {
		maps[map_count++].bytes = 0;
		snprintf(maps[index].name, sizeof(maps[index].name), "%s", name);
	}
	maps[index].bytes += bytes_of(map);
}

static void measure_maps(void)
{
	struct bpf_object *object;
	struct bpf_map *map;

	if (map_count && maps_generation == core.generation)
		return;
	maps_generation = core.generation;
	map_count = 0;
	for (size_t i = 0; (object = core_object_at(i)); i++)
		bpf_object__for_each_map (map, object)
			if (i == 0 || !core_owns_map(bpf_map__name(map)))
				add_map(map);
}

static uint64_t resident_bytes(void)
{
	char text[128] = { 0 };
	char *rest = text;

	if (pread(statm, text, sizeof(text) - 1, 0) <= 0)
		return 0;
	strtoull(rest, &rest, 10);
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t resident = strtoull(rest, &rest, 10) * page;
	uint64_t of_files = strtoull(rest, &rest, 10) * page;

	return resident - (of_files < core.mapped_bytes ? of_files : core.mapped_bytes);
}

void self_measure_cost(struct own_cost *cost)
{
	cost->cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	cost->memory_bytes = resident_bytes();
	cost->map_bytes = 0;
	measure_maps();
	for (size_t i = 0; i < map_count; i++)
		cost->map_bytes += maps[i].bytes;
}

static void set_gauge(struct store *store, const struct metric *metric, const char *map,
		      uint64_t value)
{
	store_set_gauge(store, &(struct series_key){ metric, .labels = { map } }, value);
}

static bool sample(struct recording *recording, uint64_t now_ns)
{
	struct own_cost *cost = &recording->status.cost;
	uint64_t rows = 0;
	uint64_t filesystems = 0;

	self_measure_cost(cost);
	store_add_counter(recording->store, &(struct series_key){ .metric = &self_cpu_metric },
			  cost->cpu_ns - cpu_stored);
	cpu_stored = cost->cpu_ns;
	set_gauge(recording->store, &self_memory_metric, NULL, cost->memory_bytes);
	for (size_t i = 0; i < map_count; i++)
		set_gauge(recording->store, &self_map_memory_metric, maps[i].name, maps[i].bytes);
	for (uint32_t word = 0; word * 64 < core.row_count; word++)
		rows += (uint64_t)__builtin_popcountll(core.rows_in_use[word]);
	FOR_EACH_FILESYSTEM (fs, &recording->filesystems)
		filesystems += fs->kernel_id && !fs->unmounted_ns;
	set_gauge(recording->store, &self_map_entries_metric, "rows", rows);
	set_gauge(recording->store, &self_map_entries_metric, "fs_handles", filesystems);
	return false;
}

static const char *start(const struct collector_context *context)
{
	statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	/* What starting took is no part of the first tick. */
	cpu_stored = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	return statm < 0 ? "/proc is not mounted" : NULL;
}

static void stop(void)
{
	if (statm >= 0)
		close(statm);
	statm = -1;
}

static const char *method_name(void)
{
	return "procfs";
}

const struct collector self_collector = {
	.start = start,
	.stop = stop,
	.sample = sample,
	.method = method_name,
};
