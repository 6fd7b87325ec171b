// SPDX-License-Identifier: MIT
/* Requests through io_uring and libaio, from submission to completion. */
#include "bpf/requests.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct io_cqe___async {
	__s32 res;
	int fd;
};

struct percpu_ref___async {
	unsigned long percpu_count_ptr;
};

struct io_ring_ctx___async {
	struct percpu_ref___async refs;
};

struct io_kiocb___async {
	struct file *file;
	__u8 opcode;
	unsigned int flags;
	struct io_cqe___async cqe;
	struct io_ring_ctx___async *ctx;
};

struct aio_kiocb___async {
	struct {
		char unused; /* clang 19 crashes on the offset of an empty struct */
	} ki_refcnt;
	struct list_head ki_list;
	struct {
		struct {
			char unused; /* clang 19 crashes on the offset of an empty struct */
		} work;
	} fsync;
};

#pragma clang attribute pop

/* These numbers are the system calls' own, and never change. */
enum {
	RING_READV = 1,
	RING_WRITEV = 2,
	RING_FSYNC = 3,
	RING_READ_FIXED = 4,
	RING_WRITE_FIXED = 5,
	RING_READ = 22,
	RING_WRITE = 23,
	RING_READV_FIXED = 60,
	RING_WRITEV_FIXED = 61,

	SQE_FIXED_FILE = 1 << 0,
	SQE_CQE_SKIP_SUCCESS = 1 << 6,

	AIO_PREAD = 0,
	AIO_FSYNC = 2,
	AIO_FDSYNC = 3,
	AIO_PREADV = 7,
	AIO_OPCODE_OFFSET = 16,
};

#ifdef __TARGET_ARCH_x86
#define IO_SUBMIT(is_32bit) ((is_32bit) ? 248 : 209)
#else
#define IO_SUBMIT(is_32bit) ((is_32bit) ? 246 : 2)
#endif

#define EAGAIN 11
#define ENOTBLK 15
#define ECANCELED 125
#define PERCPU_REF_DEAD 2
#define REQUEST_STUCK_NS 1000000000LL
#define OVERFLOW_BITS 8

RING(request_ring, 128 * 1024);

/* By a hash of the ring: when its completion queue last overflowed. */
static __u64 overflowed_ns[1 << OVERFLOW_BITS];
/* When the kernel was last known to have skipped a hook on a ring's completions. */
static __u64 skipped_ns;
static __u32 unreported;

/* ---- io_uring ---- */

static __always_inline enum fs_op op_of_ring(__u8 opcode)
{
	if (opcode == RING_READ || opcode == RING_READV || opcode == RING_READ_FIXED ||
	    opcode == RING_READV_FIXED)
		return OP_READ;
	if (opcode == RING_WRITE || opcode == RING_WRITEV || opcode == RING_WRITE_FIXED ||
	    opcode == RING_WRITEV_FIXED)
		return OP_WRITE;
	return opcode == RING_FSYNC ? OP_FSYNC : OP_COUNT;
}

static __always_inline int ring_submit(struct io_kiocb___async *request)
{
	enum fs_op op = op_of_ring(request->opcode);
	__u32 flags = BPF_CORE_READ_BITFIELD(request, flags);
	struct file_target target;
	__u64 file = 0;

	/* The kernel finds the file only at the issue. A server's idle sockets must take no slot.
	 */
	if (op != OP_COUNT && !(flags & SQE_FIXED_FILE)) {
		file = (__u64)file_of_descriptor(bpf_get_current_task_btf(), request->cqe.fd);
		if (!request_place(&target, file, op))
			op = OP_COUNT;
	}
	if (op == OP_COUNT)
		return request_supersede(address_of(request));
	return request_begin(address_of(request), file, address_of(request->ctx), op,
			     REQUEST_BY_RING |
				     (flags & SQE_CQE_SKIP_SUCCESS ? REQUEST_MAY_END_UNSEEN : 0));
}

SEC("tp_btf/io_uring_submit_req")
int iolens_ring_in(__u64 *args)
{
	return ring_submit((void *)args[0]);
}

/* Its name before Linux 6.4. */
SEC("tp_btf/io_uring_submit_sqe")
int iolens_ring_sqe(__u64 *args)
{
	return ring_submit((void *)args[0]);
}

static __always_inline int put_off(__u64 address, bool is_behind_others)
{
	struct flight *flight = flight_find(address);

	if (!flight)
		return 0;
	request_settle(flight, bpf_get_current_task_btf());
	flight->flags = (flight->flags & ~REQUEST_MAY_BE_UNISSUED) | REQUEST_PUT_OFF;
	if (is_behind_others && PROBE((struct kiocb *)address, ki_filp))
		flight->flags |= REQUEST_MAY_BE_UNISSUED;
	return 0;
}

SEC("raw_tp")
int iolens_to_worker(__u64 *args)
{
	return put_off(args[0], false);
}

SEC("raw_tp")
int iolens_held_back(__u64 *args)
{
	return put_off(args[0], true);
}

/* However often it was tried, a request completes once. */
SEC("raw_tp")
int iolens_ring_out(__u64 *args)
{
	struct io_kiocb___async *request = (void *)args[1];

	if (!request || !flight_find((__u64)request))
		return 0;
	__s32 result = PROBE(request, cqe.res);

	/* One that was cancelled never reached its file, and without a file it is not counted. */
	return request_end((__u64)request, result == -ECANCELED ? 0 : (__u64)PROBE(request, file),
			   result);
}

static __always_inline __u64 *overflow_of(__u64 ring)
{
	__u64 index = ring * 0x9e3779b97f4a7c15 >> (64 - OVERFLOW_BITS);

	return &overflowed_ns[index];
}

/* The tracepoint does not say which request has ended. */
SEC("raw_tp")
int iolens_overflow(__u64 *args)
{
	*overflow_of(args[0]) = bpf_ktime_get_ns();
	return 0;
}

/* ---- libaio, with function hooks ---- */

static __always_inline int aio_submit(__u64 address, __u64 iocb)
{
	__u64 file = (__u64)PROBE((struct kiocb *)address, ki_filp);
	struct file_target target;
	__u16 opcode = 0;

	bpf_probe_read_kernel(&opcode, sizeof(opcode), (void *)(iocb + AIO_OPCODE_OFFSET));
	enum fs_op op = opcode == AIO_PREAD || opcode == AIO_PREADV   ? OP_READ
			: opcode == AIO_FSYNC || opcode == AIO_FDSYNC ? OP_FSYNC
								      : OP_WRITE;

	if (!request_place(&target, file, op))
		return request_supersede(address);
	return request_begin(address, file, 0, op, 0);
}

/* A request that io_submit() refuses never completes. */
static __always_inline int aio_submitted(int error)
{
	__u64 *last = own_storage(&last_request, false);

	if (!last)
		return 0;
	struct flight *flight = error && *last ? flight_find(*last) : NULL;

	if (flight && flight->tid == (__u32)bpf_get_current_pid_tgid() &&
	    !(flight->flags & REQUEST_BY_RING))
		request_drop(flight);
	*last = 0;
	return 0;
}

/* The request is freed before the worker returns, so from here on it goes by the worker. */
static __always_inline int aio_sync_begins(__u64 work)
{
	__u64 address = work - bpf_core_field_offset(struct aio_kiocb___async, fsync.work);
	struct flight *flight = flight_find(address);
	__u64 worker = bpf_get_current_task();
	struct file_target target;

	if (!flight)
		return 0;
	struct flight moved = *flight;

	request_drop(flight);
	request_supersede(worker);
	flight = flight_begin(worker);
	if (!flight) {
		count_loss(COLLECTOR_ASYNC, LOSS_CALLS_FULL);
		return 0;
	}
	__u64 submitted_ns = moved.submitted_ns;

	moved.owner = flight->owner;
	moved.submitted_ns = 0;
	moved.fs = request_place(&target, moved.file, OP_FSYNC);
	moved.flags |= REQUEST_HANDED_OVER;
	*flight = moved;
	STORE_RELEASE(flight->submitted_ns, submitted_ns);
	return 0;
}

static __always_inline int aio_complete(__u64 address, __s64 result)
{
	return request_end(address, (__u64)PROBE((struct kiocb *)address, ki_filp), result);
}

/* For a function of two arguments or more: the verifier lets a program read only those it has. */
#define AT_ENTRY(name, action)                                                                     \
	SEC("?fentry.aimed")                                                                       \
	int enter_##name(__u64 *args)                                                              \
	{                                                                                          \
		return action(address_of((void *)args[0]), address_of((void *)args[1]));           \
	}                                                                                          \
	SEC("?kprobe")                                                                             \
	int probe_##name(struct pt_regs *regs)                                                     \
	{                                                                                          \
		return action(FUNCTION_ARG0(regs), FUNCTION_ARG1(regs));                           \
	}

AT_ENTRY(aio_rw, aio_submit)
AT_ENTRY(aio_sync, aio_submit)
AT_ENTRY(aio_done, aio_complete)

SEC("?fentry.aimed")
int enter_aio_work(__u64 *args)
{
	return aio_sync_begins(address_of((void *)args[0]));
}

SEC("?kprobe")
int probe_aio_work(struct pt_regs *regs)
{
	return aio_sync_begins(FUNCTION_ARG0(regs));
}

SEC("?fexit.aimed")
int leave_aio_submit(__u64 *args)
{
	return aio_submitted((int)args[3]);
}

SEC("?kretprobe")
int return_aio_submit(struct pt_regs *regs)
{
	return aio_submitted((int)FUNCTION_RESULT(regs));
}

SEC("?fexit.aimed")
int leave_aio_work(__u64 *args)
{
	return request_end(bpf_get_current_task(), 0, 0);
}

SEC("?kretprobe")
int return_aio_work(struct pt_regs *regs)
{
	return request_end(bpf_get_current_task(), 0, 0);
}

/* ---- libaio, without them: direct I/O through iomap ---- */

/* An overlay passes down a copy of the kiocb, with nothing around it that we could ask. */
static __always_inline bool is_within_aio_request(__u64 address)
{
	__u64 list = address + bpf_core_field_offset(struct aio_kiocb___async, ki_list);

	return (__u64)PROBE((struct list_head *)list, next) == list;
}

SEC("tp_btf/iomap_dio_rw_begin")
int iolens_dio_in(__u64 *args)
{
	struct kiocb *iocb = (void *)args[0];

	if (likely(!iocb->ki_complete))
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 file = address_of(iocb->ki_filp);
	struct file_target target;

	if (SYSCALL_NUMBER(user_registers(task)) != IO_SUBMIT(IN_32BIT_CALL(task)))
		return 0;
	int type = FS_HANDLE_TYPE(request_place(&target, file, OP_READ) ?: FS_TABLE_FULL);

	/* btrfs may come here several times for one request. */
	if (type != FS_EXT4 && type != FS_XFS)
		return 0;
	return request_begin(address_of(iocb), file, 0,
			     iocb->ki_flags & KIOCB_WRITE ? OP_WRITE : OP_READ,
			     is_within_aio_request(address_of(iocb)) ? 0 : REQUEST_MAY_END_UNSEEN);
}

SEC("tp_btf/iomap_dio_complete")
int iolens_dio_out(__u64 *args)
{
	struct kiocb *iocb = (void *)args[0];
	__s64 result = args[2];

	if (likely(!iocb->ki_complete))
		return 0;
	struct flight *flight = flight_find(address_of(iocb));

	if (!flight || flight->flags & REQUEST_BY_RING)
		return 0;
	/* The filesystem tries again under another lock, or goes through the page cache. */
	if (result == -EAGAIN || result == -ENOTBLK)
		request_drop(flight);
	else
		request_end(address_of(iocb), address_of(iocb->ki_filp), result);
	return 0;
}

/* ---- At each tick ---- */

static __always_inline bool may_have_ended(const struct flight *flight, __u64 address,
					   __u64 submitted_ns)
{
	if (flight->flags & REQUEST_MAY_END_UNSEEN)
		return true;
	if (flight->flags & REQUEST_HANDED_OVER)
		return skipped_ns > submitted_ns;
	if (flight->flags & REQUEST_BY_RING) {
		struct io_ring_ctx___async *ring = (void *)flight->ring;

		return !bpf_core_type_exists(struct io_kiocb___async) ||
		       skipped_ns > submitted_ns || *overflow_of(flight->ring) > submitted_ns ||
		       PROBE((struct io_kiocb___async *)address, ctx) != ring ||
		       PROBE(ring, refs.percpu_count_ptr) & PERCPU_REF_DEAD;
	}
	__u32 references = 0;

	if (bpf_core_type_exists(struct aio_kiocb___async))
		bpf_core_read(&references, sizeof(references),
			      &((struct aio_kiocb___async *)address)->ki_refcnt);
	return !references || (__u64)PROBE((struct kiocb *)address, ki_filp) != flight->file;
}

static __always_inline void report_stuck(struct flight *flight, __u64 address, __u64 submitted_ns,
					 const struct file_target *target, int fs)
{
	struct stuck_request *report = bpf_ringbuf_reserve(&request_ring, sizeof(*report), 0);

	if (!report) {
		unreported++;
		return;
	}
	__builtin_memset(report, 0, sizeof(*report));
	report->since_ns = submitted_ns;
	report->io = request_io(flight, address, target);
	report->by_ring = flight->flags & REQUEST_BY_RING;
	report->call.who = flight->who;
	report->call.fs = fs;
	report->call.pid = flight->pid;
	report->call.tid = flight->tid;
	report->call.uid = flight->uid;
	report->call.inspector_gid = flight->inspector_gid;
	report->call.op = flight->op;
	report_file(&report->call, target->inode, target->file, 0);
	if (READ_ONCE(flight->submitted_ns) == submitted_ns)
		bpf_ringbuf_submit(report, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_discard(report, BPF_RB_NO_WAKEUP);
}

/* A request that is old is stuck only if its end could not have been missed. */
__noinline int request_audit(__u64 index)
{
	struct flight *flight = &flights[index % FLIGHTS];
	__u64 submitted_ns = READ_ONCE(flight->submitted_ns);
	__u64 address = READ_ONCE(flight->owner) & ~IN_FLIGHT;
	struct file_target target = {};

	if (!submitted_ns || (__s64)(bpf_ktime_get_ns() - submitted_ns) < REQUEST_STUCK_NS)
		return 0;
	if (may_have_ended(flight, address, submitted_ns)) {
		request_expire(flight, submitted_ns);
		return 0;
	}
	__u64 issued_file = flight->flags & REQUEST_HANDED_OVER
				    ? flight->file
				    : (__u64)PROBE((struct kiocb *)address, ki_filp);

	/* Until its issue a request holds no file, and may be waiting for a socket or a timer. */
	if (!issued_file || flight->flags & REQUEST_MAY_BE_UNISSUED)
		return 0;
	int fs = request_place(&target, issued_file, flight->op);

	if (fs > 0)
		report_stuck(flight, address, submitted_ns, &target, fs);
	else if (request_take(flight, submitted_ns))
		request_release(flight);
	return 0;
}

FLIGHTS_VISITOR(submitted_ns, request_audit)

/* Told whether a hook was skipped since the last time. Returns how many reports found no room. */
SEC("raw_tp")
int iolens_requests(__u64 *args)
{
	if (args[0])
		skipped_ns = bpf_ktime_get_ns();
	unreported = 0;
	flights_visit();
	return unreported;
}
