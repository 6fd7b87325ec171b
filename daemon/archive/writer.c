// SPDX-License-Identifier: MIT
#include "daemon/archive/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

#include "daemon/recording/members.h"
#include "proto/json_writer.h"
#include "proto/log.h"

#define FILE_NS (3660 * NS_PER_SECOND)
#define HOURLY_FILE_NS (86460 * NS_PER_SECOND)
#define LEVEL 3
/* Digits repeat by chance, and a short match costs more than the digits that it replaces. */
#define SHORTEST_MATCH 7

void frame_pack(struct buffer *out, const struct buffer *text)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t room = ZSTD_compressBound(text->length), bytes = 0;

	if (context) {
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
		ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, SHORTEST_MATCH);
		ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
		bytes = ZSTD_compress2(context, buffer_room(out, room), room, text->data,
				       text->length);
	}
	if (!context || ZSTD_isError(bytes)) {
		log_error("out of memory");
		abort();
	}
	out->length += bytes;
	ZSTD_freeCCtx(context);
}

static void add_line(struct buffer *text, struct buffer *line)
{
	buffer_append(text, line->data, line->length);
	buffer_append(text, "\n", 1);
	line->length = 0;
}

static void put_head(struct buffer *line, const struct archive_writer *writer,
		     const struct page *page, const char *kind)
{
	bool of_file = strcmp(kind, "file") == 0;
	const cJSON *member;

	json_open_object(line, NULL);
	json_put_u64(line, "iolens", FORMAT_VERSION);
	json_put_text(line, "frame", kind);
	cJSON_ArrayForEach (member, json_field(page->result, "head"))
		if (member->string)
			json_put_tree(line, member->string, member);
	if (of_file && !writer->is_capture)
		json_put_u64(line, "reach_ns", writer->reach_ns);
	if (writer->hourly)
		json_put_bool(line, "hourly", true);
	if (writer->is_capture) {
		json_put_u64(line, "capture_end_ns", writer->reach_ns);
		json_put_bool(line, "anonymized", writer->anonymized);
	}
	json_close_object(line);
}

/* `kind` is also the list of the page that fills the frame, if it has one. */
static void add_part(const struct archive_writer *writer, const struct page *page, const char *kind,
		     struct buffer *out)
{
	const cJSON *list = json_field(page->result, kind), *record;
	struct buffer text = { 0 }, line = { 0 };

	if (strcmp(kind, "file") != 0 && !cJSON_GetArraySize(list))
		return;
	put_head(&line, writer, page, kind);
	add_line(&text, &line);
	cJSON_ArrayForEach (record, list) {
		json_put_tree(&line, NULL, record);
		add_line(&text, &line);
	}
	frame_pack(out, &text);
	buffer_release(&text);
	buffer_release(&line);
}

bool writer_takes(const struct archive_writer *writer, const struct page *page)
{
	return !writer->begun || (strcmp(writer->instance, page->instance) == 0 &&
				  (writer->is_capture || (page->start_ns >= writer->start_ns &&
							  page->end_ns <= writer->reach_ns)));
}

void writer_add(struct archive_writer *writer, const struct page *page, struct buffer *out)
{
	bool first = !writer->begun;

	if (first) {
		writer->begun = true;
		snprintf(writer->instance, sizeof(writer->instance), "%s", page->instance);
		writer->start_ns = page->start_ns;
		if (!writer->is_capture)
			writer->reach_ns =
				MAX(page->end_ns,
				    page->start_ns + (writer->hourly ? HOURLY_FILE_NS : FILE_NS));
		else if (!writer->reach_ns)
			writer->reach_ns = page->end_ns;
		add_part(writer, page, "file", out);
	}
	add_part(writer, page, "state", out);
	add_part(writer, page, "records", out);
	add_part(writer, page, "verdict", out);
	/* No step of the file can be read without it, so it must outlive the loss of one frame. */
	if (first && !writer->is_capture)
		add_part(writer, page, "state", out);
}
