/* SPDX-License-Identifier: MIT */
/* All that the answers need of a running daemon, as one file. */
#ifndef IOLENS_ARCHIVE_CAPTURE_H
#define IOLENS_ARCHIVE_CAPTURE_H

#include "daemon/archive/page.h"

/* As page_fetch(). */
typedef int page_source(void *context, const struct page_request *request, struct page *page,
			char **problem);

struct capture {
	page_source *fetch;
	void *context;
	double start, end; /* Unix times; 0: all that the daemon holds */
	bool redact, anonymize;
	/* What was written. */
	uint64_t bytes;
	double first, last; /* 0 when there was no step */
};

/* A page_source whose context is a daemon_link. */
page_source fetch_from_link;
/* Returns 0, or -1 and the problem, which the caller frees. */
int capture_write(struct capture *capture, int fd, char **problem);

#endif
