/* SPDX-License-Identifier: MIT */
/* Attaching programs, and what the kernel says about them afterwards. */
#ifndef IOLENS_HOOKS_H
#define IOLENS_HOOKS_H

#include <bpf/libbpf.h>
#include <stdint.h>

/* Starts zeroed. */
struct hook {
	struct bpf_link *link;
	unsigned int tracefs_event; /* not 0: the number of a probe that we defined there */
};

/* Each returns 0 or a negative errno. This one is for programs that name their own target. */
int hook_attach(struct hook *hook, const struct bpf_program *program);
int hook_attach_tracepoint(struct hook *hook, const struct bpf_program *program, const char *name);
int hook_attach_kprobe(struct hook *hook, const struct bpf_program *program, const char *function);
/* With as many pending returns as the kernel allows; `tracefs_event` stays 0 for its default few.
 */
int hook_attach_kretprobe(struct hook *hook, const struct bpf_program *program,
			  const char *function);
/* Copes with one that is not attached. */
void hook_detach(struct hook *hook);

/*
 * For the daemon's exit. The kernel takes up to a tenth of a second to remove each function hook,
 * so a child is left holding them all, and hook_detach() no longer waits.
 */
void hooks_hand_over(void);

/* How many more runs of this program the kernel has skipped than *seen says; updates *seen. */
uint64_t program_new_skips(const struct bpf_program *program, uint64_t *seen);

/* Words for a failure to load or attach, with lockdown or a missing capability named. Static. */
const char *bpf_failure_text(int error);

#endif
