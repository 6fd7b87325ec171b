/* SPDX-License-Identifier: MIT */
/* What is waiting to be sent to a client. */
#ifndef IOLENS_OUTBOX_H
#define IOLENS_OUTBOX_H

#include <stddef.h>
#include <sys/types.h>

#include "proto/buffer.h"

struct chunk;

/* Starts zeroed. */
struct outbox {
	struct chunk *first, *last;
	size_t bytes; /* held, which includes the sent part of the first chunk */
};

void outbox_add(struct outbox *outbox, const char *text);
/* The same, but it takes over the buffer's text, so that a large one is not copied. */
void outbox_adopt(struct outbox *outbox, struct buffer *buffer);
/* Sends what the socket takes at once. Returns the bytes sent, or a negative errno. */
ssize_t outbox_send(struct outbox *outbox, int fd);
void outbox_clear(struct outbox *outbox);

#endif
