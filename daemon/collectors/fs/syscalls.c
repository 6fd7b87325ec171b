// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/syscalls.h"

#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hook_set.h"
#include "fs_syscall.skel.h"

static struct hook_set hooks;
static struct hook_set markers[FS_TYPE_COUNT][OP_COUNT];
static bool marker_works[FS_TYPE_COUNT][OP_COUNT];

static struct bpf_program *program_of(const struct marker *marker)
{
	const struct fs_syscall_bpf *object = hooks.skeleton;

	return bpf_object__find_program_by_name(object->obj, marker->program);
}

int syscall_hooks_start(bool attribution)
{
	if (hook_set_is_attached(&hooks))
		return 0;
	struct fs_syscall_bpf *object = hook_set_open(&hooks, fs_syscall);

	if (!object)
		return hooks.error;
	bool can_cast = kernel_function_arity(NULL, "bpf_rdonly_cast") >= 0;

	object->rodata->attribution = attribution;
	/* The exit comes first and goes last, so that no entry is left without one. */
	hook_set_add(&hooks, object->progs.iolens_exit, .skips_uncounted = true);
	hook_set_add(&hooks,
		     can_cast ? object->progs.iolens_enter : object->progs.iolens_enter_old);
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

bool markers_place(enum fs_type type, enum fs_op op)
{
	return marker_works[type][op];
}
