/* SPDX-License-Identifier: MIT */
/* The checking reader: a file as its sound frames, and the damage between them. */
#ifndef IOLENS_ARCHIVE_FRAMES_H
#define IOLENS_ARCHIVE_FRAMES_H

#include "daemon/archive/page.h"

#define FRAME_LIMIT_BYTES (16 << 20)

/* The first line of every frame. */
struct frame_head {
	char kind[16];
	char instance[17];
	char boot[40];
	char cursor[CURSOR_SIZE];
	int64_t clock_ns;  /* when it was exported */
	int64_t offset_ns; /* from the monotonic clock to Unix time */
	int64_t start_ns, end_ns;
	int64_t reach_ns;       /* of a file: no frame of it ends later; 0: not known */
	int64_t capture_end_ns; /* where the capture ends if it is whole; 0: it is none */
	bool redacted, anonymized, hourly;
};

enum frame_outcome {
	FRAME_SOUND,
	FRAME_DAMAGED, /* bytes that are no frame of ours were passed over */
	FRAME_NEWER,   /* of a major version that this one cannot read */
	FRAME_NO_MORE,
};

struct frame_reader;

struct frame {
	uint64_t offset, bytes; /* in the file */
	struct frame_head head;
	const char *lines, *end; /* after the head; they last until the next frame is read */
	const char *damage;      /* what is wrong with it; a constant */
	uint64_t version;
};

/* The descriptor stays the caller's. */
struct frame_reader *frame_reader_new(int fd);
void frame_reader_free(struct frame_reader *reader);
enum frame_outcome frame_next(struct frame_reader *reader, struct frame *frame);
/*
 * The frame's next record, or NULL at its end. Lines that are no JSON set its `damage`. Release
 * with cJSON_Delete().
 */
cJSON *frame_next_record(struct frame *frame);

/* The head of the last sound frame with steps or a verdict, to carry on from. False when there is
 * none. */
bool frames_last_head(int fd, struct frame_head *head);

#endif
