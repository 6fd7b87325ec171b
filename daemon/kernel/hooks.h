/* SPDX-License-Identifier: MIT */
/* A hook is one program attached at one place. Hooks are made through a set: see hook_set.h. */
#ifndef IOLENS_HOOKS_H
#define IOLENS_HOOKS_H

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <stdint.h>

#define FAILURE_TEXT_BYTES 512

struct hook {
	struct bpf_program *program; /* its section says what kind of hook this is */
	const char *target; /* the function or tracepoint, unless the section names it. Must last */
	const char *module; /* the target's, for the sections of targets.h */
	bool optional;      /* it, and those that go with it, may fail without their set */
	bool with_previous; /* both are attached, or neither: the two ends of a call */
	bool any_copy; /* a kprobe that reads no argument, so NAME.isra.0 and the like will do */
	bool skips_uncounted; /* another program notices its skipped runs, or they lose nothing */

	/* What came of attaching it. */
	struct bpf_link *link;
	int error;
	unsigned int tracefs_event; /* a kretprobe's number there; 0 with the kernel's small pool */
	uint64_t skips_seen;
};

/* Returns 0 or a negative errno. */
int hook_attach(struct hook *hook);
/* Copes with one that is not attached. */
void hook_detach(struct hook *hook);

/*
 * For the daemon's exit. The kernel takes up to a tenth of a second to remove each function hook,
 * so a child is left holding them all, and hook_detach() no longer waits.
 */
void hooks_hand_over(void);

/* The runs of its program that the kernel has skipped since this was last asked. */
uint64_t hook_new_skips(struct hook *hook);

/* Words for a failure to load or attach: lockdown, a missing capability, the verifier's. Static. */
const char *bpf_failure_text(int error);

#endif
