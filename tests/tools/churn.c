// SPDX-License-Identifier: MIT
/* Makes short-lived processes or cgroups, with one write of one byte to a file in each. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tools/tool.h"

/* A child is born into its cgroup: moving it there would wait for a grace period each time. */
static void write_from_child(int fd, const char *cgroup, unsigned long number)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD, .flags = CLONE_INTO_CGROUP };
	int cgroup_fd = open(cgroup, O_RDONLY | O_DIRECTORY);
	char name[16];
	int status;

	if (cgroup_fd < 0)
		err(1, "%s", cgroup);
	arguments.cgroup = cgroup_fd;
	snprintf(name, sizeof(name), "churn-%u", (unsigned int)(number % 100000000));
	long child = syscall(SYS_clone3, &arguments, sizeof(arguments));
	if (child < 0)
		err(1, "clone3");
	if (!child)
		_exit(prctl(PR_SET_NAME, name) || pwrite(fd, "x", 1, 0) != 1);
	if (waitpid((pid_t)child, &status, 0) < 0 || status)
		errx(1, "a child could not write");
	close(cgroup_fd);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: churn processes|cgroups COUNT FILE CGROUP_FOLDER");
	bool own_cgroups = !strcmp(argv[1], "cgroups");
	unsigned long count = parse_number(argv[2]);
	int fd = open(argv[3], O_WRONLY | O_CREAT, 0644);

	if (fd < 0)
		err(1, "%s", argv[3]);
	for (unsigned long number = 0; number < count; number++) {
		char cgroup[PATH_MAX];

		if (!own_cgroups) {
			write_from_child(fd, argv[4], number);
			continue;
		}
		snprintf(cgroup, sizeof(cgroup), "%s/%d-%lu", argv[4], getpid(), number);
		if (mkdir(cgroup, 0755))
			err(1, "%s", cgroup);
		write_from_child(fd, cgroup, 0);
		if (rmdir(cgroup))
			err(1, "%s", cgroup);
	}
	return 0;
}
