// SPDX-License-Identifier: MIT
#include "daemon/server/inbox.h"

#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

void inbox_add(struct inbox *inbox, const char *bytes, size_t count)
{
	if (inbox->skipping) {
		const char *newline = memchr(bytes, '\n', count);

		if (!newline)
			return;
		count -= (size_t)(newline + 1 - bytes);
		bytes = newline + 1;
		inbox->skipping = false;
	}
	if (!count)
		return;
	if (inbox->end + count > inbox->capacity && inbox->start) {
		memmove(inbox->bytes, inbox->bytes + inbox->start, inbox->end - inbox->start);
		inbox->end -= inbox->start;
		inbox->searched -= inbox->start;
		inbox->start = 0;
	}
	if (inbox->end + count > inbox->capacity) {
		inbox->capacity = (inbox->end + count) * 3 / 2;
		inbox->bytes = xreallocarray(inbox->bytes, inbox->capacity, 1);
	}
	memcpy(inbox->bytes + inbox->end, bytes, count);
	inbox->end += count;
}

bool inbox_has_room(const struct inbox *inbox, size_t limit)
{
	return inbox->end - inbox->start < limit + strlen("\r\n");
}

bool inbox_has_line(struct inbox *inbox, size_t limit)
{
	if (inbox->start == inbox->end)
		return false;

	const char *newline =
		memchr(inbox->bytes + inbox->searched, '\n', inbox->end - inbox->searched);

	inbox->searched = newline ? (size_t)(newline - inbox->bytes) : inbox->end;
	return newline || inbox->ended || !inbox_has_room(inbox, limit);
}

struct line inbox_take_line(struct inbox *inbox, size_t limit)
{
	struct line line = { inbox->bytes + inbox->start, inbox->searched - inbox->start, false };

	if (inbox->searched < inbox->end)
		inbox->searched++;
	else
		inbox->skipping = true;
	inbox->start = inbox->searched;
	if (line.length && line.text[line.length - 1] == '\r')
		line.length--;
	return line.length > limit ? (struct line){ .too_long = true } : line;
}

void inbox_shrink(struct inbox *inbox)
{
	if (inbox->start != inbox->end)
		return;
	free(inbox->bytes);
	*inbox = (struct inbox){ .skipping = inbox->skipping, .ended = inbox->ended };
}

void inbox_clear(struct inbox *inbox)
{
	free(inbox->bytes);
	*inbox = (struct inbox){ 0 };
}
