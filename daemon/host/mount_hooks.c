// SPDX-License-Identifier: MIT
#include "daemon/host/mount_hooks.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "bpf/layout.h"
#include "daemon/kernel/hook_set.h"
#include "mount_hooks.skel.h"

static struct hook_set hooks;
static enum hook_method in_use;
static char refusals[HOOKS_COUNT][FAILURE_TEXT_BYTES];

void mount_hooks_stop(void)
{
	hook_set_close(&hooks);
	in_use = HOOKS_AUTO;
}

static bool kernel_has_kprobes(void)
{
	return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
}

static int hook_all_by_fentry(void)
{
	struct mount_hooks_bpf *object = hook_set_open(&hooks, mount_hooks);

	if (!object)
		return hooks.error;
	hook_set_add(&hooks, object->progs.enter_shutdown);
	hook_set_add(&hooks, object->progs.enter_mount);
	hook_set_add(&hooks, object->progs.enter_unmount);
	if (hook_set_attach(&hooks) == 0)
		in_use = HOOKS_FENTRY;
	return hooks.error;
}

/*
 * Of the three functions only generic_shutdown_super is exported, and so sure to exist: it alone
 * shows whether the method works. Without the other two, mount changes are found by polling.
 */
static int hook_with_kprobes_on_changes(enum hook_method method)
{
	struct mount_hooks_bpf *object = hook_set_open(&hooks, mount_hooks);

	if (!object)
		return hooks.error;
	if (method == HOOKS_FENTRY)
		hook_set_add(&hooks, object->progs.enter_shutdown);
	else
		hook_set_add(&hooks, object->progs.probe_shutdown,
			     .target = "generic_shutdown_super");
	if (!kernel_has_kprobes())
		return hook_set_attach(&hooks);
	hook_set_add(&hooks, object->progs.probe_change, .target = "attach_recursive_mnt",
		     .any_copy = true, .optional = true);
	hook_set_add(&hooks, object->progs.probe_change, .target = "umount_tree", .any_copy = true,
		     .with_previous = true);
	if (hook_set_attach(&hooks) == 0 && hooks.hooks[hooks.count - 1].link)
		in_use = HOOKS_KPROBE;
	return hooks.error;
}

static void attempt(enum hook_method method)
{
	int error = -ENOENT;

	if (method == HOOKS_FENTRY)
		error = hook_all_by_fentry();
	/* A kernel that refuses fentry does so whatever the function. */
	if (error && error != -EPERM)
		error = hook_with_kprobes_on_changes(method);
	if (!error)
		return;
	snprintf(refusals[method], sizeof(refusals[method]), "%s hooks do not work here: %s",
		 hook_method_names[method], bpf_failure_text(error));
	mount_hooks_stop();
}

void mount_hooks_start(enum hook_method wanted)
{
	if (!kernel_has_kprobes())
		snprintf(refusals[HOOKS_KPROBE], sizeof(refusals[HOOKS_KPROBE]),
			 "this kernel has no kprobes");
	for (enum hook_method method = HOOKS_FENTRY; method <= HOOKS_KPROBE; method++)
		if (wanted != HOOKS_AUTO && wanted != method)
			snprintf(refusals[method], sizeof(refusals[method]), "hooks is set to %s",
				 hook_method_names[wanted]);
		else if (!hook_set_is_attached(&hooks) && !refusals[method][0])
			attempt(method);
}

enum hook_method mount_hooks_method(void)
{
	return in_use;
}

const char *function_hooks_refusal(enum hook_method method)
{
	return refusals[method][0] ? refusals[method] : NULL;
}
