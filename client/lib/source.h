/* SPDX-License-Identifier: MIT */
/*
 * Where answers come from: the daemon, a recording in its place, or for a span that begins before
 * the daemon's memory, this host's archive. Files are read by a helper that speaks the protocol.
 */
#ifndef IOLENS_SOURCE_H
#define IOLENS_SOURCE_H

#include "client/lib/connection.h"

#include <stdbool.h>

#define DEFAULT_SOCKET "/run/iolens/iolens.sock"
#define DEFAULT_ARCHIVE "/var/lib/iolens"

/* Unix time. Starts zeroed, which is none. */
struct time_span {
	double start, end;
};

struct source {
	const char *socket_path;
	const char *from;    /* the recording that stands in for the daemon, or NULL */
	const char *archive; /* where this daemon's past is kept, or NULL */
	bool reads_archive;  /* whether a span may go on into it */
	bool is_silent;      /* the command itself says where its answers are from */
	bool keeps_stdout;   /* what is said of that goes to standard error */

	struct connection *daemon, *files;
	cJSON *files_status;
	double memory_start; /* of the daemon, when it was last asked */
	char *trouble;       /* why the last span could not go on into the archive, or NULL */
	int64_t retry_ms;
	/* Set it between rounds of questions: the helper sees the daemon as it was at its start. */
	bool may_be_stale;

	/* Since source_forget_questions(). */
	bool has_read_files;
	struct time_span asked; /* of the files */
	cJSON *caveats;
	cJSON *widened; /* path -> the mount point that it was taken for */
};

/* The strings must outlast it. from may be NULL. Nothing is asked or opened yet. */
struct source *source_new(const char *socket_path, const char *from, int timeout_ms);
void source_free(struct source *source);
/* Starts reading `from`. Returns its `status`, which lasts until the next call, or NULL. */
const cJSON *source_open(struct source *source, struct failure *failure);

/* What the requests ask about, taken together. */
struct time_span requests_span(const struct request *requests, size_t count);
/* The connection that knows the span. Says so, when that is the first use of files. */
struct connection *source_choose(struct source *source, struct time_span span);
/* After the helper has failed: for a while, only the daemon is asked, and a caveat says why. */
void source_give_up_archive(struct source *source, const char *reason);
/* Drops the caveats and the span that the questions so far have left. */
void source_forget_questions(struct source *source);
/* The first time that the `status` of a daemon or of a recording has history for. */
double status_history_start(const cJSON *status);

/* ---- source_notes.c ---- */

/* Says what the files are. */
void source_announce(const struct source *source);
/* "a recording of db1, 14:00:00 to 15:00:00, redacted". Release with free(). */
char *describe_recording(const cJSON *status);
/* Adds a sentence for each gap within the span, and for files that could not be read. */
void caveats_of_recording(cJSON *caveats, const cJSON *status, struct time_span span);
/* Moves all that is to be said of the files, after the questions, into caveats. */
void source_take_caveats(struct source *source, cJSON *caveats);
/* Prints those as warnings, and is ready for the command to run again. */
void source_finish(struct source *source);

#endif
