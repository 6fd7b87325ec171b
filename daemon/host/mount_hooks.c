// SPDX-License-Identifier: MIT
#include "daemon/host/mount_hooks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/symbols.h"
#include "mount_hooks.skel.h"

static struct mount_hooks_bpf *object;
static struct hook on_shutdown, on_mount, on_unmount;
static enum hook_method in_use;
static char refusals[HOOKS_COUNT][256];

void mount_hooks_stop(void)
{
	hook_detach(&on_mount);
	hook_detach(&on_unmount);
	hook_detach(&on_shutdown);
	if (object)
		core_forget(object->obj);
	mount_hooks_bpf__destroy(object);
	object = NULL;
	in_use = HOOKS_AUTO;
}

static bool kernel_has_kprobes(void)
{
	return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
}

static int hook_all_by_fentry(void)
{
	bpf_program__set_autoload(object->progs.enter_shutdown, true);
	bpf_program__set_autoload(object->progs.enter_mount, true);
	bpf_program__set_autoload(object->progs.enter_unmount, true);
	int error = core_load(object->obj);

	if (!error)
		error = hook_attach(&on_shutdown, object->progs.enter_shutdown);
	if (!error)
		error = hook_attach(&on_mount, object->progs.enter_mount);
	if (!error)
		error = hook_attach(&on_unmount, object->progs.enter_unmount);
	in_use = HOOKS_FENTRY;
	return error;
}

/* The program reads no argument, so a copy that the compiler made of the function will do. */
static bool probe_change(struct hook *hook, const char *function)
{
	if (!hook_attach_kprobe(hook, object->progs.probe_change, function))
		return true;
	char *copy = kernel_function_copy(function);
	bool attached = copy && !hook_attach_kprobe(hook, object->progs.probe_change, copy);

	free(copy);
	return attached;
}

/* Of the three functions only generic_shutdown_super is exported, and sure to exist: it decides. */
static int hook_with_kprobes_on_changes(enum hook_method method)
{
	bool fentry = method == HOOKS_FENTRY;
	struct bpf_program *shutdown =
		fentry ? object->progs.enter_shutdown : object->progs.probe_shutdown;

	bpf_program__set_autoload(shutdown, true);
	bpf_program__set_autoload(object->progs.probe_change, kernel_has_kprobes());
	int error = core_load(object->obj);

	if (!error)
		error = fentry ? hook_attach(&on_shutdown, shutdown)
			       : hook_attach_kprobe(&on_shutdown, shutdown,
						    "generic_shutdown_super");
	if (!error && kernel_has_kprobes() && probe_change(&on_mount, "attach_recursive_mnt") &&
	    probe_change(&on_unmount, "umount_tree"))
		in_use = HOOKS_KPROBE;
	return error;
}

static int open_afresh(void)
{
	mount_hooks_stop();
	object = mount_hooks_bpf__open();
	return object ? 0 : -errno;
}

static void attempt(enum hook_method method)
{
	int error = -ENOENT;

	if (method == HOOKS_FENTRY && !(error = open_afresh()))
		error = hook_all_by_fentry();
	/* A kernel that refuses fentry does so whatever the function. */
	if (error && error != -EPERM && !(error = open_afresh()))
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
		else if (!object && !refusals[method][0])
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
