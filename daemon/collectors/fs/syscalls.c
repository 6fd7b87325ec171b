// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/syscalls.h"

#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hook_set.h"
#include "daemon/kernel/preemption.h"
#include "daemon/kernel/tracefs.h"
#include "fs_syscall.skel.h"

static struct hook_set hooks;
static struct hook_set markers[FS_TYPE_COUNT][OP_COUNT];
static bool marker_works[FS_TYPE_COUNT][OP_COUNT];
static bool sees_last_close; /* as close_frees_inode() in bpf/fs_syscall.bpf.c decides it */

static struct bpf_program *program_of(const struct marker *marker)
{
	const struct fs_syscall_bpf *object = hooks.skeleton;

	return bpf_object__find_program_by_name(object->obj, marker->program);
}

/* The exit comes first and goes last, so that no entry is left without one. */
static void add_pair(struct fs_syscall_bpf *object)
{
	static const char *const entry = "raw_syscalls/sys_enter";
	bool can_cast = kernel_function_arity(NULL, "bpf_rdonly_cast") >= 0;

	if (kernel_preempts_tracepoints() && tracefs_has_event(entry)) {
		hook_set_add(&hooks, object->progs.perf_exit, .target = "raw_syscalls/sys_exit",
			     .skips_uncounted = true);
		hook_set_add(&hooks, object->progs.perf_enter, .target = entry);
		return;
	}
	hook_set_add(&hooks, object->progs.iolens_exit, .skips_uncounted = true);
	hook_set_add(&hooks,
		     can_cast ? object->progs.iolens_enter : object->progs.iolens_enter_old);
}

int syscall_hooks_start(bool attribution)
{
	if (hook_set_is_attached(&hooks))
		return 0;
	struct fs_syscall_bpf *object = hook_set_open(&hooks, fs_syscall);

	if (!object)
		return hooks.error;
	sees_last_close = kernel_field_offset(NULL, "file", "f_ref") >= 0;
	object->rodata->attribution = attribution;
	add_pair(object);
	hooks.included_are_optional = true;
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		for (enum fs_op op = 0; op < OP_COUNT; op++)
			if (fs_drivers[type].markers[op].tracepoint)
				hook_set_include(&hooks, program_of(&fs_drivers[type].markers[op]));
	return hook_set_attach(&hooks);
}

void syscall_hooks_stop(void)
{
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		markers_detach(type);
	hook_set_close(&hooks);
}

bool syscall_hooks_attached(void)
{
	return hook_set_is_attached(&hooks);
}

uint64_t syscall_hooks_new_skips(void)
{
	return hook_set_new_skips(&hooks);
}

static void publish_marked_ops(void)
{
	uint32_t ops = 0;

	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		for (enum fs_op op = 0; op < OP_COUNT; op++)
			if (hook_set_is_attached(&markers[type][op]))
				ops |= 1U << op;
	core.shared->marked_ops = ops;
}

void markers_attach(enum fs_type type)
{
	const struct fs_driver *driver = &fs_drivers[type];

	/* XFS's tracepoints pass its own inode, which holds the common one. */
	if (type == FS_XFS) {
		int offset = kernel_field_offset(driver->module, "xfs_inode", "i_vnode");

		if (offset < 0)
			return;
		core.shared->xfs_inode_offset = (uint32_t)offset;
	}
	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		const struct marker *marker = &driver->markers[op];
		struct hook_set *set = &markers[type][op];

		if (!marker->tracepoint || hook_set_is_attached(set))
			continue;
		hook_set_add(set, program_of(marker), .target = marker->tracepoint);
		marker_works[type][op] = hook_set_attach(set) == 0;
	}
	publish_marked_ops();
}

void markers_detach(enum fs_type type)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		hook_set_close(&markers[type][op]);
	publish_marked_ops();
}

static struct coverage partly(const char *reason)
{
	return (struct coverage){ PARTLY_MEASURED, .reason = reason };
}

static struct coverage close_coverage(enum fs_type type)
{
	if (FS_TYPES_THAT_FLUSH >> type & 1 || sees_last_close)
		return partly("without function hooks, close is seen but not what an exit, dup2 or "
			      "munmap closes");
	return (struct coverage){ NOT_MEASURED,
				  .reason = "without function hooks, this kernel does not show the "
					    "freeing of a deleted file" };
}

struct coverage syscall_coverage(enum fs_type type, enum fs_op op)
{
	if (op <= OP_FSYNC || op == OP_READDIR || op == OP_FALLOCATE || op == OP_COUNT ||
	    marker_works[type][op])
		return (struct coverage){ .level = MEASURED };
	if (refusal_text(markers[type][op].error))
		return (struct coverage){ op == OP_GETATTR ? PARTLY_MEASURED : NOT_MEASURED,
					  .reason = refusal_text(markers[type][op].error) };
	switch (op) {
	case OP_GETATTR:
		return partly(
			"without function hooks, fstat is seen on this filesystem but stat by "
			"path is not");
	case OP_SETATTR:
	case OP_TRUNCATE:
		return partly("without function hooks, it is seen by descriptor but not by path");
	case OP_SYNC:
		return partly(
			"without function hooks, syncfs and sync_file_range are seen but sync "
			"is not");
	case OP_CLOSE:
		return close_coverage(type);
	case OP_LOOKUP:
	case OP_FAULT:
		return (struct coverage){ NOT_MEASURED,
					  .reason = "it is no system call of its own, so only "
						    "function hooks can time it" };
	default:
		return (struct coverage){ NOT_MEASURED,
					  .reason = "it takes a path, and without function hooks "
						    "nothing in this kernel says which filesystem "
						    "that led to" };
	}
}
