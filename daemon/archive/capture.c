// SPDX-License-Identifier: MIT
#include "daemon/archive/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/archive/aliases.h"
#include "daemon/archive/writer.h"
#include "proto/label.h"
#include "proto/memory.h"

/* Requests give times to the millisecond. */
#define SHORTEST_SPAN 0.002

struct capturing {
	struct capture *capture;
	struct archive_writer writer;
	struct aliases aliases;
	double end;
	int fd;
	char **problem;
};

int fetch_from_link(void *link, const struct page_request *request, struct page *page,
		    char **problem)
{
	return page_fetch(link, request, page, problem);
}

static int write_page(struct capturing *state, const struct page *page)
{
	struct buffer out = { 0 };
	size_t done = 0;

	writer_add(&state->writer, page, &out);
	while (done < out.length) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(state->fd, out.data + done, out.length - done));

		if (written < 0) {
			*state->problem = xstrdup(strerror(errno));
			break;
		}
		done += written;
	}
	state->capture->bytes += done;

	int result = done < out.length ? -1 : 0;

	buffer_release(&out);
	return result;
}

static int fetch(struct capturing *state, struct page_request *request, struct page *page)
{
	const struct capture *capture = state->capture;

	request->redact = capture->redact || capture->anonymize;
	request->calls = ALL_CALLS;
	if (capture->fetch(capture->context, request, page, state->problem))
		return -1;
	if (capture->anonymize)
		aliases_apply(&state->aliases, page->result);
	return 0;
}

/* The first page has said how things stand, at the moment where the capture ends. */
static void drop_present(const struct page *page)
{
	cJSON *records = cJSON_GetObjectItemCaseSensitive(page->result, "records");
	cJSON *state = cJSON_GetObjectItemCaseSensitive(page->result, "state");
	cJSON *record = records ? records->child : NULL;

	while (record && !same_text(json_text(record, "kind"), "present"))
		record = record->next;
	for (cJSON *next; record; record = next) {
		next = record->next;
		cJSON_Delete(cJSON_DetachItemViaPointer(records, record));
	}
	while (state && state->child)
		cJSON_Delete(cJSON_DetachItemViaPointer(state, state->child));
}

static int add_level(struct capturing *state, uint32_t step, double end)
{
	struct capture *capture = state->capture;
	struct page_request request = { .step = step, .start = capture->start, .end = end };
	char cursor[CURSOR_SIZE];
	struct page page;
	int result = 0;

	for (bool more = capture->start + SHORTEST_SPAN < end; more && !result;
	     page_release(&page)) {
		if (fetch(state, &request, &page))
			return -1;
		more = page.more;
		request.after = memcpy(cursor, page.cursor, sizeof(cursor));
		if (!page.has_steps)
			continue;
		drop_present(&page);
		result = write_page(state, &page);
		capture->first = capture->first ? MIN(capture->first, page.start) : page.start;
		capture->last = MAX(capture->last, page.end);
		/* Finer steps count only if they go on to the end of the coarse one. */
		state->end = MAX(state->end, page.end);
	}
	return result;
}

static int add_steps(struct capturing *state)
{
	const struct capture *capture = state->capture;
	bool is_whole = !capture->start && !capture->end;

	if ((is_whole && add_level(state, 3600, state->end)) || add_level(state, 120, state->end) ||
	    add_level(state, 10, state->end) || add_level(state, 1, state->end))
		return -1;
	/* Hours would widen a span, so they are taken only for what nothing finer has. */
	if (is_whole || (capture->first && capture->first <= capture->start))
		return 0;
	return add_level(state, 3600, capture->first ? capture->first : state->end);
}

int capture_write(struct capture *capture, int fd, char **problem)
{
	struct capturing state = { capture,
				   { .is_capture = true, .anonymized = capture->anonymize },
				   .fd = fd,
				   .problem = problem };
	struct page_request request = { .describe = true,
					.totals = !capture->start && !capture->end,
					.start = capture->start };
	struct page present;
	int result = fetch(&state, &request, &present);

	if (!result) {
		state.end = capture->end ? MIN(capture->end, present.end) : present.end;
		/* The step that holds that moment ends a little later. */
		if (state.end < present.end)
			state.writer.reach_ns = (uint64_t)MAX(
				(double)present.end_ns - (present.end - state.end) * 1e9 - 2e6, 1);
		/* Nothing can be read without the first page, so it is also the last. */
		if (write_page(&state, &present) || add_steps(&state) ||
		    write_page(&state, &present))
			result = -1;
		page_release(&present);
	}
	aliases_release(&state.aliases);
	return result;
}
