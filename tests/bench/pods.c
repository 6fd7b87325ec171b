// SPDX-License-Identifier: MIT
/*
 * bench_pods FILE CGROUP_FOLDER PODS JOBS_A_SECOND: a container host's load, until its input ends.
 * A pod lasts, and a job has a new cgroup and a new name. Each write is one byte; their number is
 * printed at the end.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define CALLS_IN_A_BURST 5
#define PAUSE_MS 1000
#define POD_NAMES 20

static _Atomic uint64_t *writes;
static int file;

static void burst(void)
{
	char byte = 'x';

	for (int i = 0; i < CALLS_IN_A_BURST; i++, ++*writes)
		if (pwrite(file, &byte, 1, 0) != 1 || pread(file, &byte, 1, 0) != 1)
			err(EXIT_FAILURE, "I/O");
}

static bool input_goes_on(int wait_ms)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, wait_ms) == 0;
}

static void make_cgroup(const char *folder)
{
	if (mkdir(folder, 0755))
		err(EXIT_FAILURE, "%s", folder);
}

static void start_pod(const char *top, unsigned long number)
{
	char text[PATH_MAX];
	int length =
		snprintf(text, sizeof(text),
			 "%s/kubepods-pod%08lx_47b3_4e0d_9a55_0c1f2e3d4b5a.slice", top, number);

	make_cgroup(text);
	snprintf(text + length, sizeof(text) - length, "/cri-containerd-%012lx%052d.scope", number,
		 0);
	make_cgroup(text);
	if (fork_into_cgroup(text))
		return;
	snprintf(text, sizeof(text), "server%lu", number % POD_NAMES);
	prctl(PR_SET_NAME, text);
	for (int wait_ms = (int)(number * 37 % PAUSE_MS); input_goes_on(wait_ms);
	     wait_ms = PAUSE_MS)
		burst();
	_exit(EXIT_SUCCESS);
}

/* Its parent is a process of its own, so that a slow job does not hold up the next. */
static void run_job(const char *top, unsigned long number)
{
	char text[PATH_MAX];
	int status;

	snprintf(text, sizeof(text), "%s/job-%lu.scope", top, number);
	make_cgroup(text);
	if (!fork_into_cgroup(text)) {
		snprintf(text, sizeof(text), "job%lu", number);
		prctl(PR_SET_NAME, text);
		burst();
		_exit(EXIT_SUCCESS);
	}
	_exit(wait(&status) < 0 || status || rmdir(text));
}

static void reap(int options)
{
	for (int status; waitpid(-1, &status, options) > 0;)
		if (status)
			errx(EXIT_FAILURE, "a pod or a job failed");
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: bench_pods FILE CGROUP_FOLDER PODS JOBS_A_SECOND");
	unsigned long pods = parse_number(argv[3]), rate = parse_number(argv[4]), jobs = 0;

	writes = mmap(NULL, sizeof(*writes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	file = open(argv[1], O_RDWR | O_CREAT | O_NOATIME, 0600);
	if (file < 0 || writes == MAP_FAILED)
		err(EXIT_FAILURE, "%s", argv[1]);
	for (unsigned long pod = 0; pod < pods; pod++)
		start_pod(argv[2], pod);
	for (uint64_t start_ns = now_ns(); input_goes_on(rate ? 10 : -1); reap(WNOHANG))
		for (; jobs < (now_ns() - start_ns) / 1000000 * rate / 1000; jobs++)
			if (!fork())
				run_job(argv[2], jobs);
	reap(0);
	printf("{\"writes\":%" PRIu64 ",\"jobs\":%lu}\n", *writes, jobs);
	return EXIT_SUCCESS;
}
