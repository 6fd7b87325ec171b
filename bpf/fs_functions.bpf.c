// SPDX-License-Identifier: MIT
/* The `fentry` and `kprobe` methods. The daemon loads a copy for each type, and one for the VFS. */
#include "bpf/other_ops.h"
#include "bpf/sites.h"
#include "bpf/whole_calls.h"

#define IOCB_DSYNC (1 << 1)
#define IOCB_DIRECT (1 << 17)
#define IOCB_WAITQ (1 << 19)

#define CALLERS_STACK_BYTES 1024

/* The flag of an io_uring request that a device has sent back, or 0 if this kernel has none. */
const volatile __u64 reissued_flag;

/* A device that cannot take a request at once refuses it late, and a worker submits it again. */
static __always_inline bool is_reissued(struct task_struct *task, struct kiocb *iocb)
{
	/* A request starts with its kiocb. */
	struct io_kiocb___flagged *request = (void *)address_of(iocb);

	return reissued_flag && task->flags & PF_IO_WORKER &&
	       bpf_core_field_exists(request->flags) && PROBE(request, flags) & reissued_flag;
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
	/* A caller that waits keeps its kiocb on its stack, which is cheaper to ask about. */
	if (unlikely(address_of(iocb) - frame > CALLERS_STACK_BYTES) &&
	    FIELD(typed, iocb, ki_complete))
		call->flags = flags & IOCB_WAITQ || is_reissued(task, iocb)
				      ? CALL_ASYNC | CALL_WILL_RETRY
				      : CALL_ASYNC;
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
		return op == OP_OPEN ? place_copy_up(address_of(file)) : 0;
	struct inode *inode = FIELD(typed, file, f_inode);

	call->file = (__u64)file;
	call->inode = (__u64)inode;
	/* XFS opens directories through the same function. */
	if (op != OP_OPEN || (FIELD(typed, inode, i_mode) & S_IFMT) == S_IFREG)
		place(typed, call, FIELD(typed, inode, i_sb), address_of(file));
	call_start(call);
	return 0;
}

/* `victim` is the name that it removes or replaces, if it is a call of that kind. */
static __always_inline int enter_on_dentry(bool typed, __u64 frame, __u32 hook, enum fs_op op,
					   struct dentry *dentry, struct dentry *victim)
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
	if (op != OP_GETATTR)
		expect_freeing(typed, call, victim);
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

/* From Linux 6.5, which reads the page cache into a pipe without the filesystem's read function. */
static __always_inline int enter_splice_read(bool typed, __u64 frame, __u32 hook, struct file *file)
{
	return start_reading(begin_on_file(typed, frame, hook, OP_READ, file));
}

/* One line for each kind of function: how to begin. `at` is `typed, frame, hook`. */
#define BEGIN_read(arg, at...) enter_transfer(at, OP_READ, arg(0))
#define BEGIN_write(arg, at...) enter_transfer(at, OP_WRITE, arg(0))
#define BEGIN_open(arg, at...) enter_on_file(at, OP_OPEN, arg(1))
#define BEGIN_atomic_open(arg, at...) enter_atomic_open(at, arg(0), arg(2))
#define BEGIN_fsync(arg, at...) enter_on_file(at, OP_FSYNC, arg(0))
#define BEGIN_getattr(arg, typed, at...)                                                           \
	enter_on_dentry(typed, at, OP_GETATTR, FIELD(typed, (struct path *)arg(1), dentry), NULL)
#define BEGIN_unlink(arg, at...) enter_on_dentry(at, OP_UNLINK, arg(1), arg(1))
#define BEGIN_rename(arg, at...) enter_on_dentry(at, OP_RENAME, arg(2), arg(4))
#define BEGIN_lookup(arg, at...) enter_on_name(at, OP_LOOKUP, arg(1))
#define BEGIN_create(arg, at...) enter_on_name(at, OP_CREATE, arg(2))
#define BEGIN_flush(arg, at...) start(begin_on_file(at, OP_CLOSE, arg(0)))
#define BEGIN_readdir(arg, at...) start(begin_on_file(at, OP_READDIR, arg(0)))
#define BEGIN_make_node(arg, at...) enter_on_name(at, OP_CREATE, arg(2))
#define BEGIN_link(arg, at...) enter_on_name(at, OP_CREATE, arg(0))
#define BEGIN_mkdir(arg, at...) enter_on_name(at, OP_MKDIR, arg(2))
#define BEGIN_rmdir(arg, at...) enter_on_name(at, OP_RMDIR, arg(2))
#define BEGIN_setattr(arg, at...) enter_setattr(at, arg(1), arg(2))
#define BEGIN_fallocate(arg, at...) start(begin_on_file(at, OP_FALLOCATE, arg(0)))
#define BEGIN_syncfs(arg, at...) enter_sync(at, SYSCALL_SYNCFS, arg(0))
#define BEGIN_sync(arg, at...) enter_sync(at, SYSCALL_SYNC, arg(0))
#define BEGIN_sync_range(arg, at...) start(begin_on_file(at, OP_SYNC, arg(0)))
#define BEGIN_evict(arg, at...) enter_evict(at, arg(0))
#define BEGIN_fault(arg, at...) enter_first_fault(at, arg(0))
#define BEGIN_write_fault(arg, at...) enter_fault(at, arg(0))
#define BEGIN_splice_read(arg, at...) enter_splice_read(at, arg(0))
#define BEGIN_copy_up(arg, at...) enter_copy_up(at)

#define TRAMPOLINE_ARG(index) ((void *)args[index])

/* A trampoline's program is bound to one function, so a kind has as many copies as a type needs. */
#define TRAMPOLINE_ENTRY(kind, copy)                                                               \
	SEC("?fentry.aimed")                                                                       \
	int enter_##kind##_##copy(__u64 *args)                                                     \
	{                                                                                          \
		return BEGIN_##kind(TRAMPOLINE_ARG, true, address_of(args),                        \
				    fs_type << 16 | __LINE__);                                     \
	}

#define TRAMPOLINE_PAIR(kind, copy, ops, result)                                                   \
	TRAMPOLINE_ENTRY(kind, copy)                                                               \
	SEC("?fexit.aimed")                                                                        \
	int leave_##kind##_##copy(__u64 *args)                                                     \
	{                                                                                          \
		return leave(true, ops, address_of(args), result);                                 \
	}

/* How many arguments each hooked function has in this kernel. Its result comes after them. */
const volatile __u8 arities[SITE_KIND_COUNT][MAX_SITE_COPIES];

static __always_inline __u64 result_after(__u64 *args, __u64 arity)
{
	__u64 result;

	bpf_probe_read_kernel(&result, sizeof(result), (void *)(address_of(args) + 8 * arity));
	return result;
}

#define OTHER_PAIR(kind, site, copy)                                                               \
	TRAMPOLINE_PAIR(kind, copy, ANY_OTHER_OP, result_after(args, arities[site][copy]))

#define TRAMPOLINE_END(kind, site, ops)                                                            \
	SEC("?fexit.aimed")                                                                        \
	int leave_##kind##_0(__u64 *args)                                                          \
	{                                                                                          \
		struct call *call = whole_call();                                                  \
                                                                                                   \
		return call ? end_whole_call(ops, call, result_after(args, arities[site][0])) : 0; \
	}

TRAMPOLINE_PAIR(read, 0, ONLY(OP_READ), args[2])
TRAMPOLINE_PAIR(read, 1, ONLY(OP_READ), args[2])
TRAMPOLINE_PAIR(read, 2, ONLY(OP_READ), args[2])
TRAMPOLINE_PAIR(read, 3, ONLY(OP_READ), args[2])
TRAMPOLINE_PAIR(write, 0, ONLY(OP_WRITE), args[2])
TRAMPOLINE_PAIR(write, 1, ONLY(OP_WRITE), args[2])
TRAMPOLINE_PAIR(write, 2, ONLY(OP_WRITE), args[2])
TRAMPOLINE_PAIR(write, 3, ONLY(OP_WRITE), args[2])
TRAMPOLINE_PAIR(open, 0, ONLY(OP_OPEN), (int)args[2])
TRAMPOLINE_PAIR(atomic_open, 0, ONLY(OP_OPEN), (int)args[5])
TRAMPOLINE_PAIR(atomic_open, 1, ONLY(OP_OPEN), (int)args[5])
TRAMPOLINE_PAIR(fsync, 0, ONLY(OP_FSYNC), (int)args[4])
TRAMPOLINE_PAIR(fsync, 1, ONLY(OP_FSYNC), (int)args[4])
TRAMPOLINE_PAIR(fsync, 2, ONLY(OP_FSYNC), (int)args[4])
TRAMPOLINE_PAIR(getattr, 0, ONLY(OP_GETATTR), (int)args[5])
TRAMPOLINE_PAIR(unlink, 0, ONLY(OP_UNLINK), (int)args[2])
TRAMPOLINE_PAIR(rename, 0, ONLY(OP_RENAME), (int)args[6])
TRAMPOLINE_PAIR(splice_read, 0, ONLY(OP_READ), args[5])
OTHER_PAIR(lookup, SITE_LOOKUP, 0)
OTHER_PAIR(create, SITE_CREATE, 0)
OTHER_PAIR(flush, SITE_FLUSH, 0)
OTHER_PAIR(readdir, SITE_READDIR, 0)
OTHER_PAIR(make_node, SITE_MAKE_NODE, 0)
OTHER_PAIR(make_node, SITE_MAKE_NODE, 1)
OTHER_PAIR(link, SITE_LINK, 0)
OTHER_PAIR(mkdir, SITE_MKDIR, 0)
OTHER_PAIR(rmdir, SITE_RMDIR, 0)
OTHER_PAIR(setattr, SITE_SETATTR, 0)
OTHER_PAIR(fallocate, SITE_FALLOCATE, 0)
OTHER_PAIR(syncfs, SITE_SYNCFS, 0)
OTHER_PAIR(sync, SITE_SYNC, 0)
OTHER_PAIR(sync_range, SITE_SYNC_RANGE, 0)
OTHER_PAIR(evict, SITE_EVICT, 0)
OTHER_PAIR(fault, SITE_FAULT, 0)
OTHER_PAIR(write_fault, SITE_WRITE_FAULT, 0)
TRAMPOLINE_ENTRY(copy_up, 0)
/* An unlink that has come this far is on a monitored filesystem, and ends as a rename does. */
TRAMPOLINE_END(unlink_end, SITE_UNLINK_END, ONLY(OP_RENAME))
TRAMPOLINE_END(rename_end, SITE_RENAME_END, ONLY(OP_RENAME))
TRAMPOLINE_END(open_end, SITE_OPEN_END, ONLY(OP_OPEN))

#ifdef __TARGET_ARCH_x86
#define FUNCTION_ARG4(regs) REGISTER(regs, r8)
#else
#define FUNCTION_ARG4(r) REGISTER(r, regs[4])
#endif
#define KPROBE_ARG(index) ((void *)FUNCTION_ARG##index(registers))

#define KPROBE(kind)                                                                               \
	SEC("?kprobe")                                                                             \
	int probe_##kind(struct pt_regs *registers)                                                \
	{                                                                                          \
		return BEGIN_##kind(KPROBE_ARG, false, REGISTER(registers, sp),                    \
				    FUNCTION_ADDRESS(registers));                                  \
	}

KPROBE(read)
KPROBE(write)
KPROBE(open)
KPROBE(atomic_open)
KPROBE(fsync)
KPROBE(getattr)
KPROBE(unlink)
KPROBE(rename)
KPROBE(splice_read)
KPROBE(lookup)
KPROBE(create)
KPROBE(flush)
KPROBE(readdir)
KPROBE(make_node)
KPROBE(link)
KPROBE(mkdir)
KPROBE(rmdir)
KPROBE(setattr)
KPROBE(fallocate)
KPROBE(syncfs)
KPROBE(sync)
KPROBE(sync_range)
KPROBE(evict)
KPROBE(fault)
KPROBE(write_fault)
KPROBE(copy_up)

SEC("?kretprobe")
int probe_return(struct pt_regs *regs)
{
	return leave(false, ANY_OP, REGISTER(regs, sp), FUNCTION_RESULT(regs));
}

SEC("?kretprobe")
int probe_end(struct pt_regs *regs)
{
	struct call *call = whole_call();

	return call ? end_whole_call(ONLY(OP_OPEN), call, FUNCTION_RESULT(regs)) : 0;
}
