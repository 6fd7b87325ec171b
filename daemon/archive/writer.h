/* SPDX-License-Identifier: MIT */
/* Turns pages into the bytes of one file. Writing them is the caller's. */
#ifndef IOLENS_ARCHIVE_WRITER_H
#define IOLENS_ARCHIVE_WRITER_H

#include "daemon/archive/page.h"

#define ARCHIVE_SUFFIX ".iolens"

/* Starts zeroed, and is zeroed again for the next file. It holds no memory. */
struct archive_writer {
	bool begun;
	char instance[17];
	uint64_t start_ns, reach_ns;
	/* A capture sets these before its first page, and `reach_ns` if it ends before that. */
	bool is_capture, anonymized;
	bool hourly; /* the recorder sets it before the first page */
};

/*
 * A file of an archive holds one run, and about an hour from its first page on (an hourly one, a
 * day), which is how a reader knows the files that it can pass over. A page that does not fit is
 * fetched again with `describe`, and begins a new file.
 */
bool writer_takes(const struct archive_writer *writer, const struct page *page);
/* Appends whole frames. A file's first page must have been fetched with `describe`. */
void writer_add(struct archive_writer *writer, const struct page *page, struct buffer *out);
/* Appends one frame that holds these lines. */
void frame_pack(struct buffer *out, const struct buffer *text);

#endif
