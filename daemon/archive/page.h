/* SPDX-License-Identifier: MIT */
/* A client of the daemon's method `export`, which gives its recording a page at a time. */
#ifndef IOLENS_ARCHIVE_PAGE_H
#define IOLENS_ARCHIVE_PAGE_H

#include <stdbool.h>

#include "proto/buffer.h"
#include "proto/json.h"

#define CURSOR_SIZE 80

/* Starts zeroed. Where a function gives a `problem`, release it with free(). */
struct daemon_link {
	bool connected;
	int fd;
	struct buffer input;
};

/* Returns 0, or a negative errno. */
int link_connect(struct daemon_link *link, const char *socket_path);
void link_close(struct daemon_link *link);
/*
 * The method's result, or NULL and the problem. `params` is an object's text. The link is closed
 * if the daemon has gone, or is silent for 30 s. Release with cJSON_Delete().
 */
cJSON *link_call(struct daemon_link *link, const char *method, const char *params, char **problem);

#define ALL_CALLS (-1)

struct page_request {
	const char *after; /* a page's cursor. NULL or "": from `start`, or the oldest step */
	uint32_t step;     /* 1, 10, 120 or 3600 seconds; 0: no steps, but the present */
	bool tail;         /* then goes on in finer steps, up to the last tick */
	bool describe;     /* all of the state, as the first page of a file needs */
	bool totals;       /* the running totals too */
	bool redact;
	int calls;         /* the longest so many slow calls of the page, or ALL_CALLS */
	double start, end; /* Unix times; 0: no bound */
};

struct page {
	cJSON *result;
	char cursor[CURSOR_SIZE];
	bool more;            /* another page is ready now */
	bool has_steps;       /* without, there is nothing new, and it need not be written */
	const char *instance; /* of the daemon's run */
	uint64_t start_ns, end_ns;
	double start, end; /* the same as Unix times */
};

/* Returns 0, or -1 and the problem. */
int page_fetch(struct daemon_link *link, const struct page_request *request, struct page *page,
	       char **problem);
/* The parameters of `export`, as text. Release with free(). */
char *page_params(const struct page_request *request);
/* Takes over a result of `export`. Returns false, and releases it, when it is not one. */
bool page_adopt(struct page *page, cJSON *result);
void page_release(struct page *page);

#endif
