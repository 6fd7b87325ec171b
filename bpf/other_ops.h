/* SPDX-License-Identifier: MIT */
/* The entries of the functions that the other operations go through. */
#ifndef IOLENS_BPF_OTHER_OPS_H
#define IOLENS_BPF_OTHER_OPS_H

#include "bpf/function_calls.h"

#define ATTR_SIZE (1 << 3)

/* Mounting works on superblocks that are not ready, and on some that nobody will ever see. */
__noinline int handle_unless_mounting(__u64 sb, __u64 file)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (running_syscall(task) == SYSCALL_NEW_SUPERBLOCK)
		return 0;
	/* A lookup is often the first call on a mount, and has only its walk to name that by. */
	if (!file)
		fs_register(sb, (__u64)PROBE((struct task_struct___walking *)task, nameidata,
					     path.mnt));
	int fs = fs_handle_uncached(sb, file);

	if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_FS, LOSS_FILESYSTEMS_FULL);
	return fs;
}

/* 0 unless function hooks time the filesystem. Most that come here are /proc, tmpfs or sockets. */
static __always_inline int hooked_handle_of(bool typed, struct super_block *sb, __u64 file)
{
	int fs = fs_handle_cached(address_of(sb));

	if (!fs && fs_type_of(FIELD(typed, sb, s_magic)) != FS_TYPE_NONE)
		fs = handle_unless_mounting(address_of(sb), file);
	return fs > 0 && has_function_hooks(fs) ? fs : 0;
}

/* As begin(), but the VFS's hooks take no record for a call that is not to be counted. */
static __always_inline struct call *begin_on(bool typed, __u64 frame, __u32 hook, enum fs_op op,
					     struct super_block *sb, __u64 file)
{
	int fs = hooked_handle_of(typed, sb, file);

	if (!fs && fs_type == FS_TYPE_NONE)
		return NULL;
	struct call *call = begin(typed, bpf_get_current_task_btf(), frame, hook, op);

	if (call) {
		call->fs = fs;
		call->file = file;
		call->inode = 0;
	}
	return call;
}

static __always_inline struct call *begin_on_file(bool typed, __u64 frame, __u32 hook,
						  enum fs_op op, struct file *file)
{
	struct inode *inode = FIELD(typed, file, f_inode);
	struct call *call =
		begin_on(typed, frame, hook, op, FIELD(typed, inode, i_sb), address_of(file));

	if (call)
		call->inode = address_of(inode);
	return call;
}

static __always_inline int start(struct call *call)
{
	if (call)
		call_start(call);
	return 0;
}

/* For a call that is `cached` unless it goes on to read from the backing store. */
static __always_inline int start_reading(struct call *call)
{
	if (call) {
		call->io = IO_CACHED;
		call->read_bytes = bytes_read_by(bpf_get_current_task_btf());
	}
	return start(call);
}

static __always_inline int enter_on_name(bool typed, __u64 frame, __u32 hook, enum fs_op op,
					 struct dentry *dentry)
{
	struct call *call = begin_on(typed, frame, hook, op, FIELD(typed, dentry, d_sb), 0);

	if (call) {
		call->file = address_of(dentry);
		call->inode = address_of(FIELD(typed, dentry, d_inode)) ?: NO_INODE_YET;
		call->flags = CALL_BY_DENTRY;
	}
	return start(call);
}

static __always_inline int enter_setattr(bool typed, __u64 frame, __u32 hook, struct dentry *dentry,
					 struct iattr___changes *changes)
{
	enum fs_op op = FIELD(typed, changes, ia_valid) & ATTR_SIZE ? OP_TRUNCATE : OP_SETATTR;

	return enter_on_name(typed, frame, hook, op, dentry);
}

/* Unmounting, freezing and a lack of space come through the same functions. */
static __always_inline int enter_sync(bool typed, __u64 frame, __u32 hook, enum syscall_kind kind,
				      struct super_block *sb)
{
	if (running_syscall(bpf_get_current_task_btf()) != kind)
		return 0;
	struct call *call = begin_on(typed, frame, hook, OP_SYNC, sb, 0);

	if (call && kind == SYSCALL_SYNC)
		call->flags = CALL_NO_RESULT;
	return start(call);
}

/* An inode that still has a name is only leaving the cache. */
static __always_inline int enter_evict(bool typed, __u64 frame, __u32 hook, struct inode *inode)
{
	if (!is_deleted(typed, inode) || !is_regular(typed, inode))
		return 0;
	struct call *call = begin_on(typed, frame, hook, OP_CLOSE, FIELD(typed, inode, i_sb), 0);

	if (call) {
		call->inode = address_of(inode);
		call->flags = CALL_NO_RESULT;
	}
	return start(call);
}

static __always_inline int enter_fault(bool typed, __u64 frame, __u32 hook,
				       struct vm_fault___mapped *fault)
{
	struct vm_area_struct___mapped *area = FIELD(typed, fault, vma);

	return start_reading(
		begin_on_file(typed, frame, hook, OP_FAULT, FIELD(typed, area, vm_file)));
}

/* A fault that had to wait starts again once its page is there. That is still the same fault. */
static __always_inline int enter_first_fault(bool typed, __u64 frame, __u32 hook,
					     struct vm_fault___mapped *fault)
{
	if (FIELD(typed, fault, flags) & FAULT_IS_RETRIED)
		return 0;
	return enter_fault(typed, frame, hook, fault);
}

#endif
