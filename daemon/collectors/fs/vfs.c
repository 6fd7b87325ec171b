// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/vfs.h"

#include <stdio.h>

#include "daemon/host/mount_hooks.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/preemption.h"
#include "proto/log.h"

static struct function_hooks *hooks;
static bool settled;
static char failure[FAILURE_TEXT_BYTES];

static void load(bool attribution)
{
	const char *why = "no function can be hooked";

	for (enum hook_method method = hook_method_after(HOOKS_AUTO);
	     !hooks && method != HOOKS_SYSCALL; method = hook_method_after(method))
		if (!function_hooks_refusal(method))
			hooks = function_hooks_load(&vfs_driver, method, attribution, NULL, &why);
	if (hooks)
		return;
	snprintf(failure, sizeof(failure), "the VFS's functions cannot be hooked: %s", why);
	log_warn("%s", failure);
	settled = true;
}

bool vfs_hooks_work(bool attribution)
{
	if (settled)
		return false;
	if (hooks)
		settled = !function_hooks_attach_next(hooks);
	else
		load(attribution);
	return true;
}

void vfs_hooks_stop(void)
{
	function_hooks_free(hooks);
	hooks = NULL;
	settled = false;
}

const struct function_hooks *vfs_hooks(void)
{
	return hooks;
}

uint64_t vfs_hooks_new_skips(void)
{
	return hooks ? function_hooks_new_skips(hooks) : 0;
}

struct coverage vfs_coverage(enum fs_op op)
{
	if (op == OP_WRITE || op == OP_FSYNC || op == OP_GETATTR || op == OP_LOOKUP ||
	    op == OP_COUNT)
		return (struct coverage){ .level = MEASURED };

	const char *why = hooks ? function_hooks_gap(hooks, op) : failure;

	/* The common operations have the type's own hooks, and lack only what lies around those. */
	if (why)
		return (struct coverage){ op < FIRST_OTHER_OP ? PARTLY_MEASURED : NOT_MEASURED,
					  .reason = why };
	return (struct coverage){ .level = MEASURED };
}
