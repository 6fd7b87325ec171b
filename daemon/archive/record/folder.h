/* SPDX-License-Identifier: MIT */
/*
 * An archive's folder, as its one writer sees it.
 *
 * A file is named NUMBER-DATE[-KIND].iolens. The number is how many seconds had been recorded in
 * the folder before it, so it gives the files' order and age whatever the wall clock has done.
 */
#ifndef IOLENS_RECORD_FOLDER_H
#define IOLENS_RECORD_FOLDER_H

#include "proto/buffer.h"
#include "proto/retention.h"

enum file_kind {
	FILE_COARSE, /* all of history */
	FILE_TAIL,   /* the minutes that no coarse step holds yet */
	FILE_DETAIL, /* 1 s steps and every slow call, around a finding */
	FILE_HOURS,  /* all of history again, in hours, each with its findings */
	FILE_KIND_COUNT,
};

struct kept_file {
	char name[48];
	enum file_kind kind;
	uint64_t number;
	uint64_t bytes; /* on the disk */
};

struct open_file {
	bool is_open;
	int fd;
	struct kept_file file;
	uint64_t length; /* written and synced */
};

/* Starts zeroed. */
struct folder {
	bool is_open;
	int fd; /* holds the lock */
	bool private;
	struct buffer files; /* of struct kept_file, oldest first */
	struct open_file writing[FILE_KIND_COUNT];
};

/* What returns an int returns 0 or a negative errno. */

/* Makes it if need be. -EWOULDBLOCK: another recorder has it. */
int folder_open(struct folder *folder, const char *path, bool private);
void folder_close(struct folder *folder);
/* Whether someone has removed the folder, or a file that is being written. */
bool folder_was_disturbed(const struct folder *folder);

/* Reads the list of files again. Whatever has another name or type is left out, and left alone. */
int folder_scan(struct folder *folder);
uint64_t folder_bytes(const struct folder *folder);
/* 0 when there is no file. */
uint64_t folder_last_number(const struct folder *folder);
bool folder_is_writing(const struct folder *folder, const struct kept_file *file);
/* One that is already gone is no error. */
int folder_delete(struct folder *folder, const char *name);

/* The number is raised if another file's is as high. */
int folder_begin_file(struct folder *folder, enum file_kind kind, uint64_t number,
		      double unix_seconds);
/* Appends and syncs. A failure takes the bytes back if it can, and ends the file. */
int folder_append(struct folder *folder, enum file_kind kind, const struct buffer *bytes);
void folder_end_file(struct folder *folder, enum file_kind kind);

#endif
