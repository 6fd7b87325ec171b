/* SPDX-License-Identifier: MIT */
/* What a client has sent, cut into lines. */
#ifndef IOLENS_INBOX_H
#define IOLENS_INBOX_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. Each `limit` below is the longest line, without its line ending. */
struct inbox {
	char *bytes;
	size_t start, end, capacity;
	size_t searched; /* there is no newline between start and here */
	bool skipping;   /* the rest of a line that was too long */
	bool ended;      /* set by the owner: no more will come */
};

struct line {
	const char *text; /* not terminated; lasts until the inbox is next changed */
	size_t length;
	bool too_long; /* then there is no text */
};

void inbox_add(struct inbox *inbox, const char *bytes, size_t count);
bool inbox_has_room(const struct inbox *inbox, size_t limit);
bool inbox_has_line(struct inbox *inbox, size_t limit);
/* Only after inbox_has_line(). */
struct line inbox_take_line(struct inbox *inbox, size_t limit);
/* Gives back the memory of an inbox that is empty. */
void inbox_shrink(struct inbox *inbox);
void inbox_clear(struct inbox *inbox);

#endif
