/* SPDX-License-Identifier: MIT */
/* Pairs a hooked function's entry with its exit, and tells a nested call from a later one. */
#ifndef IOLENS_BPF_FUNCTION_CALLS_H
#define IOLENS_BPF_FUNCTION_CALLS_H

#include "bpf/descriptors.h"
#include "bpf/record.h"

#define EOPENSTALE 518
#define EIOCBQUEUED 529
#define MAX_ERRNO 4095

#define FMODE_OPENED 0x80000
#define VM_FAULT_OOM 0x1
#define VM_FAULT_SIGBUS 0x2
#define VM_FAULT_MAJOR 0x4

/* The `frame` of a call that only one of the hooks in whole_calls.h can end. */
#define FRAME_OF_WHOLE_CALL (FRAME_OF_SYSCALL - 1)

/* A kretprobe sees the stack after the return address has been taken off it. */
#define RETURN_ADDRESS_SLACK 16

const volatile __u32 fs_type; /* FS_TYPE_NONE in the copy that hooks the VFS */

static __always_inline bool is_recording(bool typed, __u32 type)
{
	return shared.methods[LOW_BITS(type, FS_TYPE_BITS)] ==
	       (typed ? HOOKS_FENTRY : HOOKS_KPROBE);
}

/* The VFS's hooks serve a type whichever of the two methods its own have. */
static __always_inline bool has_function_hooks(int fs)
{
	__u8 method = shared.methods[FS_HANDLE_TYPE(fs)];

	return method == HOOKS_FENTRY || method == HOOKS_KPROBE;
}

static __always_inline enum syscall_kind running_syscall(struct task_struct *task)
{
	__u64 number = SYSCALL_NUMBER(user_registers(task));

	barrier_var(number);
	return number < SYSCALL_NUMBERS ? syscall_kind_of(number, IN_32BIT_CALL(task))
					: SYSCALL_OTHER;
}

/* NULL for a call inside another. A call that is not to be counted gets a record without `fs`. */
static __always_inline struct call *begin(bool typed, struct task_struct *task, __u64 frame,
					  __u32 hook, enum fs_op op)
{
	struct call *call = call_find_or_take(task->pid);
	__u64 signature = syscall_signature(user_registers(task));

	if (unlikely(!call)) {
		/* The kretprobe counts this one, as an exit without an entry. */
		if (typed)
			count_loss(COLLECTOR_FS, LOSS_CALLS_FULL);
		return NULL;
	}
	if (unlikely(call->state != CALL_UNTIMED)) {
		/* The syscall method follows every open, in case it leads to a type of its own. */
		bool only_followed =
			op < FIRST_OTHER_OP && call->frame == FRAME_OF_SYSCALL && !call->fs;
		/*
		 * No function runs inside itself, so that is a later call, and the exit was
		 * skipped. The frame cannot tell: the kernel starts each system call at a random
		 * depth.
		 */
		bool repeated = call->hook == hook && call->frame != FRAME_OF_SYSCALL;

		if (call->signature == signature && frame < call->frame && !only_followed &&
		    !repeated)
			return NULL;
		call_count_missed_exit(call);
	}
	call->frame = frame;
	call->hook = hook;
	call->signature = signature;
	call->op = op;
	call->io = IO_NONE;
	call->flags = 0;
	call->fs = 0;
	return call;
}

static __always_inline void place(bool typed, struct call *call, struct super_block *sb, __u64 file)
{
	int fs = fs_handle_of(address_of(sb), file);

	if (likely(is_recording(typed, FS_HANDLE_TYPE(fs))))
		call->fs = fs;
	else if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_FS, LOSS_FILESYSTEMS_FULL);
}

/*
 * For a call that failed, is asynchronous, or is an atomic_open: counts what is not to be timed.
 * Returns whether it should be recorded like any other call. It may turn out to be a lookup.
 */
__noinline int settle_unusual(struct call *call, __s64 result)
{
	if (!call)
		return false;
	if (call->flags & CALL_ASYNC) {
		if (result == -EAGAIN || (result == -EIOCBQUEUED && call->flags & CALL_WILL_RETRY))
			return false;
		if (result < 0 && result != -EIOCBQUEUED)
			count_failure(call, result);
		else
			count_fs_event(fs_row_what(call->fs, call->op, FS_ROW_QUEUED, 0));
		return false;
	}
	/* The kernel looks the name up again, and that open is the one that counts. */
	if (result == -EOPENSTALE)
		return false;
	if (!(call->flags & CALL_MAY_NOT_OPEN))
		return true;
	struct file *file = (void *)call->file;

	if (result < 0 && result != -ENOENT)
		return true;
	if (result >= 0 && PROBE(file, f_mode) & FMODE_OPENED)
		call->inode = (__u64)PROBE(file, f_inode);
	if (!call->inode || !is_regular(false, (struct inode *)call->inode))
		call->op = OP_LOOKUP;
	return true;
}

/* Of an int or a pointer, whichever this kernel's function returns: a negative errno, or 0. */
static __always_inline __s64 error_in(__u64 result)
{
	bool is_pointer = (__u32)((result >> 32) + 1) > 1;

	return !is_pointer && (__u32)result >= (__u32)-MAX_ERRNO ? (int)result : 0;
}

static __always_inline __s64 result_of_other(struct call *call, __u64 result)
{
	if (call->flags & CALL_NO_RESULT)
		return 0;
	if (call->op != OP_FAULT)
		return error_in(result);
	/* A FUSE server may answer before the task has slept, and its reads are in no account. */
	if (result & VM_FAULT_MAJOR)
		call->io = IO_UNCACHED;
	return result & VM_FAULT_OOM ? -ENOMEM : result & VM_FAULT_SIGBUS ? -EFAULT : 0;
}

/* `ops` has a bit for each operation that can end here, so that an exit has no others' code. */
#define ANY_OP (~0U)
#define ONLY(op) (1U << (op))
#define ANY_OTHER_OP (ANY_OP << FIRST_OTHER_OP)
#define HOT_OPS (ONLY(OP_READ) | ONLY(OP_WRITE) | ONLY(OP_OPEN) | ONLY(OP_GETATTR))

/* The rest are recorded whenever they are on a monitored filesystem, and so owe no waits. */
#define OPS_THAT_MAY_GO_UNRECORDED                                                                 \
	(ONLY(OP_READ) | ONLY(OP_WRITE) | ONLY(OP_OPEN) | ONLY(OP_UNLINK))

/* The kernel verifies each exit's code anew, and handing waits back is much of that work. */
static __always_inline void release(__u32 ops, struct call *call)
{
	if (ops & OPS_THAT_MAY_GO_UNRECORDED) {
		call_release(call);
		return;
	}
	if (unlikely(call->needs_tidying)) {
		struct call *home = call_home(call->tid);

		if (call->away_from_home && home)
			__sync_fetch_and_add(&home->spilled, -1);
		call->needs_tidying = 0;
	}
	STORE_RELEASE(call->tid, 0);
}

/* A constant where it can be one. */
static __always_inline enum fs_op op_of_call(__u32 ops, const struct call *call)
{
	__u32 sure = ONLY(OP_READ) | ONLY(OP_WRITE) | ONLY(OP_GETATTR);

	return ops & ~sure ? call->op : __builtin_ctz(ops);
}

static __always_inline void finish(bool typed, __u32 ops, struct call *call,
				   struct task_struct *task, __s64 result)
{
	if (ops & (ONLY(OP_UNLINK) | ONLY(OP_RENAME)) && call->flags & CALL_MAY_FREE &&
	    !(int)result) {
		call->frame = FRAME_OF_WHOLE_CALL;
		return;
	}
	bool switched;
	__u64 now = call_stop(call, &switched);

	if (ops & ANY_OTHER_OP && call->op >= FIRST_OTHER_OP)
		result = result_of_other(call, result);
	else if (!typed && call->op > OP_WRITE)
		result = (int)result;
	bool unusual = call->flags & (CALL_ASYNC | CALL_MAY_NOT_OPEN);

	if (unlikely(unusual || result < 0)) {
		if (call->fs && settle_unusual(call, result))
			record_eventful_call(call, now, result, switched);
	} else if (likely(call->fs))
		call_record(call, op_of_call(ops, call), task, now, result, switched,
			    ops & HOT_OPS);
	release(ops, call);
}

static __always_inline int leave(bool typed, __u32 ops, __u64 frame, __s64 result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call *call = call_find(task->pid);

	if (likely(call)) {
		__u64 slack = typed ? 0 : RETURN_ADDRESS_SLACK;
		/*
		 * With fentry, an exit in the entry's own frame is taken as its pair. It is not
		 * only if two hooks in a row were skipped, which pair_is_unsure() allows for.
		 */
		bool same_syscall = (typed && likely(frame == call->frame)) ||
				    call->signature == syscall_signature(user_registers(task));

		if (likely(same_syscall && frame >= call->frame && frame - call->frame <= slack)) {
			finish(typed, ops, call, task, result);
			return 0;
		}
		if (same_syscall && frame < call->frame)
			return 0;
		call_count_missed_exit(call);
		release(ops, call);
	}
	/* The kernel counts a skipped fentry program itself, and the daemon reads that. */
	if (!typed && is_recording(typed, fs_type))
		count_loss(COLLECTOR_FS, LOSS_NO_ENTRY);
	return 0;
}

#endif
