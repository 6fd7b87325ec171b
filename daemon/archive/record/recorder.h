/* SPDX-License-Identifier: MIT */
/*
 * What the recorder fetches, and into which files. Each kind of file follows a cursor of its own,
 * which moves only once a page is synced. Readers count a second once however many files hold it,
 * so after any failure the same pages are simply fetched again.
 */
#ifndef IOLENS_RECORDER_H
#define IOLENS_RECORDER_H

#include "daemon/archive/record/folder.h"
#include "daemon/archive/record/options.h"
#include "daemon/archive/writer.h"

/* A point in one run of the daemon. */
struct place {
	char instance[17];
	uint64_t ns;
};

struct stream {
	struct archive_writer writer; /* of its open file */
	char cursor[CURSOR_SIZE];
	struct place end;
};

/* A tail that is no longer written, and can go once the coarse steps have passed its end. */
struct old_tail {
	struct kept_file file;
	struct place end;
};

struct detail_plan {
	struct place examined; /* `why` has been asked up to here */
	struct place until;    /* detail is wanted up to here */
	double from;           /* a Unix time, until its first page is written; else 0 */
	double spent_seconds;  /* of the ration */
	double worst_delay;    /* of recent findings; it fades */
};

/* Starts zeroed but for the options. */
struct recorder {
	struct record_options options;
	struct folder folder;
	struct daemon_link link;
	struct stream streams[FILE_KIND_COUNT];
	struct buffer old_tails;

	uint64_t recorded_ns; /* in this folder, ever: the clock by which its files age */
	struct place latest;  /* the end of all that is written */
	double latest_unix;
	uint64_t pages; /* written */
	struct detail_plan detail;
};

/* Opens the folder, and finds where its files end. Returns 0, or what folder_open() does. */
int recorder_resume(struct recorder *recorder);
/* Writes all that is new. Returns NULL, or why it could not: free() that. */
char *recorder_catch_up(struct recorder *recorder);
/* How long after the start of this round the next one should start. */
uint64_t recorder_pause_ns(const struct recorder *recorder);
void recorder_release(struct recorder *recorder);

/* ---- stream.c ---- */

/* Fetches, writes and syncs pages until there are no more. Returns as recorder_catch_up(). */
char *stream_follow(struct recorder *recorder, enum file_kind kind, struct page_request request);

/* ---- hours.c ---- */

/* Adds what `why` says of the page's hour, and drops steps that say less than the coarse ones. */
void hour_prepare(struct recorder *recorder, struct page *page);

/* ---- findings.c ---- */

/* Asks `why` about what is new, and widens the plan of detail to hold its findings. */
void findings_look(struct recorder *recorder);

static inline bool same_run(struct place a, struct place b)
{
	return !strcmp(a.instance, b.instance);
}

/* Whether `a` is at or past `b`, in the same run. */
static inline bool has_reached(struct place a, struct place b)
{
	return same_run(a, b) && a.ns >= b.ns;
}

#endif
