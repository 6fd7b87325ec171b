// SPDX-License-Identifier: MIT
#include "daemon/archive/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/archive/frames.h"
#include "proto/memory.h"

#define COARSE_STEP 120
#define TAIL_STEP 10
#define HOUR_STEP 3600
#define CALLS_TO_AN_HOUR 10
#define CALLS_TO_A_COARSE_PAGE 5
#define CALLS_TO_A_TAIL_PAGE 100
/* Older files, hourly ones aside, cannot hold the end of a daemon's run that is still going. */
#define FILES_TO_RESUME_FROM 32

/* Syncs it too: a recorder that was killed may have written more than it synced. */
static bool read_end(const struct folder *folder, const struct kept_file *file,
		     struct stream *stream)
{
	int fd = openat(folder->fd, file->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	struct frame_head head;

	if (fd < 0)
		return false;

	bool found = frames_last_head(fd, &head) && (!fdatasync(fd) || errno != EIO);

	close(fd);
	if (!found)
		return false;
	memcpy(stream->cursor, head.cursor, sizeof(stream->cursor));
	memcpy(stream->end.instance, head.instance, sizeof(stream->end.instance));
	stream->end.ns = (uint64_t)head.end_ns;
	return true;
}

static void find_ends(struct recorder *recorder)
{
	const struct folder *folder = &recorder->folder;
	size_t count = BUFFER_COUNT(&folder->files, struct kept_file);
	struct stream found = { 0 };

	for (size_t back = 1; back <= count; back++) {
		const struct kept_file *file =
			&BUFFER_ITEMS(&folder->files, struct kept_file)[count - back];
		struct stream *stream = &recorder->streams[file->kind];

		if (file->kind != FILE_HOURS && back > FILES_TO_RESUME_FROM)
			continue;
		if ((file->kind == FILE_COARSE || file->kind == FILE_HOURS) && !*stream->cursor)
			read_end(folder, file, stream);
		if (file->kind != FILE_TAIL || !read_end(folder, file, &found))
			continue;
		*BUFFER_PUSH(&recorder->old_tails, struct old_tail) =
			(struct old_tail){ *file, found.end };
		if (!*recorder->latest.instance)
			recorder->latest = found.end;
	}
}

int recorder_resume(struct recorder *recorder)
{
	folder_close(&recorder->folder);
	buffer_release(&recorder->old_tails);
	*recorder = (struct recorder){ .options = recorder->options,
				       .link = recorder->link,
				       .pages = recorder->pages };

	int error =
		folder_open(&recorder->folder, recorder->options.folder, recorder->options.private);

	if (error)
		return error;
	/* This leaves out the last file's minutes, and so errs towards keeping. */
	recorder->recorded_ns = folder_last_number(&recorder->folder) * NS_PER_SECOND;
	find_ends(recorder);
	return 0;
}

/* The last tail of an earlier run stays: no coarse step will ever hold its minutes. */
static void delete_passed_tails(struct recorder *recorder)
{
	struct place coarse_end = recorder->streams[FILE_COARSE].end;
	struct buffer waiting = { 0 };

	BUFFER_FOR_EACH (const struct old_tail, tail, &recorder->old_tails)
		if (has_reached(coarse_end, tail->end))
			folder_delete(&recorder->folder, tail->file.name);
		else if (same_run(recorder->latest, tail->end))
			*BUFFER_PUSH(&waiting, struct old_tail) = *tail;
	buffer_release(&recorder->old_tails);
	recorder->old_tails = waiting;
}

static char *write_coarse(struct recorder *recorder)
{
	return stream_follow(
		recorder, FILE_COARSE,
		(struct page_request){ .step = COARSE_STEP, .calls = CALLS_TO_A_COARSE_PAGE });
}

static char *write_hours(struct recorder *recorder)
{
	return stream_follow(recorder, FILE_HOURS,
			     (struct page_request){ .step = HOUR_STEP, .calls = CALLS_TO_AN_HOUR });
}

static char *write_tail(struct recorder *recorder)
{
	const struct stream *coarse = &recorder->streams[FILE_COARSE];
	struct stream *tail = &recorder->streams[FILE_TAIL];
	struct place soon = tail->end;

	/* After a start or a long stall it would fetch hours that the coarse steps already hold. */
	soon.ns += COARSE_STEP * NS_PER_SECOND;
	bool skips =
		!*tail->cursor || has_reached(coarse->end, soon) ||
		(!same_run(tail->end, recorder->latest) && same_run(coarse->end, recorder->latest));

	if (skips)
		memcpy(tail->cursor, coarse->cursor, sizeof(tail->cursor));
	return stream_follow(recorder, FILE_TAIL,
			     (struct page_request){ .step = TAIL_STEP,
						    .tail = true,
						    .describe = skips,
						    .calls = CALLS_TO_A_TAIL_PAGE });
}

/* It goes on to the end of a coarse step, since readers cannot join fine steps to half of one. */
static char *write_detail(struct recorder *recorder)
{
	struct stream *detail = &recorder->streams[FILE_DETAIL];
	bool goes_on = *detail->cursor && same_run(detail->end, recorder->latest);

	if (!same_run(recorder->detail.until, recorder->latest) ||
	    (!goes_on && !(recorder->detail.from > 0)))
		return NULL;
	if (!goes_on)
		*detail->cursor = '\0';

	char *problem = stream_follow(recorder, FILE_DETAIL,
				      (struct page_request){ .step = 1,
							     .calls = ALL_CALLS,
							     .start = recorder->detail.from });

	if (problem)
		return problem;
	recorder->detail.from = 0;
	if (has_reached(recorder->streams[FILE_COARSE].end, recorder->detail.until)) {
		*detail->cursor = '\0';
		folder_end_file(&recorder->folder, FILE_DETAIL);
	}
	return NULL;
}

char *recorder_catch_up(struct recorder *recorder)
{
	int error = !recorder->folder.is_open || folder_was_disturbed(&recorder->folder)
			    ? recorder_resume(recorder)
			    : 0;

	if (error)
		return xstrdup(error == -EWOULDBLOCK ? "another recorder has taken the folder"
						     : strerror(-error));

	char *problem = write_coarse(recorder);

	if (!problem)
		problem = write_tail(recorder);
	if (problem)
		return problem;
	delete_passed_tails(recorder);
	/* Without a page of this run, there is no telling what time it is there. */
	if (!(recorder->latest_unix > 0))
		return NULL;
	findings_look(recorder);
	problem = write_detail(recorder);
	return problem ? problem : write_hours(recorder);
}

/* A round just after the end of a tail's step has no 1 s steps to fetch. */
uint64_t recorder_pause_ns(const struct recorder *recorder)
{
	struct place boundary = recorder->streams[FILE_COARSE].end;
	uint64_t sync_ns = recorder->options.sync_ns;

	if (sync_ns % (TAIL_STEP * NS_PER_SECOND) || !has_reached(recorder->latest, boundary))
		return sync_ns;

	uint64_t seconds = (recorder->latest.ns - boundary.ns + NS_PER_SECOND / 2) / NS_PER_SECOND;

	return sync_ns - seconds % TAIL_STEP * NS_PER_SECOND;
}

void recorder_release(struct recorder *recorder)
{
	link_close(&recorder->link);
	folder_close(&recorder->folder);
	buffer_release(&recorder->old_tails);
}
