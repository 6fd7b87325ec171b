/* SPDX-License-Identifier: MIT */
/*
 * Calls that are longer than the filesystem's own function: an unlink or a rename goes on to free
 * an inode, and an open through an overlay may first copy the file up. Such a call keeps its
 * record, so that all it does meanwhile is nested in it, until the VFS has finished with it.
 */
#ifndef IOLENS_BPF_WHOLE_CALLS_H
#define IOLENS_BPF_WHOLE_CALLS_H

#include "bpf/function_calls.h"

#define FMODE_WRITE 0x2

/* Whether the ends of unlink and rename are hooked. */
const volatile bool removals_have_ends;

static __always_inline __u64 name_hash_of(__u64 dentry)
{
	return PROBE((struct dentry___cached *)dentry, d_name.hash_len);
}

/* Only these system calls are sure to pass an end. For nfsd and the like, freeing is a `close`. */
static __always_inline bool is_in_removal(struct task_struct *task)
{
	enum syscall_kind kind = running_syscall(task);

	return kind >= SYSCALL_UNLINK && kind <= SYSCALL_RENAME &&
	       !syscall_removes_directory(user_registers(task), kind, IN_32BIT_CALL(task));
}

static __always_inline void expect_freeing(bool typed, struct call *call, struct dentry *victim)
{
	if (!removals_have_ends || !call->fs || !is_regular(typed, FIELD(typed, victim, d_inode)) ||
	    !is_in_removal(bpf_get_current_task_btf()))
		return;
	call->flags |= CALL_MAY_FREE;
	/* Only reads need the field for themselves. */
	call->read_bytes = name_hash_of(address_of(victim));
}

/* Its filesystem is not known until the overlay opens a file beneath. */
static __always_inline int enter_copy_up(bool typed, __u64 frame, __u32 hook)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (running_syscall(task) != SYSCALL_OPEN)
		return 0;
	struct call *call = begin(typed, task, frame, hook, OP_OPEN);

	if (!call)
		return 0;
	call->frame = FRAME_OF_WHOLE_CALL;
	/* Each directory on the way is copied up too, and those are not later calls. */
	call->hook = 0;
	call->inode = 0;
	call_start(call);
	return 0;
}

static __always_inline struct call *whole_call(void)
{
	struct call *call = call_find(bpf_get_current_task_btf()->pid);

	return call && call->frame == FRAME_OF_WHOLE_CALL ? call : NULL;
}

/* For an open inside another call. Of the files that a copy-up opens, it writes to the upper. */
__noinline int place_copy_up(__u64 address)
{
	struct call *call = whole_call();
	struct file *file = (void *)address;
	struct inode *inode = PROBE(file, f_inode);

	if (!call || call->op != OP_OPEN || (call->fs && !(PROBE(file, f_mode) & FMODE_WRITE)))
		return 0;
	int fs = fs_handle_of((__u64)PROBE(inode, i_sb), 0);

	if (fs > 0 && has_function_hooks(fs)) {
		call->fs = fs;
		call->file = address;
		call->inode = (__u64)inode;
	}
	return 0;
}

static __always_inline int end_whole_call(__u32 ops, struct call *call, __u64 result)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (call->signature != syscall_signature(user_registers(task))) {
		call_count_missed_exit(call);
		release(ops, call);
		return 0;
	}
	/* Nothing has held the dentry since the filesystem's part: it may be another name by now.
	 */
	if (call->flags & CALL_MAY_FREE && name_hash_of(call->file) != call->read_bytes)
		call->file = 0;
	call->flags &= ~CALL_MAY_FREE;
	finish(true, ops, call, task, error_in(result));
	return 0;
}

#endif
