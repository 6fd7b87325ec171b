/* SPDX-License-Identifier: MIT */
/* Bytes that grow at the end. */
#ifndef IOLENS_BUFFER_H
#define IOLENS_BUFFER_H

#include <stddef.h>
#include <string.h>

/* Starts zeroed. */
struct buffer {
	char *data;
	size_t length, size;
};

/* For a buffer that holds an array of one type. */
#define BUFFER_COUNT(buffer, type) ((buffer)->length / sizeof(type))
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define BUFFER_PUSH(buffer, type) ((type *)buffer_extend(buffer, sizeof(type)))
/* The items must not be moved or added to meanwhile. */
#define BUFFER_FOR_EACH(type, item, buffer)                                                        \
	for (type *item = BUFFER_ITEMS(buffer, type);                                              \
	     item && (char *)item < (buffer)->data + (buffer)->length; item++)

void buffer_grow(struct buffer *buffer, size_t more);
void buffer_release(struct buffer *buffer);
/* Empties it, and gives back the memory that an unusually large use has left. */
void buffer_reset(struct buffer *buffer);
/* Its bytes as a string, which the caller frees. Leaves it zeroed. */
char *buffer_take_text(struct buffer *buffer);

/* Makes room for more bytes, and returns where they go. The length is the caller's to add to. */
static inline void *buffer_room(struct buffer *buffer, size_t more)
{
	if (!buffer->data || buffer->size - buffer->length < more)
		buffer_grow(buffer, more);
	return buffer->data + buffer->length;
}

static inline void *buffer_extend(struct buffer *buffer, size_t more)
{
	void *room = buffer_room(buffer, more);

	buffer->length += more;
	return room;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	if (length)
		memcpy(buffer_extend(buffer, length), bytes, length);
}

#endif
