// SPDX-License-Identifier: MIT
/* From the daemon's pages to one kind of file. */
#include <stdio.h>
#include <sys/param.h>

#include "daemon/archive/record/recorder.h"
#include "daemon/archive/record/room.h"
#include "proto/memory.h"

/* Files are deleted whole, so each is a small part of what is kept. */
#define FILES_TO_A_LIMIT 16
#define TAIL_SECONDS 600

static uint64_t recorded_seconds(const struct recorder *recorder)
{
	return recorder->recorded_ns / NS_PER_SECOND;
}

static bool file_is_complete(const struct recorder *recorder, enum file_kind kind)
{
	const struct retention *retention = &recorder->options.retention;
	const struct open_file *writing = &recorder->folder.writing[kind];
	uint64_t seconds = retention->keep_ns / NS_PER_SECOND / FILES_TO_A_LIMIT;

	if (kind == FILE_TAIL)
		seconds = MIN(seconds, TAIL_SECONDS);
	return writing->length >= retention->max_bytes / FILES_TO_A_LIMIT ||
	       recorded_seconds(recorder) > writing->file.number + seconds;
}

static void end_file(struct recorder *recorder, enum file_kind kind)
{
	const struct open_file *writing = &recorder->folder.writing[kind];

	if (kind == FILE_TAIL && writing->is_open)
		*BUFFER_PUSH(&recorder->old_tails, struct old_tail) =
			(struct old_tail){ writing->file, recorder->streams[kind].end };
	folder_end_file(&recorder->folder, kind);
}

/* Ends the open file if the page does not belong in it. */
static int fetch(struct recorder *recorder, enum file_kind kind, struct page_request request,
		 struct page *page, char **problem)
{
	if (recorder->folder.writing[kind].is_open && !file_is_complete(recorder, kind)) {
		if (page_fetch(&recorder->link, &request, page, problem))
			return -1;
		if (!page->has_steps || writer_takes(&recorder->streams[kind].writer, page))
			return 0;
		page_release(page);
	}
	end_file(recorder, kind);
	request.describe = true;
	return page_fetch(&recorder->link, &request, page, problem);
}

static char *store(struct recorder *recorder, enum file_kind kind, const struct page *page)
{
	struct folder *folder = &recorder->folder;
	bool begins = !folder->writing[kind].is_open;
	struct archive_writer writer = { .hourly = kind == FILE_HOURS };
	struct buffer bytes = { 0 };
	int error = 0;

	if (!begins)
		writer = recorder->streams[kind].writer;
	else if (kind == FILE_COARSE)
		folder_scan(folder); /* Someone may have deleted files meanwhile. */
	writer_add(&writer, page, &bytes);

	char *problem = room_make(folder, &recorder->options.retention, recorded_seconds(recorder),
				  bytes.length);

	if (!problem && begins)
		error = folder_begin_file(folder, kind, recorded_seconds(recorder), page->start);
	if (!problem && !error)
		error = folder_append(folder, kind, &bytes);
	buffer_release(&bytes);
	if (error)
		return xstrdup(strerror(-error));
	if (!problem)
		recorder->streams[kind].writer = writer;
	return problem;
}

static void move_past(struct recorder *recorder, struct stream *stream, const struct page *page)
{
	memcpy(stream->cursor, page->cursor, sizeof(stream->cursor));
	snprintf(stream->end.instance, sizeof(stream->end.instance), "%s", page->instance);
	stream->end.ns = page->end_ns;
	recorder->pages++;
	if (stream == &recorder->streams[FILE_DETAIL])
		recorder->detail.spent_seconds += page->end - page->start;
	if (has_reached(recorder->latest, stream->end))
		return;

	uint64_t known_ns = same_run(recorder->latest, stream->end) ? recorder->latest.ns : 0;

	recorder->recorded_ns += page->end_ns - MAX(page->start_ns, known_ns);
	recorder->latest = stream->end;
	recorder->latest_unix = page->end;
}

char *stream_follow(struct recorder *recorder, enum file_kind kind, struct page_request request)
{
	struct stream *stream = &recorder->streams[kind];
	char *problem = NULL;
	bool more = true;

	request.redact = !recorder->options.private;
	while (more && !problem) {
		struct page page;

		request.after = stream->cursor;
		if (*stream->cursor)
			request.start = 0;
		if (fetch(recorder, kind, request, &page, &problem))
			break;
		if (page.has_steps && kind == FILE_HOURS)
			hour_prepare(recorder, &page);
		if (page.has_steps)
			problem = store(recorder, kind, &page);
		if (page.has_steps && !problem)
			move_past(recorder, stream, &page);
		more = page.has_steps && page.more;
		page_release(&page);
	}
	return problem;
}
