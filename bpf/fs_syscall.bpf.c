// SPDX-License-Identifier: MIT
/* The `syscall` method, and mount changes where there are no function hooks. */
#include <asm/fcntl.h>

#include "bpf/descriptors.h"
#include "bpf/record.h"
#include "bpf/sleep_causes.h"

#define AT_EMPTY_PATH 0x1000
#define BLOCK_DEVICE_MODE 0060000
/* A 0 would hide the event from every `perf` on the host. Raw tracepoints ignore it. */
#define FOR_OTHERS_TOO 1

static __always_inline bool is_ours(int fs)
{
	return fs > 0 && shared.methods[FS_HANDLE_TYPE(fs)] == HOOKS_SYSCALL;
}

static __always_inline struct call *begin(struct task_struct *task, struct pt_regs *regs,
					  enum fs_op op, int fs)
{
	struct call *call = call_find_or_take(task->pid);

	if (!call) {
		count_loss(COLLECTOR_FS, LOSS_CALLS_FULL);
		return NULL;
	}
	if (unlikely(call->state != CALL_UNTIMED))
		call_count_missed_exit(call);
	call->frame = FRAME_OF_SYSCALL;
	call->signature = syscall_signature(regs);
	call->fs = fs;
	call->op = op;
	call->io = IO_NONE;
	call->flags = 0;
	return call;
}

/* Its filesystem is learnt later: from a tracepoint, or from the descriptor that it returns. */
static __always_inline void begin_by_path(struct task_struct *task, struct pt_regs *regs,
					  enum fs_op op)
{
	if (op != OP_OPEN && !(shared.marked_ops >> op & 1))
		return;
	struct call *call = begin(task, regs, op, 0);

	if (call) {
		call->inode = 0;
		call_start(call);
	}
}

/* A kernel that counts references in this way also frees the file before close() returns. */
static __always_inline bool close_frees_inode(bool typed, const struct file_target *target)
{
	struct file___counted *file = (void *)target->file;

	if (!bpf_core_field_exists(file->f_ref) ||
	    !is_deleted(typed, AS(typed, struct inode, target->inode)))
		return false;
	struct dentry___cached *dentry = (void *)PROBE((struct file *)file, f_path.dentry);

	return !PROBE(file, f_ref.refcnt.counter) && PROBE(dentry, d_lockref.count) == 1;
}

static __always_inline bool close_does_work(bool typed, const struct file_target *target, int fs)
{
	return (FS_TYPES_THAT_FLUSH >> FS_HANDLE_TYPE(fs) & 1 ||
		close_frees_inode(typed, target)) &&
	       is_regular(typed, AS(typed, struct inode, target->inode));
}

static __always_inline void begin_by_descriptor(bool typed, struct task_struct *task,
						struct pt_regs *regs, enum syscall_kind kind,
						bool is_32bit)
{
	bool feeds_peer = kind == SYSCALL_SENDFILE || kind == SYSCALL_SPLICE;
	enum fs_op op = feeds_peer ? OP_READ : syscall_op(kind);
	__u32 fd = kind == SYSCALL_SENDFILE ? SYSCALL_ARG1(regs, is_32bit)
					    : SYSCALL_ARG0(regs, is_32bit);
	struct file_target target = {};
	int fs = target_of_descriptor(typed, &target, task, fd, op);

	if (!is_ours(fs)) {
		if (fs == FS_TABLE_FULL)
			count_loss(COLLECTOR_FS, LOSS_FILESYSTEMS_FULL);
		return;
	}
	if (op == OP_CLOSE && !close_does_work(typed, &target, fs))
		return;
	struct call *call = begin(task, regs, op, fs);

	if (!call)
		return;
	call->file = target.file;
	call->inode = target.inode;
	struct file *file = AS(typed, struct file, target.file);

	if (op == OP_READ) {
		call->io = FIELD(typed, file, f_flags) & O_DIRECT ? IO_DIRECT : IO_CACHED;
		call->read_bytes = bytes_read_by(task);
		if (feeds_peer)
			call->flags = CALL_FEEDS_PEER;
	} else if (op == OP_WRITE) {
		__u32 flags = FIELD(typed, file, f_flags);
		struct inode *inode = AS(typed, struct inode, target.inode);
		struct super_block *sb = AS(typed, struct super_block, target.sb);
		bool synchronous = flags & O_DSYNC || syscall_asks_for_sync(regs, kind, is_32bit) ||
				   inode_is_synchronous(typed, inode, sb);

		call->io = synchronous ? IO_SYNC : flags & O_DIRECT ? IO_DIRECT : IO_BUFFERED;
	} else if (kind == SYSCALL_FSTATAT || kind == SYSCALL_STATX) {
		call->flags = CALL_NEEDS_EMPTY_PATH;
	}
	call_start(call);
}

/*
 * 1 or 0. Negative while the path's page is not mapped: the call will map it, so ask again at its
 * exit.
 */
static __always_inline int path_is_empty(struct pt_regs *regs, bool is_32bit)
{
	const char *path = (const char *)SYSCALL_ARG1(regs, is_32bit);
	char first = 0;

	if (path && bpf_probe_read_user(&first, 1, path))
		return -1;
	return !first;
}

/* The time of a copy to a file or a disk cannot be split between reading and writing. */
static __always_inline bool sends_to_peer(struct task_struct *task, __u32 fd)
{
	__u32 type = PROBE(file_of_descriptor(task, fd), f_inode, i_mode) & S_IFMT;

	return type != S_IFREG && type != BLOCK_DEVICE_MODE;
}

static __always_inline bool is_by_descriptor(struct task_struct *task, struct pt_regs *regs,
					     enum syscall_kind kind, bool is_32bit)
{
	if (kind <= SYSCALL_LAST_BY_DESCRIPTOR || kind == SYSCALL_SPLICE)
		return true;
	if (kind == SYSCALL_SENDFILE)
		return sends_to_peer(task, SYSCALL_ARG0(regs, is_32bit));
	if (kind == SYSCALL_UTIMENSAT)
		return !SYSCALL_ARG1(regs, is_32bit);
	if (kind > SYSCALL_LAST_MAYBE_BY_DESCRIPTOR)
		return false;
	__u64 flags =
		kind == SYSCALL_STATX ? SYSCALL_ARG2(regs, is_32bit) : SYSCALL_ARG3(regs, is_32bit);

	return flags & AT_EMPTY_PATH && path_is_empty(regs, is_32bit);
}

static __always_inline int enter_listed(bool typed, struct pt_regs *regs, __u64 number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_32bit = IN_32BIT_CALL(task);

	/* The commonest call gets a copy of the code without the others' branches. */
	if (!is_32bit && syscall_kind_of(number, false) == SYSCALL_READ) {
		begin_by_descriptor(typed, task, regs, SYSCALL_READ, false);
		return 0;
	}
	enum syscall_kind kind = syscall_kind_of(number, is_32bit);

	if (kind == SYSCALL_NEW_SUPERBLOCK)
		fs_retire_dead();
	if (kind == SYSCALL_OTHER || kind > SYSCALL_LAST_TIMED)
		return 0;
	if (is_by_descriptor(task, regs, kind, is_32bit))
		begin_by_descriptor(typed, task, regs, kind, is_32bit);
	else if (syscall_removes_directory(regs, kind, is_32bit))
		begin_by_path(task, regs, OP_RMDIR);
	else
		begin_by_path(task, regs, syscall_op(kind));
	return 0;
}

/* The work is a function apart, so that other system calls do not pay to save its registers. */
static __noinline int enter_typed(struct pt_regs *regs, __u64 number)
{
	return enter_listed(true, regs, number);
}

static __noinline int enter_untyped(struct pt_regs *regs, __u64 number)
{
	return enter_listed(false, regs, number);
}

/* The second argument is the call's number, as is the second word of perf's record. */
#define ENTRY(name, section, regs, enter)                                                          \
	SEC(section)                                                                               \
	int name(__u64 *args)                                                                      \
	{                                                                                          \
		__u64 number = (__u32)args[1];                                                     \
                                                                                                   \
		barrier_var(number);                                                               \
		if (number >= SYSCALL_NUMBERS || !shared.syscalls.listed[number])                  \
			return FOR_OTHERS_TOO;                                                     \
		enter(regs, number);                                                               \
		return FOR_OTHERS_TOO;                                                             \
	}

ENTRY(iolens_enter, "?tp_btf/sys_enter", (void *)args[0], enter_typed)
ENTRY(iolens_enter_old, "?tp_btf/sys_enter", (void *)args[0], enter_untyped)
/* Through perf, which costs more and runs them with preemption off. */
ENTRY(perf_enter, "?tracepoint", user_registers(bpf_get_current_task_btf()), enter_typed)

/* Waits for I/O were put down to a disk while the filesystem was not known. */
static __always_inline void place_late(struct call *call, int fs)
{
	__u64 cause = io_wait_cause(fs);
	__u64 waited = call->cause_ns[CAUSE_DISK];

	call->fs = fs;
	call->cause_ns[CAUSE_DISK] = 0;
	barrier_var(cause);
	if (cause < CAUSE_COUNT)
		call->cause_ns[cause] += waited;
	if (call->waiting == CAUSE_DISK)
		call->waiting = cause;
}

__noinline int place_opened_file(struct call *call, __u32 fd)
{
	struct file_target target = {};
	int fs = target_of_descriptor(false, &target, bpf_get_current_task_btf(), fd, OP_OPEN);

	if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_FS, LOSS_FILESYSTEMS_FULL);
	if (!call || !is_ours(fs) || PROBE((struct file *)target.file, f_flags) & O_PATH)
		return 0;
	call->file = target.file;
	call->inode = target.inode;
	place_late(call, fs);
	return 0;
}

static __noinline int exit_listed(struct pt_regs *regs, __u64 number, __s64 result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call *call = call_find(task->pid);

	if (!call) {
		enum syscall_kind kind = syscall_kind_of(number, IN_32BIT_CALL(task));

		if ((kind == SYSCALL_NEW_SUPERBLOCK || kind == SYSCALL_MOVE_MOUNT) && result >= 0)
			announce_mount_change();
		return 0;
	}
	if (unlikely(call->frame != FRAME_OF_SYSCALL ||
		     call->signature != syscall_signature(regs))) {
		call_count_missed_exit(call);
		call_release(call);
		return 0;
	}
	bool switched;
	__u64 now = call_stop(call, &switched);

	if (call->op == OP_OPEN && result >= 0) {
		place_opened_file(call, result);
		result = 0;
	}
	if (unlikely(call->flags & CALL_NEEDS_EMPTY_PATH) &&
	    path_is_empty(regs, IN_32BIT_CALL(task)) != 1)
		call->fs = 0;
	/* Any other error, such as EAGAIN or EPIPE, is the receiver's. */
	if (unlikely(result < 0) && call->flags & CALL_FEEDS_PEER && result != -EIO &&
	    result != -ESTALE)
		call->fs = 0;
	if (call->fs)
		call_record(call, call->op, task, now, result, switched, true);
	call_release(call);
	return 0;
}

SEC("?tp_btf/sys_exit")
int iolens_exit(__u64 *args)
{
	struct pt_regs *regs = (struct pt_regs *)args[0];
	__u64 number = SYSCALL_NUMBER(regs);

	barrier_var(number);
	if (number >= SYSCALL_NUMBERS || !shared.syscalls.listed[number])
		return 0;
	return exit_listed(regs, number, args[1]);
}

SEC("?tracepoint")
int perf_exit(__u64 *args)
{
	__u64 number = (__u32)args[1];

	barrier_var(number);
	if (number < SYSCALL_NUMBERS && shared.syscalls.listed[number])
		exit_listed(user_registers(bpf_get_current_task_btf()), number, args[2]);
	return FOR_OTHERS_TOO;
}

/* A filesystem's own tracepoint, whose first argument is an inode, places a call by path. */
static __always_inline int mark(enum fs_op op, __u64 inode, __u64 dentry)
{
	struct call *call = call_find((__u32)bpf_get_current_pid_tgid());

	if (!call || call->fs || call->op != op || call->frame != FRAME_OF_SYSCALL)
		return 0;
	int fs = fs_handle_of((__u64)PROBE((struct inode *)inode, i_sb), 0);

	if (!is_ours(fs))
		return 0;
	place_late(call, fs);
	if (dentry) {
		call->inode = (__u64)PROBE((struct dentry *)dentry, d_inode);
		call->file = dentry;
		call->flags = CALL_BY_DENTRY;
	}
	return 0;
}

#define MARKER(name, op, offset, dentry)                                                           \
	SEC("raw_tp")                                                                              \
	int name(__u64 *args)                                                                      \
	{                                                                                          \
		return mark(op, args[0] + (offset), dentry);                                       \
	}

MARKER(mark_unlink, OP_UNLINK, 0, args[1])
MARKER(mark_rename, OP_RENAME, 0, 0)
MARKER(mark_xfs_getattr, OP_GETATTR, shared.xfs_inode_offset, 0)
MARKER(mark_xfs_unlink, OP_UNLINK, shared.xfs_inode_offset, 0)
MARKER(mark_xfs_rename, OP_RENAME, shared.xfs_inode_offset, 0)
MARKER(mark_mkdir, OP_MKDIR, 0, 0)
MARKER(mark_rmdir, OP_RMDIR, 0, args[1])
MARKER(mark_xfs_mkdir, OP_MKDIR, shared.xfs_inode_offset, 0)
MARKER(mark_xfs_rmdir, OP_RMDIR, shared.xfs_inode_offset, 0)
