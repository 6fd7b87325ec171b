// SPDX-License-Identifier: MIT
/* Makes short-lived processes or cgroups, with one write of one byte to a file in each. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tools/tool.h"

static void write_from_child(int fd, const char *cgroup, unsigned long number)
{
	char name[16];
	int status;

	snprintf(name, sizeof(name), "churn-%u", (unsigned int)(number % 100000000));
	pid_t child = fork_into_cgroup(cgroup);
	if (!child)
		_exit(prctl(PR_SET_NAME, name) || pwrite(fd, "x", 1, 0) != 1);
	if (waitpid(child, &status, 0) < 0 || status)
		errx(1, "a child could not write");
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
