/* SPDX-License-Identifier: MIT */
/* Times a filesystem call. Every hook method is only another way into these functions. */
#ifndef IOLENS_BPF_RECORD_H
#define IOLENS_BPF_RECORD_H

#include <asm/errno.h>

#include "bpf/calls.h"
#include "bpf/filesystems.h"
#include "bpf/report.h"
#include "bpf/rows.h"
#include "bpf/usage.h"

RING(slow_ring, 512 * 1024);

#define SB_SYNCHRONOUS 16
#define S_SYNC 1

static __always_inline __u64 bytes_read_by(struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.read_bytes) ? task->ioac.read_bytes : 0;
}

static __always_inline bool has_read(const struct call *call, struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.read_bytes) &&
	       task->ioac.read_bytes != call->read_bytes;
}

/* `chattr +S` and `mount -o sync` make every write a synchronous one. */
static __always_inline bool inode_is_synchronous(bool typed, struct inode *inode,
						 struct super_block *sb)
{
	return FIELD(typed, inode, i_flags) & S_SYNC || FIELD(typed, sb, s_flags) & SB_SYNCHRONOUS;
}

/* Whether a read that waited for this went to the backing store. A FUSE server counts as that. */
static __always_inline bool is_wait_for_data(enum cause cause, __u32 fs)
{
	return cause == CAUSE_DISK || cause == CAUSE_NETWORK || cause == CAUSE_FUSE ||
	       cause == CAUSE_THROTTLE || cause == CAUSE_MEMORY ||
	       (cause == CAUSE_OTHER && FS_HANDLE_TYPE(fs) == FS_FUSE);
}

static __always_inline bool has_waited_for_data(const struct call *call)
{
	return call->cause_ns[CAUSE_DISK] | call->cause_ns[CAUSE_NETWORK] |
		       call->cause_ns[CAUSE_FUSE] | call->cause_ns[CAUSE_THROTTLE] |
		       call->cause_ns[CAUSE_MEMORY] ||
	       (call->cause_ns[CAUSE_OTHER] && is_wait_for_data(CAUSE_OTHER, call->fs));
}

/* The last step of an entry hook, once the call's fields are filled in. */
static __always_inline void call_start(struct call *call)
{
	barrier();
	WRITE_ONCE(call->state, CALL_RUNNING);
	WRITE_ONCE(call->start_ns, bpf_ktime_get_ns());
	/* Preempted just now: that wait may lie before the start, so start again. */
	if (unlikely(READ_ONCE(call->state) != CALL_RUNNING)) {
		WRITE_ONCE(call->state, CALL_RUNNING);
		WRITE_ONCE(call->start_ns, bpf_ktime_get_ns());
	}
}

static __always_inline __u64 slow_threshold(enum fs_op op)
{
	return shared.slow_ns[LOW_BITS(op, OP_BITS)];
}

__noinline int report_slow_call(struct call *call, __u64 now, __s64 result)
{
	if (!call)
		return 0;
	if (!budget_allows(&shared.slow_budgets[call->fs % SLOW_BUDGETS], now,
			   now - call->start_ns)) {
		count_loss(LOSS_OF_SLOW, LOSS_RATE_LIMIT);
		return 0;
	}
	struct slow_report *report = bpf_ringbuf_reserve(&slow_ring, sizeof(*report), 0);

	if (!report) {
		count_loss(LOSS_OF_SLOW, LOSS_RING_FULL);
		return 0;
	}
	report->end_ns = now;
	report->result = result;
	report->io = call->io;
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		report->cause_ns[cause] = call->cause_ns[cause];
	report->call.fs = call->fs;
	report->call.op = call->op;
	report_task(&report->call, bpf_get_current_task_btf());
	report_file(&report->call, call->inode, call->file, call->flags);
	bpf_ringbuf_submit(report, wake_when_filling(&slow_ring));
	return 0;
}

static __always_inline __u64 fs_row_what(__u32 fs, enum fs_op op, enum fs_row_kind kind,
					 __u32 outcome)
{
	return ROW_WHAT(COLLECTOR_FS, kind, FS_DETAIL(op, outcome), fs) | ROW_ON_FILESYSTEM;
}

__noinline int count_fs_event(__u64 what)
{
	struct row_key key = { .what = what };

	who_is_running(&key.who);
	row_add(&key, NO_BUCKET, 0, 1);
	return 0;
}

static __always_inline void count_failure(const struct call *call, __s64 result)
{
	count_fs_event(
		fs_row_what(call->fs, call->op, FS_ROW_ERRORS, LOW_BITS(-result, ERRNO_BITS)));
}

/* Fills in cause_ns, which then adds up to the duration. */
__noinline int call_split_time(struct call *call, __u64 duration, __u32 switched)
{
	if (!call)
		return 0;
	if (switched)
		call_settle_wait(call, run_delay_of(bpf_get_current_task_btf()));
	else
		__builtin_memset(call->cause_ns, 0, sizeof(call->cause_ns));
	for (int cause = CAUSE_CPU + 1; cause < CAUSE_COUNT; cause++) {
		if (call->cause_ns[cause] > duration)
			call->cause_ns[cause] = duration;
		duration -= call->cause_ns[cause];
	}
	call->cause_ns[CAUSE_CPU] = duration;
	return 0;
}

/*
 * If its exit and the next call's entry were both skipped, this exit belongs to that later call.
 * Tasks are also pinned for other reasons, so this holds only while the kernel is seen to skip.
 */
static __always_inline bool pair_is_unsure(const struct call *call)
{
	return call->exposure >= 2 &&
	       shared.lost[COLLECTOR_FS][LOSS_NO_EXIT] != shared.no_exit_baseline &&
	       shared.methods[FS_HANDLE_TYPE(call->fs)] != HOOKS_KPROBE;
}

/* An answer to a question, which programs ask all day, and no sign of trouble. */
static __always_inline bool is_routine_answer(const struct call *call, __s64 result)
{
	if (result == -ENOENT)
		return call->op == OP_LOOKUP;
	if (result == -EEXIST)
		return call->op == OP_MKDIR || call->op == OP_CREATE || call->op == OP_RMDIR;
	if (result == -ENOTEMPTY)
		return call->op == OP_RMDIR;
	return result == -EOPNOTSUPP && call->op == OP_FALLOCATE;
}

/* A call that left its CPU, failed or was slow; and every call while usage is wanted. */
__noinline int record_eventful_call(struct call *call, __u64 now, __s64 result, __u32 switched)
{
	if (!call)
		return 0;
	if (switched && pair_is_unsure(call)) {
		count_loss(COLLECTOR_FS, LOSS_UNSURE_PAIR);
		return 0;
	}
	__u64 duration = now - call->start_ns;

	if (is_routine_answer(call, result))
		result = 0;
	call_split_time(call, duration, switched);
	if (call->io == IO_CACHED &&
	    (has_read(call, bpf_get_current_task_btf()) || has_waited_for_data(call)))
		call->io = IO_UNCACHED;
	struct row_key key = { .what = fs_row_what(call->fs, call->op, FS_ROW_CALLS, call->io) };

	who_is_running(&key.who);
	struct kernel_row *row = array_at(&rows, row_search_or_fold(&key, bucket_of(duration)));

	if (row) {
		for (int cause = 0; cause < CAUSE_COUNT; cause++)
			row->values[cause] += call->cause_ns[cause];
		if (result > 0)
			row->values[FS_VALUE_BYTES] += result;
		row_release(row);
	}
	if (shared.usage_wanted)
		usage_count(call, result, &key);
	if (result < 0)
		count_failure(call, result);
	if (duration >= slow_threshold(call->op))
		report_slow_call(call, now, result);
	return 0;
}

/*
 * The first step of an exit hook. `now` must be read before the call stops being timed, and again
 * after it if the task was away, so that every wait lies between the start and the end.
 */
static __always_inline __u64 call_stop(struct call *call, bool *switched)
{
	__u64 now = bpf_ktime_get_ns();

	*switched = READ_ONCE(call->state) == CALL_SWITCHED;
	WRITE_ONCE(call->state, CALL_UNTIMED);
	return unlikely(*switched) ? bpf_ktime_get_ns() : now;
}

/*
 * `result` is a negative errno, the bytes of a read or write, or 0. `hot` is a constant: whether a
 * few instructions in each call matter more than the time that the program takes to load.
 */
static __always_inline void call_record(struct call *call, enum fs_op op, struct task_struct *task,
					__u64 now, __s64 result, bool switched, bool hot)
{
	__u64 duration = now - call->start_ns;

	if (unlikely(switched || result < 0 ||
		     duration >= shared.eventful_ns[LOW_BITS(op, OP_BITS)] ||
		     (call->io == IO_CACHED && has_read(call, task)))) {
		record_eventful_call(call, now, result, switched);
		return;
	}
	struct row_key key;

	key.what = fs_row_what(call->fs, op, FS_ROW_CALLS, call->io);
	if (hot)
		who_is(&key.who, task);
	else
		who_is_running(&key.who);
	struct kernel_row *row = row_take(&key, bucket_of(duration));

	if (row) {
		row->values[CAUSE_CPU] += duration;
		row->values[FS_VALUE_BYTES] += result;
		row_release(row);
	}
}

#endif
