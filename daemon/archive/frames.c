// SPDX-License-Identifier: MIT
#include "daemon/archive/frames.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "daemon/recording/members.h"
#include "proto/memory.h"

#define MAGIC "\x28\xb5\x2f\xfd"
#define MAGIC_BYTES 4
#define LONGEST_HEADER 18
#define HAS_CHECKSUM 4 /* in the byte after the magic */
#define FIRST_READ_BYTES 4096
#define LARGEST_READ_BYTES (1 << 20)
#define DEEPEST 16
/* A parsed value costs some 100 bytes, however short its text. */
#define MOST_VALUES 250000
#define LATEST_UNIX_NS (5000000000 * NS_PER_SECOND)
/* Bytes that only look like frames may cost this much work before the rest is given up. */
#define MOST_WASTED_BYTES (16ULL * FRAME_LIMIT_BYTES)

struct frame_reader {
	int fd;
	struct buffer input; /* the file from input_offset on */
	uint64_t input_offset;
	size_t next; /* in the input */
	bool ended;
	uint64_t wasted_bytes;
	struct buffer text;
	ZSTD_DCtx *context;
};

struct frame_reader *frame_reader_new(int fd)
{
	struct frame_reader *reader = xcalloc(1, sizeof(*reader));

	reader->fd = fd;
	reader->context = ZSTD_createDCtx();
	if (!reader->context)
		abort();
	buffer_room(&reader->input, FIRST_READ_BYTES);
	return reader;
}

void frame_reader_free(struct frame_reader *reader)
{
	ZSTD_freeDCtx(reader->context);
	buffer_release(&reader->input);
	buffer_release(&reader->text);
	free(reader);
}

static size_t bytes_ahead(const struct frame_reader *reader)
{
	return reader->input.length - reader->next;
}

static uint64_t position(const struct frame_reader *reader)
{
	return reader->input_offset + reader->next;
}

/* False at the file's end. A block that the disk cannot give reads as zeros, and so as damage. */
static bool read_more(struct frame_reader *reader)
{
	struct buffer *input = &reader->input;
	uint64_t offset = reader->input_offset + input->length;
	size_t wanted = MIN(MAX(offset, FIRST_READ_BYTES), LARGEST_READ_BYTES);

	if (reader->ended)
		return false;
	memmove(input->data, input->data + reader->next, bytes_ahead(reader));
	reader->input_offset += reader->next;
	input->length -= reader->next;
	reader->next = 0;

	char *room = buffer_room(input, wanted);
	ssize_t got = TEMP_FAILURE_RETRY(pread(reader->fd, room, wanted, (off_t)offset));

	if (got < 0 && errno == EIO && reader->wasted_bytes < MOST_WASTED_BYTES) {
		got = FIRST_READ_BYTES;
		memset(room, 0, got);
		reader->wasted_bytes += LARGEST_READ_BYTES;
	}
	reader->ended = got <= 0;
	input->length += MAX(got, 0);
	return !reader->ended;
}

static bool have(struct frame_reader *reader, size_t bytes)
{
	while (bytes_ahead(reader) < bytes && read_more(reader))
		continue;
	return bytes_ahead(reader) >= bytes;
}

/* Unpacks the frame that begins here into the text. Returns what is wrong with it, or NULL. */
static const char *unpack(struct frame_reader *reader, uint64_t *packed_bytes)
{
	have(reader, LONGEST_HEADER);

	const char *start = reader->input.data + reader->next;

	if (memcmp(start, MAGIC, MIN(MAGIC_BYTES, bytes_ahead(reader))) != 0)
		return "it is not a frame";
	if (bytes_ahead(reader) < LONGEST_HEADER)
		return "it is cut short";

	unsigned long long bytes = ZSTD_getFrameContentSize(start, bytes_ahead(reader));
	size_t packed;

	if (bytes >= ZSTD_CONTENTSIZE_ERROR || !(start[MAGIC_BYTES] & HAS_CHECKSUM))
		return "it states no size, or has no checksum";
	if (bytes > FRAME_LIMIT_BYTES)
		return "it would unpack to more than the limit of 16 MiB";
	while (ZSTD_isError(packed = ZSTD_findFrameCompressedSize(reader->input.data + reader->next,
								  bytes_ahead(reader)))) {
		reader->wasted_bytes += bytes_ahead(reader) / 256;
		if (ZSTD_getErrorCode(packed) != ZSTD_error_srcSize_wrong ||
		    bytes_ahead(reader) > ZSTD_compressBound(bytes))
			return "its blocks do not fit together";
		if (!read_more(reader))
			return "it is cut short";
	}
	reader->text.length = 0;
	if (ZSTD_decompressDCtx(reader->context, buffer_room(&reader->text, bytes + 1), bytes,
				reader->input.data + reader->next, packed) != bytes) {
		reader->wasted_bytes += bytes;
		return "its checksum is wrong";
	}
	reader->text.length = bytes;
	reader->text.data[bytes] = '\0';
	*packed_bytes = packed;
	return NULL;
}

static void skip_to_magic(struct frame_reader *reader)
{
	for (reader->next++; have(reader, MAGIC_BYTES);) {
		const char *found = reader->wasted_bytes > MOST_WASTED_BYTES
					    ? NULL
					    : memmem(reader->input.data + reader->next,
						     bytes_ahead(reader), MAGIC, MAGIC_BYTES);

		if (found) {
			reader->next = found - reader->input.data;
			return;
		}
		reader->next = reader->input.length - (MAGIC_BYTES - 1);
	}
	reader->next = reader->input.length;
}

/* Quick, since digits are nearly all of a file. Counts commas in strings too, to be safe. */
static bool is_modest_utf8(const char *line, size_t length)
{
	size_t values = 0;
	unsigned char bits = 0;

	for (size_t i = 0; i < length; i++)
		bits |= line[i];
	for (size_t i = 0; length > MOST_VALUES && i < length; i++)
		values += line[i] == ',' || line[i] == '[' || line[i] == '{';
	return values <= MOST_VALUES && (bits < 0x80 || utf8_valid_length(line) >= length);
}

static bool is_shallow(const cJSON *value, unsigned depth)
{
	for (const cJSON *child = value->child; child; child = child->next)
		if (!depth || !is_shallow(child, depth - 1))
			return false;
	return true;
}

cJSON *frame_next_record(struct frame *frame)
{
	while (frame->lines < frame->end) {
		const char *line = frame->lines;
		const char *newline = memchr(line, '\n', frame->end - line);
		size_t length = (newline ? newline : frame->end) - line;
		cJSON *record =
			is_modest_utf8(line, length) ? json_parse_exact(line, length) : NULL;

		frame->lines = newline ? newline + 1 : frame->end;
		if (record && cJSON_IsObject(record) && is_shallow(record, DEEPEST))
			return record;
		cJSON_Delete(record);
		frame->damage = "a line of it is not a record";
	}
	return NULL;
}

static bool take_word(char *place, size_t size, const cJSON *line, const char *name)
{
	const char *text = json_text(line, name);

	if (!text || strlen(text) >= size)
		return false;
	memcpy(place, text, strlen(text) + 1);
	return true;
}

static bool take_head(struct frame_head *head, const cJSON *line)
{
	uint64_t unix_ns = whole_number(json_field(line, "unix_ns"));

	head->clock_ns = whole_ns(json_field(line, "clock_ns"));
	head->offset_ns = (int64_t)MIN(unix_ns, LATEST_UNIX_NS) - head->clock_ns;
	head->start_ns = whole_ns(json_field(line, "start_ns"));
	head->end_ns = whole_ns(json_field(line, "end_ns"));
	head->reach_ns = whole_ns(json_field(line, "reach_ns"));
	head->capture_end_ns = whole_ns(json_field(line, "capture_end_ns"));
	head->redacted = cJSON_IsTrue(json_field(line, "redacted"));
	head->anonymized = cJSON_IsTrue(json_field(line, "anonymized"));
	head->hourly = cJSON_IsTrue(json_field(line, "hourly"));
	take_word(head->cursor, sizeof(head->cursor), line, "cursor");
	take_word(head->boot, sizeof(head->boot), line, "boot");
	return take_word(head->instance, sizeof(head->instance), line, "instance") &&
	       head->start_ns <= head->end_ns;
}

static bool is_known_kind(struct frame_head *head, const cJSON *line)
{
	static const char *const kinds[] = { "file", "state", "records", "verdict", NULL };

	return take_word(head->kind, sizeof(head->kind), line, "frame") &&
	       word_index(kinds, head->kind, UINT_MAX) != UINT_MAX;
}

/* FRAME_NO_MORE for a frame of a kind that is passed over. */
static enum frame_outcome open_frame(struct frame_reader *reader, struct frame *frame)
{
	enum frame_outcome outcome = FRAME_DAMAGED;
	const char *newline = memchr(reader->text.data, '\n', reader->text.length);

	frame->lines = reader->text.data;
	frame->end = newline ? newline + 1 : frame->lines;

	cJSON *line = frame_next_record(frame);

	frame->end = reader->text.data + reader->text.length;
	frame->version = whole_number(json_field(line, "iolens"));
	if (frame->version > FORMAT_VERSION)
		outcome = FRAME_NEWER;
	else if (frame->version && !is_known_kind(&frame->head, line))
		outcome = FRAME_NO_MORE;
	else if (frame->version && take_head(&frame->head, line))
		outcome = FRAME_SOUND;
	else
		frame->damage = "it is not one of iolens's frames";
	cJSON_Delete(line);
	return outcome;
}

enum frame_outcome frame_next(struct frame_reader *reader, struct frame *frame)
{
	enum frame_outcome outcome = FRAME_NO_MORE;

	while (outcome == FRAME_NO_MORE && have(reader, 1)) {
		*frame = (struct frame){ .offset = position(reader) };
		frame->damage = unpack(reader, &frame->bytes);
		if (frame->damage) {
			skip_to_magic(reader);
			frame->bytes = position(reader) - frame->offset;
			return FRAME_DAMAGED;
		}
		reader->next += frame->bytes;
		outcome = open_frame(reader, frame);
	}
	return outcome;
}

bool frames_last_head(int fd, struct frame_head *head)
{
	struct frame_reader *reader = frame_reader_new(fd);
	enum frame_outcome outcome;
	struct frame frame;
	bool found = false;

	while ((outcome = frame_next(reader, &frame)) != FRAME_NO_MORE)
		if (outcome == FRAME_SOUND && (strcmp(frame.head.kind, "records") == 0 ||
					       strcmp(frame.head.kind, "verdict") == 0)) {
			*head = frame.head;
			found = true;
		}
	frame_reader_free(reader);
	return found;
}
