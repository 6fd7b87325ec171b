// SPDX-License-Identifier: MIT
/* The `fentry` and `kprobe` methods. The daemon loads one copy for each filesystem type. */
#include "bpf/record.h"

#define ENOENT 2
#define EAGAIN 11
#define EOPENSTALE 518
#define EIOCBQUEUED 529

#define IOCB_DSYNC (1 << 1)
#define IOCB_DIRECT (1 << 17)
#define IOCB_WAITQ (1 << 19)
#define FMODE_OPENED 0x80000

/* A kretprobe sees the stack after the return address has been taken off it. */
#define RETURN_ADDRESS_SLACK 16

const volatile __u32 fs_type;

static __always_inline bool is_recording(bool typed, __u32 type)
{
	return shared.methods[LOW_BITS(type, FS_TYPE_BITS)] ==
	       (typed ? HOOKS_FENTRY : HOOKS_KPROBE);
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
		bool only_followed = call->frame == FRAME_OF_SYSCALL && !call->fs;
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

static __always_inline int enter_transfer(bool typed, __u64 frame, __u32 hook, enum fs_op op,
					  struct kiocb *iocb)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call *call = begin(typed, task, frame, hook, op);

	if (!call)
		return 0;
	struct file *file = FIELD(typed, iocb, ki_filp);
	struct inode *inode = FIELD(typed, file, f_inode);
	struct super_block *sb = FIELD(typed, inode, i_sb);
	__u32 flags = FIELD(typed, iocb, ki_flags);

	call->file = (__u64)file;
	call->inode = (__u64)inode;
	place(typed, call, sb, address_of(file));
	if (unlikely(FIELD(typed, iocb, ki_complete)))
		call->flags = CALL_ASYNC | (flags & IOCB_WAITQ ? CALL_WILL_RETRY : 0);
	if (op == OP_READ) {
		call->io = flags & IOCB_DIRECT ? IO_DIRECT : IO_CACHED;
		call->read_bytes = bytes_read_by(task);
	} else if (flags & IOCB_DSYNC || inode_is_synchronous(typed, inode, sb)) {
		call->io = IO_SYNC;
	} else {
		call->io = flags & IOCB_DIRECT ? IO_DIRECT : IO_BUFFERED;
	}
	call_start(call);
	return 0;
}

static __always_inline int enter_on_file(bool typed, __u64 frame, __u32 hook, enum fs_op op,
					 struct file *file)
{
	struct call *call = begin(typed, bpf_get_current_task_btf(), frame, hook, op);

	if (!call)
		return 0;
	struct inode *inode = FIELD(typed, file, f_inode);

	call->file = (__u64)file;
	call->inode = (__u64)inode;
	/* XFS opens directories through the same function. */
	if (op != OP_OPEN || (FIELD(typed, inode, i_mode) & S_IFMT) == S_IFREG)
		place(typed, call, FIELD(typed, inode, i_sb), address_of(file));
	call_start(call);
	return 0;
}

static __always_inline int enter_on_dentry(bool typed, __u64 frame, __u32 hook, enum fs_op op,
					   struct dentry *dentry)
{
	struct call *call = begin(typed, bpf_get_current_task_btf(), frame, hook, op);

	if (!call)
		return 0;
	struct inode *inode = FIELD(typed, dentry, d_inode);

	call->file = (__u64)dentry;
	call->inode = (__u64)inode;
	call->flags = CALL_BY_DENTRY;
	/* Some filesystems remove directories through their unlink function. */
	if (op != OP_UNLINK || (FIELD(typed, inode, i_mode) & S_IFMT) != S_IFDIR)
		place(typed, call, FIELD(typed, dentry, d_sb), 0);
	call_start(call);
	return 0;
}

/* A lookup that may also open the file, in one trip to the server. */
static __always_inline int enter_atomic_open(bool typed, __u64 frame, __u32 hook,
					     struct inode *directory, struct file *file)
{
	struct call *call = begin(typed, bpf_get_current_task_btf(), frame, hook, OP_OPEN);

	if (!call)
		return 0;
	call->file = (__u64)file;
	call->inode = 0;
	call->flags = CALL_MAY_NOT_OPEN;
	place(typed, call, FIELD(typed, directory, i_sb), 0);
	call_start(call);
	return 0;
}

/*
 * For a call that failed, is asynchronous, or is an atomic_open: counts what is not to be timed.
 * Returns whether it should be recorded like any other call.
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
			count_fs_event(fs_row_what(call, FS_ROW_QUEUED, 0));
		return false;
	}
	/* The kernel looks the name up again, and that open is the one that counts. */
	if (result == -EOPENSTALE)
		return false;
	if (!(call->flags & CALL_MAY_NOT_OPEN))
		return true;
	struct file *file = (void *)call->file;

	if (result < 0)
		return result != -ENOENT;
	if (!(PROBE(file, f_mode) & FMODE_OPENED))
		return false;
	call->inode = (__u64)PROBE(file, f_inode);
	return (PROBE((struct inode *)call->inode, i_mode) & S_IFMT) == S_IFREG;
}

static __always_inline int leave(bool typed, __u64 frame, __s64 result)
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
			bool switched;
			__u64 now = call_stop(call, &switched);

			if (!typed && call->op > OP_WRITE)
				result = (int)result;
			bool unusual = call->flags & (CALL_ASYNC | CALL_MAY_NOT_OPEN) || result < 0;

			if (likely(call->fs && (!unusual || settle_unusual(call, result))))
				call_record(call, task, now, result, switched);
			call_release(call);
			return 0;
		}
		if (same_syscall && frame < call->frame)
			return 0;
		call_count_missed_exit(call);
		call_release(call);
	}
	/* The kernel counts a skipped fentry program itself, and the daemon reads that. */
	if (!typed && is_recording(typed, fs_type))
		count_loss(COLLECTOR_FS, LOSS_NO_ENTRY);
	return 0;
}

/* One line for each kind of function: how to begin, given its first three arguments. */
#define BEGIN_read(typed, frame, hook, a, b, c)                                                    \
	enter_transfer(typed, frame, hook, OP_READ, (void *)(a))
#define BEGIN_write(typed, frame, hook, a, b, c)                                                   \
	enter_transfer(typed, frame, hook, OP_WRITE, (void *)(a))
#define BEGIN_open(typed, frame, hook, a, b, c)                                                    \
	enter_on_file(typed, frame, hook, OP_OPEN, (void *)(b))
#define BEGIN_atomic_open(typed, frame, hook, a, b, c)                                             \
	enter_atomic_open(typed, frame, hook, (void *)(a), (void *)(c))
#define BEGIN_fsync(typed, frame, hook, a, b, c)                                                   \
	enter_on_file(typed, frame, hook, OP_FSYNC, (void *)(a))
#define BEGIN_getattr(typed, frame, hook, a, b, c)                                                 \
	enter_on_dentry(typed, frame, hook, OP_GETATTR, FIELD(typed, (struct path *)(b), dentry))
#define BEGIN_unlink(typed, frame, hook, a, b, c)                                                  \
	enter_on_dentry(typed, frame, hook, OP_UNLINK, (void *)(b))
#define BEGIN_rename(typed, frame, hook, a, b, c)                                                  \
	enter_on_dentry(typed, frame, hook, OP_RENAME, (void *)(c))

/* A trampoline's program is bound to one function, so a kind has as many copies as a type needs. */
#define TRAMPOLINE_PAIR(kind, copy, result)                                                        \
	SEC("?fentry.aimed")                                                                       \
	int enter_##kind##_##copy(__u64 *args)                                                     \
	{                                                                                          \
		return BEGIN_##kind(true, address_of(args), fs_type << 16 | __LINE__, args[0],     \
				    args[1], args[2]);                                             \
	}                                                                                          \
	SEC("?fexit.aimed")                                                                        \
	int leave_##kind##_##copy(__u64 *args)                                                     \
	{                                                                                          \
		return leave(true, address_of(args), result);                                      \
	}

TRAMPOLINE_PAIR(read, 0, args[2])
TRAMPOLINE_PAIR(read, 1, args[2])
TRAMPOLINE_PAIR(read, 2, args[2])
TRAMPOLINE_PAIR(read, 3, args[2])
TRAMPOLINE_PAIR(write, 0, args[2])
TRAMPOLINE_PAIR(write, 1, args[2])
TRAMPOLINE_PAIR(write, 2, args[2])
TRAMPOLINE_PAIR(write, 3, args[2])
TRAMPOLINE_PAIR(open, 0, (int)args[2])
TRAMPOLINE_PAIR(atomic_open, 0, (int)args[5])
TRAMPOLINE_PAIR(atomic_open, 1, (int)args[5])
TRAMPOLINE_PAIR(fsync, 0, (int)args[4])
TRAMPOLINE_PAIR(fsync, 1, (int)args[4])
TRAMPOLINE_PAIR(fsync, 2, (int)args[4])
TRAMPOLINE_PAIR(getattr, 0, (int)args[5])
TRAMPOLINE_PAIR(getattr, 1, (int)args[5])
TRAMPOLINE_PAIR(unlink, 0, (int)args[2])
TRAMPOLINE_PAIR(rename, 0, (int)args[6])

#define KPROBE(kind)                                                                               \
	SEC("?kprobe")                                                                             \
	int probe_##kind(struct pt_regs *regs)                                                     \
	{                                                                                          \
		return BEGIN_##kind(false, REGISTER(regs, sp), FUNCTION_ADDRESS(regs),             \
				    FUNCTION_ARG0(regs), FUNCTION_ARG1(regs),                      \
				    FUNCTION_ARG2(regs));                                          \
	}

KPROBE(read)
KPROBE(write)
KPROBE(open)
KPROBE(atomic_open)
KPROBE(fsync)
KPROBE(getattr)
KPROBE(unlink)
KPROBE(rename)

SEC("?kretprobe")
int probe_return(struct pt_regs *regs)
{
	return leave(false, REGISTER(regs, sp), FUNCTION_RESULT(regs));
}
