/* SPDX-License-Identifier: MIT */
/*
 * The one way to attach: a table of hooks, attached in its order and detached in reverse.
 *
 *	struct xfs_bpf *object = hook_set_open(&set, xfs);
 *	hook_set_add(&set, object->progs.iolens_cil_full, .optional = true);
 *	int error = hook_set_attach(&set);
 *	hook_set_close(&set);
 *
 * A set that was not opened takes programs that are loaded already, such as the core's.
 * Any failure but that of an optional hook closes the set, and leaves `error` and `failure`.
 * If the verifier refuses a program that the set can do without, the rest is loaded anew: pointers
 * to programs and maps then hold only in the skeleton and in `hooks`.
 */
#ifndef IOLENS_HOOK_SET_H
#define IOLENS_HOOK_SET_H

#include <stddef.h>

#include "daemon/kernel/hooks.h"

/* Starts zeroed. */
struct hook_set {
	void *skeleton; /* the NAME_bpf that it opened, or NULL */
	struct bpf_object_skeleton *parts;
	bool needs_loading;
	bool included_are_optional; /* see hook_set_include() */
	struct hook *hooks;
	size_t count;
	size_t tried; /* how many have had their turn to be attached */
	int error;
	char failure[FAILURE_TEXT_BYTES]; /* completes "not measured, because ..."; or empty */
};

/* Opens a copy of NAME.skel.h with no program chosen. Gives it, or NULL after a failure. */
#define hook_set_open(set, name)                                                                   \
	({                                                                                         \
		struct name##_bpf *opened_ = name##_bpf__open();                                   \
		hook_set_adopt(set, opened_, opened_ ? opened_->skeleton : NULL);                  \
		opened_;                                                                           \
	})
void hook_set_adopt(struct hook_set *set, void *skeleton, struct bpf_object_skeleton *parts);

/* The arguments after the program are more fields of its struct hook. */
#define hook_set_add(set, ...) hook_set_append(set, (struct hook){ .program = __VA_ARGS__ })
void hook_set_append(struct hook_set *set, struct hook hook);
/* Has a program loaded that this set does not attach: the daemon invokes it, or another set does.
 */
void hook_set_include(struct hook_set *set, struct bpf_program *program);

/*
 * Loads the programs, or attaches the next hook and those that go with it: either can take a tenth
 * of a second. Returns whether more is waiting.
 */
bool hook_set_step(struct hook_set *set);
/* All the steps at once. Returns 0 or a negative errno. */
int hook_set_attach(struct hook_set *set);
bool hook_set_is_attached(const struct hook_set *set);
/* The runs that the kernel has skipped since this was last asked, `skips_uncounted` aside. */
uint64_t hook_set_new_skips(struct hook_set *set);

/* Undoes one step of attaching. Returns whether there was one. */
bool hook_set_step_back(struct hook_set *set);
/* Leaves it zeroed. */
void hook_set_close(struct hook_set *set);
/* Closes it, and keeps the reason as its failure. */
void hook_set_give_up(struct hook_set *set, const char *reason);

#endif
