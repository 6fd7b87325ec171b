// SPDX-License-Identifier: MIT
/* Preloaded, it spoils the BPF program named in REFUSED_PROGRAM, so that the verifier refuses it.
 */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define MOST_ARGUMENTS 6
#define NO_SUCH_HELPER 9999

long syscall(long number, ...);

static void spoil(const union bpf_attr *load)
{
	const char *name = getenv("REFUSED_PROGRAM");
	struct bpf_insn *first =
		(struct bpf_insn *)load->insns; // NOLINT(performance-no-int-to-ptr)

	if (!name || strncmp(load->prog_name, name, sizeof(load->prog_name) - 1) != 0)
		return;
	/* A load of 64 bits takes two places, and the second is no instruction by itself. */
	if (first->code == (BPF_LD | BPF_IMM | BPF_DW))
		first[1] = (struct bpf_insn){ .code = BPF_JMP | BPF_JA };
	*first = (struct bpf_insn){ .code = BPF_JMP | BPF_CALL, .imm = NO_SUCH_HELPER };
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	void *words[MOST_ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < MOST_ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_bpf && (int)(long)words[0] == BPF_PROG_LOAD)
		spoil(words[1]);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
