// SPDX-License-Identifier: MIT
#include "daemon/host/superblocks.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "daemon/kernel/core.h"
#include "proto/memory.h"

#define CENSUS_TRIES 3
#define CENSUS_MAX_CALLS 4096
/* More than can be handed out between two readings. */
#define NUMBERS_KEPT_CLEAR 65536

void superblocks_census(void)
{
	int result = CENSUS_LOST;

	for (int tries = 0; tries < CENSUS_TRIES && result != CENSUS_DONE; tries++) {
		result = CENSUS_MORE;
		for (int calls = 0; calls < CENSUS_MAX_CALLS && result == CENSUS_MORE; calls++)
			result = program_invoke(core.object->progs.iolens_census, calls == 0, -1);
	}
}

void superblocks_retire_dead(void)
{
	program_invoke(core.object->progs.iolens_retire, 0, -1);
}

static int by_birth(const void *left, const void *right)
{
	uint64_t a = ((const struct superblock *)left)->record.born_ns;
	uint64_t b = ((const struct superblock *)right)->record.born_ns;

	return (a > b) - (a < b);
}

/* Numbers come round again after millions of mounts: step over those still in use. */
static void keep_number_clear(uint32_t handle)
{
	uint32_t next = core.shared->last_fs_number % FS_NUMBER_MASK + 1;
	uint32_t ahead = ((handle & FS_NUMBER_MASK) + FS_NUMBER_MASK - next) % FS_NUMBER_MASK;

	if (ahead < NUMBERS_KEPT_CLEAR)
		__atomic_fetch_add(&core.shared->last_fs_number, ahead + 1, __ATOMIC_RELAXED);
}

struct superblock *superblocks_read(size_t *count)
{
	int map = bpf_map__fd(core.object->maps.fs_records);
	struct superblock *all = NULL;
	size_t capacity = 0;

	*count = 0;
	for (uint32_t handle = 0; bpf_map_get_next_key(map, &handle, &handle) == 0;) {
		if (*count == capacity) {
			capacity = capacity * 2 + 16;
			all = xreallocarray(all, capacity, sizeof(*all));
		}
		all[*count].handle = handle;
		if (bpf_map_lookup_elem(map, &handle, &all[*count].record) == 0 &&
		    all[*count].record.ready)
			++*count;
	}
	for (size_t i = 0; i < *count; i++)
		if (all[i].record.gone)
			bpf_map_delete_elem(map, &all[i].handle);
		else
			keep_number_clear(all[i].handle);
	if (all)
		qsort(all, *count, sizeof(*all), by_birth);
	return all;
}
