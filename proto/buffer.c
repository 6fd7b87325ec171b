// SPDX-License-Identifier: MIT
#include "proto/buffer.h"

#include <stdlib.h>

#include "proto/memory.h"

#define LARGEST_KEPT ((size_t)512 * 1024)

void buffer_grow(struct buffer *buffer, size_t more)
{
	size_t needed = buffer->length + more;

	buffer->size = needed + needed / 2 + 64;
	buffer->data = xreallocarray(buffer->data, buffer->size, 1);
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void buffer_reset(struct buffer *buffer)
{
	if (buffer->size > LARGEST_KEPT)
		buffer_release(buffer);
	buffer->length = 0;
}

char *buffer_take_text(struct buffer *buffer)
{
	*BUFFER_PUSH(buffer, char) = '\0';

	char *text = buffer->data;

	*buffer = (struct buffer){ 0 };
	return text;
}
