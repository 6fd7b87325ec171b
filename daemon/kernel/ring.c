// SPDX-License-Identifier: MIT
#include "daemon/kernel/ring.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/memory.h"

struct ring {
	uv_poll_t poll;
	struct ring_buffer *buffer;
	void (*take)(const void *message, size_t size);
	size_t capacity;
	size_t taken;
};

static int take_message(void *context, void *message, size_t size)
{
	struct ring *ring = context;

	ring->take(message, size);
	ring->taken += size;
	return ring->taken < ring->capacity ? 0 : -EAGAIN;
}

void ring_drain(struct ring *ring)
{
	if (!ring)
		return;
	ring->taken = 0;
	ring_buffer__consume(ring->buffer);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	ring_drain(poll->data);
}

struct ring *ring_open(uv_loop_t *loop, const struct bpf_map *map,
		       void (*take)(const void *message, size_t size))
{
	struct ring *ring = xcalloc(1, sizeof(*ring));

	ring->take = take;
	ring->capacity = bpf_map__max_entries(map);
	ring->buffer = ring_buffer__new(bpf_map__fd(map), take_message, ring, NULL);
	int error = ring->buffer
			    ? uv_poll_init(loop, &ring->poll, ring_buffer__epoll_fd(ring->buffer))
			    : -errno;

	if (error || !ring->buffer) {
		ring_buffer__free(ring->buffer);
		free(ring);
		errno = -error;
		return NULL;
	}
	ring->poll.data = ring;
	uv_poll_start(&ring->poll, UV_READABLE, on_readable);
	return ring;
}

static void on_closed(uv_handle_t *handle)
{
	free(handle->data);
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	uv_close((uv_handle_t *)&ring->poll, on_closed);
	ring_buffer__free(ring->buffer);
}
