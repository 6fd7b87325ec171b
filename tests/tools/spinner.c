// SPDX-License-Identifier: MIT
/* Keeps a CPU busy from a line on standard input until that ends. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define HOP_NS 3000000

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: spinner NAME CGROUP_FOLDER CPU|hop");
	int hops = !strcmp(argv[3], "hop");
	unsigned int cpu = hops ? 0 : parse_number(argv[3]);

	prctl(PR_SET_NAME, argv[1]);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pin_to_cpu(cpu);
	join_cgroup(argv[2]);
	wait_for_go();
	fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
	for (char byte; read(STDIN_FILENO, &byte, 1);) {
		for (uint64_t until = now_ns() + HOP_NS; now_ns() < until;)
			;
		if (hops)
			pin_to_cpu(++cpu);
	}
	return 0;
}
