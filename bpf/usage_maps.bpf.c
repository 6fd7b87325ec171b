// SPDX-License-Identifier: MIT
/* The maps of `files` and `processes`: apart from the core's, so that off they take no memory. */
#include "bpf/shared.h"
#include "bpf/usage_types.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	__uint(max_entries, USAGE_CELLS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct usage_cell));
} usage_cells SEC(".maps");

RING(usage_ring, 8 << 20);
