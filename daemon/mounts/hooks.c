// SPDX-License-Identifier: MIT
#include "daemon/mounts/hooks.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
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

/* generic_shutdown_super is exported, so only it is sure to exist: it decides. */
static int try_fentry(void)
{
	bool all = kernel_function_arity(NULL, "attach_recursive_mnt") >= 0 &&
		   kernel_function_arity(NULL, "umount_tree") >= 0;

	bpf_program__set_autoload(object->progs.enter_shutdown, true);
	bpf_program__set_autoload(object->progs.enter_mount, all);
	bpf_program__set_autoload(object->progs.enter_unmount, all);
	int error = core_load(object->obj);

	if (!error)
		error = hook_attach(&on_shutdown, object->progs.enter_shutdown);
	if (!error && all && !hook_attach(&on_mount, object->progs.enter_mount))
		hook_attach(&on_unmount, object->progs.enter_unmount);
	return error;
}

static int try_kprobe(void)
{
	bpf_program__set_autoload(object->progs.probe_shutdown, true);
	bpf_program__set_autoload(object->progs.probe_change, true);
	int error = core_load(object->obj);

	if (!error)
		error = hook_attach_kprobe(&on_shutdown, object->progs.probe_shutdown,
					   "generic_shutdown_super");
	if (!error &&
	    !hook_attach_kprobe(&on_mount, object->progs.probe_change, "attach_recursive_mnt"))
		hook_attach_kprobe(&on_unmount, object->progs.probe_change, "umount_tree");
	return error;
}

static void attempt(enum hook_method method)
{
	object = mount_hooks_bpf__open();
	int error = !object ? -errno : method == HOOKS_FENTRY ? try_fentry() : try_kprobe();

	if (error) {
		snprintf(refusals[method], sizeof(refusals[method]),
			 "%s hooks do not work here: %s", hook_method_names[method],
			 bpf_failure_text(error));
		mount_hooks_stop();
	} else if (on_unmount.link) {
		in_use = method;
	}
}

void mount_hooks_start(enum hook_method wanted)
{
	if (access("/sys/bus/event_source/devices/kprobe", F_OK) != 0)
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
