// SPDX-License-Identifier: MIT
/*
 * bench_crowd SERIES FOLDER...: keeps that many series of fs.latency active until its input ends.
 * A series is a process name, a folder and one of two operations, and gets 40 calls a second.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define BLOCK 4096
#define CALLS_PER_BURST 10
#define PAUSE_MS 250

static void burst(int fd, char *buffer)
{
	for (int i = 0; i < CALLS_PER_BURST; i++)
		if (pwrite(fd, buffer, BLOCK, 0) != BLOCK || pread(fd, buffer, BLOCK, 0) != BLOCK)
			err(EXIT_FAILURE, "I/O");
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(EXIT_FAILURE, "usage: bench_crowd SERIES FOLDER...");
	size_t pairs = parse_number(argv[1]) / 2;
	size_t folders = (size_t)argc - 2;
	int *fds = allocate_pages(folders * sizeof(*fds));
	char *buffer = allocate_pages(BLOCK);
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char name[4096];

	for (size_t i = 0; i < folders; i++) {
		snprintf(name, sizeof(name), "%s/crowd", argv[i + 2]);
		fds[i] = open(name, O_RDWR | O_CREAT | O_NOATIME, 0600);
		if (fds[i] < 0)
			err(EXIT_FAILURE, "%s", name);
	}
	do {
		for (size_t pair = 0; pair < pairs; pair++) {
			snprintf(name, sizeof(name), "crowd%zu", pair / folders);
			prctl(PR_SET_NAME, name);
			burst(fds[pair % folders], buffer);
		}
	} while (poll(&input, 1, PAUSE_MS) == 0);
	return EXIT_SUCCESS;
}
