// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/syscalls.h"

#include <errno.h>

#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "fs_syscall.skel.h"

static struct fs_syscall_bpf *object;
static struct bpf_program *entry;
static struct hook at_entry, at_exit;
static struct hook markers[FS_TYPE_COUNT][OP_COUNT];
static bool marker_works[FS_TYPE_COUNT][OP_COUNT];
static uint64_t skips_seen;

int syscall_hooks_start(bool attribution)
{
	if (object)
		return 0;
	object = fs_syscall_bpf__open();
	if (!object)
		return -errno;
	object->rodata->attribution = attribution;
	entry = kernel_function_arity(NULL, "bpf_rdonly_cast") < 0 ? object->progs.iolens_enter_old
								   : object->progs.iolens_enter;
	bpf_program__set_autoload(entry, true);
	int error = core_load(object->obj);

	if (!error)
		error = hook_attach(&at_exit, object->progs.iolens_exit);
	if (!error)
		error = hook_attach(&at_entry, entry);
	if (error)
		syscall_hooks_stop();
	return error;
}

void syscall_hooks_stop(void)
{
	if (!object)
		return;
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		markers_detach(type);
	hook_detach(&at_entry);
	hook_detach(&at_exit);
	core_forget(object->obj);
	fs_syscall_bpf__destroy(object);
	object = NULL;
	skips_seen = 0;
}

bool syscall_hooks_attached(void)
{
	return object;
}

uint64_t syscall_hooks_new_skips(void)
{
	return object ? program_new_skips(entry, &skips_seen) : 0;
}

static void publish_marked_ops(void)
{
	uint32_t ops = 0;

	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		for (enum fs_op op = 0; op < OP_COUNT; op++)
			if (markers[type][op].link)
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

		if (marker->tracepoint && !markers[type][op].link)
			marker_works[type][op] = !hook_attach_tracepoint(
				&markers[type][op],
				bpf_object__find_program_by_name(object->obj, marker->program),
				marker->tracepoint);
	}
	publish_marked_ops();
}

void markers_detach(enum fs_type type)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		hook_detach(&markers[type][op]);
	publish_marked_ops();
}

bool markers_place(enum fs_type type, enum fs_op op)
{
	return marker_works[type][op];
}
