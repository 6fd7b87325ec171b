/* SPDX-License-Identifier: MIT */
/* One driver's functions, hooked by fentry or by kprobes, a step at a time. */
#ifndef IOLENS_FS_FUNCTIONS_H
#define IOLENS_FS_FUNCTIONS_H

#include <stdint.h>

#include "daemon/collectors/fs/types.h"

struct function_hooks;

/*
 * Loads the programs. Returns NULL, and why in `reason`, when this method does not work. `vfs` is
 * the hooks of vfs_driver, which must be attached already and outlast these; or NULL.
 */
struct function_hooks *function_hooks_load(const struct fs_driver *driver, enum hook_method method,
					   bool attribution, const struct function_hooks *vfs,
					   const char **reason);
/* Hooks one function. Returns whether more are waiting. */
bool function_hooks_attach_next(struct function_hooks *hooks);
/* Unhooks one function. Returns whether there was one. */
bool function_hooks_detach_next(struct function_hooks *hooks);
void function_hooks_free(struct function_hooks *hooks);

/* Once all are attached: why an operation is not measured, or NULL. Of OP_COUNT: why none is. */
const char *function_hooks_gap(const struct function_hooks *hooks, enum fs_op op);
/* Whether a kretprobe had to make do with the kernel's default pool. */
bool function_hooks_have_small_pool(const struct function_hooks *hooks);
/* Calls that the kernel did not show to their entry program, since this was last asked. */
uint64_t function_hooks_new_skips(struct function_hooks *hooks);

#endif
