/* SPDX-License-Identifier: MIT */
/* Times an asynchronous request, whichever interface it came by. */
#ifndef IOLENS_BPF_REQUESTS_H
#define IOLENS_BPF_REQUESTS_H

#include "bpf/async.h"
#include "bpf/descriptors.h"
#include "bpf/report.h"
#include "bpf/rows.h"
#include "bpf/task_storage.h"

#define KIOCB_DSYNC (1 << 1)
#define KIOCB_DIRECT (1 << 17)
#define KIOCB_WRITE (1 << 18)

#define FLIGHT_BITS 13

enum request_flag {
	REQUEST_BY_RING = 1 << 0,
	REQUEST_MAY_END_UNSEEN = 1 << 1,
	REQUEST_HANDED_OVER = 1 << 2, /* a worker has it, under the worker's address */
	/* Of a buffered read. */
	REQUEST_SETTLED = 1 << 3, /* its task has gone on, so later reading is not for this */
	REQUEST_FETCHED = 1 << 4,
	REQUEST_PUT_OFF = 1 << 5, /* it will be late whether its data is cached or not */
	/* Linux 6.1 gives a request its file while it waits behind others, and hides its issue. */
	REQUEST_MAY_BE_UNISSUED = 1 << 6,
};

/* Kept under the address of the kernel's request, which starts with its kiocb or its file. */
struct flight {
	__u64 owner;
	__u64 submitted_ns; /* 0 while the rest is not to be believed */
	struct who who;
	__u64 file; /* as at the submission; 0 for one that is registered with a ring */
	union {
		__u64 ring;
		__u64 fs; /* once handed over: by the end, nothing holds the file */
	};
	/* The submitter as it was. */
	__u64 read_bytes, signature;
	__u32 sleeps;
	__u32 pid, tid, uid, inspector_gid;
	__u16 op, flags;
};

#include "bpf/flights.h"

/* The request that a task submitted last, for as long as a later hook may need it. */
TASK_STORAGE(last_request, __u64);

static __always_inline __u64 task_read_bytes(struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.read_bytes) ? task->ioac.read_bytes : 0;
}

/*
 * The filesystem's handle, or 0 for a socket, a pipe, a device or a type that is not monitored.
 * Inlined, since what it calls takes the audit to the verifier's limit of eight frames.
 */
static __always_inline int request_place(struct file_target *target, __u64 file, __u32 op)
{
	struct inode *inode = PROBE((struct file *)file, f_inode);
	__u32 type = PROBE(inode, i_mode) & S_IFMT;

	if (type != S_IFREG && (type != S_IFDIR || op != OP_FSYNC))
		return 0;
	*target = (struct file_target){ file, (__u64)inode, (__u64)PROBE(inode, i_sb) };
	int fs = fs_handle_of(target->sb, file);

	return fs || type != S_IFREG ? fs : target_look_beneath(target);
}

/* Whoever takes the stamp away accounts for the request, so that it counts once. */
static __always_inline bool request_take(struct flight *flight, __u64 submitted_ns)
{
	return submitted_ns &&
	       __sync_val_compare_and_swap(&flight->submitted_ns, submitted_ns, 0) == submitted_ns;
}

static __always_inline void request_release(struct flight *flight)
{
	STORE_RELEASE(flight->owner, flight->owner & ~IN_FLIGHT);
}

static __always_inline void request_drop(struct flight *flight)
{
	if (request_take(flight, READ_ONCE(flight->submitted_ns)))
		request_release(flight);
}

/* A request that is known to have ended, though no hook saw it. */
static __always_inline void request_expire(struct flight *flight, __u64 submitted_ns)
{
	if (!request_take(flight, submitted_ns))
		return;
	count_loss(COLLECTOR_ASYNC, LOSS_NO_EXIT);
	request_release(flight);
}

/* A task's count of bytes read tells of one request only until it submits the next. */
static __always_inline void request_settle(struct flight *flight, struct task_struct *task)
{
	if (flight->tid != task->pid || flight->flags & REQUEST_SETTLED)
		return;
	flight->flags |= REQUEST_SETTLED |
			 (task_read_bytes(task) != flight->read_bytes ? REQUEST_FETCHED : 0);
}

/* The kernel has made a new request at this address. */
__noinline int request_supersede(__u64 address)
{
	struct flight *flight = flight_find(address);

	if (flight)
		request_expire(flight, READ_ONCE(flight->submitted_ns));
	return 0;
}

__noinline int request_begin(__u64 address, __u64 file, __u64 ring, __u32 op, __u32 flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *last = own_storage(&last_request, true);
	struct flight *flight = last && *last ? flight_find(*last) : NULL;

	if (flight)
		request_settle(flight, task);
	if (last)
		*last = address;
	request_supersede(address);
	flight = flight_begin(address);
	if (unlikely(!flight)) {
		count_loss(COLLECTOR_ASYNC, LOSS_CALLS_FULL);
		return 0;
	}
	who_is(&flight->who, task);
	flight->file = file;
	flight->ring = ring;
	flight->read_bytes = task_read_bytes(task);
	flight->signature = syscall_signature(user_registers(task));
	flight->sleeps = task->nvcsw;
	flight->pid = task->tgid;
	flight->tid = task->pid;
	flight->uid = PROBE(task, real_cred, uid.val);
	flight->inspector_gid = read_inspector_gid(task, true);
	flight->op = op;
	flight->flags = flags;
	STORE_RELEASE(flight->submitted_ns, bpf_ktime_get_ns());
	return 0;
}

/* IO_COUNT for a buffered read, of which the kiocb says nothing more. */
static __always_inline enum fs_io request_io(const struct flight *flight, __u64 address,
					     const struct file_target *target)
{
	const unsigned long sync_mount = 16, sync_inode = 1;

	if (flight->op == OP_FSYNC)
		return IO_NONE;
	__u32 flags = PROBE((struct kiocb *)address, ki_flags);

	if (flight->op == OP_READ)
		return flags & KIOCB_DIRECT ? IO_DIRECT : IO_COUNT;
	if (flags & KIOCB_DSYNC || PROBE((struct inode *)target->inode, i_flags) & sync_inode ||
	    PROBE((struct super_block *)target->sb, s_flags) & sync_mount)
		return IO_SYNC;
	return flags & KIOCB_DIRECT ? IO_DIRECT : IO_BUFFERED;
}

/* A cached read completes before its submitter has slept or left the system call. */
static __always_inline enum fs_io io_of_buffered_read(struct flight *flight)
{
	struct task_struct *task = bpf_get_current_task_btf();

	request_settle(flight, task);
	if (flight->flags & REQUEST_FETCHED)
		return IO_UNCACHED;
	if (flight->flags & REQUEST_PUT_OFF)
		return IO_NONE;
	return flight->tid == task->pid && flight->sleeps == (__u32)task->nvcsw &&
			       flight->signature == syscall_signature(user_registers(task))
		       ? IO_CACHED
		       : IO_UNCACHED;
}

static __always_inline __u64 request_row(enum async_row_kind kind, __u32 op, __u32 outcome, int fs)
{
	return ROW_WHAT(COLLECTOR_ASYNC, kind, FS_DETAIL(op, outcome), fs) | ROW_ON_FILESYSTEM;
}

/* `result` is a negative errno, or the bytes moved. */
__noinline int request_end(__u64 address, __u64 file, __s64 result)
{
	struct flight *flight = flight_find(address);
	struct file_target target = {};

	if (!flight)
		return 0;
	__u64 submitted_ns = READ_ONCE(flight->submitted_ns);
	__s64 taken_ns = bpf_ktime_get_ns() - submitted_ns;

	if (!request_take(flight, submitted_ns))
		return 0;
	int fs = flight->flags & REQUEST_HANDED_OVER ? flight->fs
						     : request_place(&target, file, flight->op);
	enum fs_io io = request_io(flight, address, &target);

	if (io == IO_COUNT)
		io = io_of_buffered_read(flight);
	__u32 op = flight->op;
	struct row_key key = { request_row(ASYNC_ROW_REQUESTS, op, io, fs), .who = flight->who };

	request_release(flight);
	if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_ASYNC, LOSS_FILESYSTEMS_FULL);
	if (fs <= 0)
		return 0;
	taken_ns = taken_ns > 0 ? taken_ns : 0;
	struct kernel_row *row = row_take(&key, bucket_of(taken_ns));

	if (row) {
		row->values[ASYNC_SUM_NS] += taken_ns;
		row->values[ASYNC_BYTES] += result > 0 ? result : 0;
		row_release(row);
	}
	if (unlikely(result < 0)) {
		key.what = request_row(ASYNC_ROW_ERRORS, op, LOW_BITS(-result, ERRNO_BITS), fs);
		row_add(&key, NO_BUCKET, 0, 1);
	}
	return 0;
}

#endif
