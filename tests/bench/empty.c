// SPDX-License-Identifier: MIT
/* bench_empty syscall|lookup: keeps empty hooks attached until its input ends. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "empty_hooks.skel.h"
#include "tests/tools/tool.h"

int main(int argc, char **argv)
{
	struct empty_hooks_bpf *hooks = empty_hooks_bpf__open();
	struct bpf_program *program;

	if (argc != 2 || !hooks)
		errx(EXIT_FAILURE, "usage: bench_empty syscall|lookup");
	bpf_object__for_each_program (program, hooks->obj)
		bpf_program__set_autoload(program, strstr(bpf_program__name(program), argv[1]));
	if (empty_hooks_bpf__load(hooks) || empty_hooks_bpf__attach(hooks))
		errx(EXIT_FAILURE, "cannot attach the hooks");
	puts("ready");
	fflush(stdout);
	wait_for_end_of_input();
	empty_hooks_bpf__destroy(hooks);
	return EXIT_SUCCESS;
}
