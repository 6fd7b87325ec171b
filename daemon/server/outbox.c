// SPDX-License-Identifier: MIT
#include "daemon/server/outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/memory.h"

#define CHUNK_BYTES 16384
/* A fast reader must not keep the loop to itself. */
#define SEND_BYTES (512 << 10)
#define SEND_CHUNKS 32

struct chunk {
	struct chunk *next;
	char *text;
	size_t sent, length, capacity;
};

static void add_chunk(struct outbox *outbox, char *text, size_t length, size_t capacity)
{
	struct chunk *chunk = xcalloc(1, sizeof(*chunk));

	chunk->text = text;
	chunk->length = length;
	chunk->capacity = capacity;
	if (outbox->last)
		outbox->last->next = chunk;
	else
		outbox->first = chunk;
	outbox->last = chunk;
	outbox->bytes += length;
}

static void drop_chunk(struct outbox *outbox)
{
	struct chunk *chunk = outbox->first;

	outbox->first = chunk->next;
	if (!outbox->first)
		outbox->last = NULL;
	outbox->bytes -= chunk->length;
	free(chunk->text);
	free(chunk);
}

void outbox_add(struct outbox *outbox, const char *text)
{
	for (size_t left = strlen(text); left;) {
		if (!outbox->last || outbox->last->length == outbox->last->capacity)
			add_chunk(outbox, xreallocarray(NULL, CHUNK_BYTES, 1), 0, CHUNK_BYTES);

		struct chunk *chunk = outbox->last;
		size_t room = chunk->capacity - chunk->length;
		size_t count = left < room ? left : room;

		memcpy(chunk->text + chunk->length, text, count);
		chunk->length += count;
		outbox->bytes += count;
		text += count;
		left -= count;
	}
}

void outbox_adopt(struct outbox *outbox, struct buffer *buffer)
{
	size_t length = buffer->length;
	char *text = buffer_take_text(buffer);

	if (length > 4 * CHUNK_BYTES) {
		add_chunk(outbox, xreallocarray(text, length, 1), length, length);
		return;
	}
	outbox_add(outbox, text);
	free(text);
}

ssize_t outbox_send(struct outbox *outbox, int fd)
{
	struct iovec parts[SEND_CHUNKS];
	struct msghdr message = { .msg_iov = parts };
	size_t room = SEND_BYTES;

	for (struct chunk *chunk = outbox->first; chunk && room && message.msg_iovlen < SEND_CHUNKS;
	     chunk = chunk->next) {
		size_t count =
			chunk->length - chunk->sent < room ? chunk->length - chunk->sent : room;

		parts[message.msg_iovlen++] = (struct iovec){ chunk->text + chunk->sent, count };
		room -= count;
	}

	ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	for (size_t left = (size_t)sent; left && outbox->first;) {
		size_t unsent = outbox->first->length - outbox->first->sent;

		if (left < unsent) {
			outbox->first->sent += left;
			break;
		}
		left -= unsent;
		drop_chunk(outbox);
	}
	return sent;
}

void outbox_clear(struct outbox *outbox)
{
	while (outbox->first)
		drop_chunk(outbox);
}
