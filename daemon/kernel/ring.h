/* SPDX-License-Identifier: MIT */
/* A BPF ring buffer that wakes the loop. */
#ifndef IOLENS_RING_H
#define IOLENS_RING_H

#include <bpf/libbpf.h>
#include <uv.h>

struct ring;

/* Returns NULL and sets errno on failure. Release with ring_close(); the loop must turn again. */
struct ring *ring_open(uv_loop_t *loop, const struct bpf_map *map,
		       void (*take)(const void *message, size_t size));
/* Takes what is waiting, up to a bound: producers cannot keep the loop here. */
void ring_drain(struct ring *ring);
void ring_close(struct ring *ring);

#endif
