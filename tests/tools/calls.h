/* SPDX-License-Identifier: MIT */
/* The system calls that a workload can make, each exactly once when asked. */
#ifndef IOLENS_TESTS_CALLS_H
#define IOLENS_TESTS_CALLS_H

#include <libaio.h>
#include <liburing.h>
#include <stdbool.h>
#include <sys/types.h>

#define NAME_SIZE 64

/* One thread's file, in the current folder, and the call that it is about to make. */
struct target {
	int fd;
	int open_flags;
	char name[NAME_SIZE];
	char spare[NAME_SIZE];     /* an existing file to remove or rename */
	char spare_new[NAME_SIZE]; /* its new name */
	char *buffer;
	size_t size;
	off_t offset;
	io_context_t aio;
	struct io_uring ring;
};

enum call_need {
	MOVES_BYTES = 1 << 0,
	USES_POSITION = 1 << 1,
	RETURNS_FD = 1 << 2,
	TAKES_SPARE = 1 << 3,
	USES_AIO = 1 << 4,
	USES_RING = 1 << 5,
};

struct call {
	const char *name;
	long (*make)(struct target *target); /* -1 and errno on failure */
	unsigned int needs;
};

/* Exits, naming the calls there are, when there is no such call. */
const struct call *call_find(const char *name);

#endif
