// SPDX-License-Identifier: MIT
#include "tests/tools/tool.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static cpu_set_t allowed_cpus;

__attribute__((constructor)) static void remember_allowed_cpus(void)
{
	if (sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus))
		err(1, "sched_getaffinity");
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

unsigned long parse_number(const char *text)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (end == text || *end)
		errx(2, "'%s' is not a whole number", text);
	return number;
}

void *allocate_pages(size_t size)
{
	void *pages = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "allocating %zu bytes", size);
	return pages;
}

void pin_to_cpu(unsigned int index)
{
	unsigned int to_skip = index % CPU_COUNT(&allowed_cpus);
	cpu_set_t one;
	int cpu = 0;

	while (!CPU_ISSET(cpu, &allowed_cpus) || to_skip--)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "moving to CPU %d", cpu);
}

void join_cgroup(const char *folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cgroup.procs", folder);
	int fd = open(path, O_WRONLY);
	if (fd < 0 || write(fd, "0", 1) != 1)
		err(1, "%s", path);
	close(fd);
}

pid_t fork_into_cgroup(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY);
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.flags = CLONE_INTO_CGROUP,
					.cgroup = fd };
	long child = fd < 0 ? -1 : syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (child < 0)
		err(1, "starting a process in %s", folder);
	close(fd);
	return (pid_t)child;
}

void wait_for_go(void)
{
	char go;

	puts("ready");
	fflush(stdout);
	if (read(STDIN_FILENO, &go, 1) != 1)
		errx(1, "standard input ended before the start");
}

void wait_for_end_of_input(void)
{
	char ignored;

	while (read(STDIN_FILENO, &ignored, 1) > 0)
		;
}
