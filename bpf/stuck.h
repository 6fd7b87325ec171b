/* SPDX-License-Identifier: MIT */
/* Lists the tasks that have been in one call, or in uninterruptible sleep, for over a second. */
#ifndef IOLENS_BPF_STUCK_H
#define IOLENS_BPF_STUCK_H

#include <asm/fcntl.h>

#include "bpf/descriptors.h"
#include "bpf/record.h"
#include "bpf/sleep_causes.h"

#define STUCK_NS 1000000000ULL

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define PF_KTHREAD 0x00200000

/* Only the daemon's one thread runs the iterator. */
static struct stuck_report stuck;

static __always_inline bool is_uninterruptible(struct task_struct *task)
{
	return (task->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* From the scheduler's own stamps, so that it holds for a task that hung before we started. */
static __always_inline __s64 time_asleep(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	__u64 now = bpf_get_current_task_btf()->se.cfs_rq->rq->clock;
	struct rq *queue = task->se.cfs_rq->rq;

	/* The queue of an idle CPU stops its clocks; `clock_task` also leaves out stolen time. */
	if (task->se.exec_start)
		return (queue->clock_task - task->se.exec_start) + (now - queue->clock);
	if (!bpf_core_field_exists(task->sched_info.last_arrival))
		return 0;
	return now - task->sched_info.last_arrival -
	       (task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime);
}

static __always_inline enum fs_io io_of_timed(struct task_struct *task, const struct call *call)
{
	if (call->io != IO_CACHED)
		return call->io;
	bool waited = call->state == CALL_SWITCHED &&
		      (has_waited_for_data(call) || is_wait_for_data(call->waiting, call->fs));

	return waited || bytes_read_by(task) != call->read_bytes ? IO_UNCACHED : IO_CACHED;
}

/* From the descriptor, once the rest of the report is filled in. */
static __always_inline enum fs_io io_of_untimed(const struct file_target *target,
						bool asks_for_sync)
{
	if (stuck.call.op != OP_READ && stuck.call.op != OP_WRITE)
		return stuck.call.op == OP_COUNT ? IO_COUNT : IO_NONE;
	if (!stuck.call.fs)
		return IO_COUNT;
	__u32 flags = PROBE((struct file *)target->file, f_flags);

	if (stuck.call.op == OP_WRITE &&
	    (asks_for_sync || flags & O_DSYNC ||
	     inode_is_synchronous(false, (void *)target->inode, (void *)target->sb)))
		return IO_SYNC;
	if (flags & O_DIRECT)
		return IO_DIRECT;
	if (stuck.call.op == OP_WRITE)
		return IO_BUFFERED;
	/* No hook saw the read begin, so only its present wait can tell. */
	return is_wait_for_data(stuck.waiting, stuck.call.fs) ? IO_UNCACHED : IO_COUNT;
}

static __always_inline bool describe_timed(struct task_struct *task, struct call *call, __u64 now)
{
	__u64 start = READ_ONCE(call->start_ns);

	if (call->state == CALL_UNTIMED || (__s64)(now - start) < (__s64)STUCK_NS ||
	    call->signature != syscall_signature(user_registers(task)))
		return false;
	/* An open of a FIFO or a terminal may wait for ever, and interruptibly. */
	if ((!call->fs || call->flags & CALL_FEEDS_PEER) && !is_uninterruptible(task))
		return false;
	stuck.since_ns = start;
	stuck.episode = start;
	stuck.waiting = call->state != CALL_SWITCHED || !call->left_ns ? CAUSE_CPU
			: task->__state                                ? call->waiting
								       : CAUSE_RUNQ;
	stuck.io = io_of_timed(task, call);
	stuck.call.fs = call->fs;
	stuck.call.op = call->op;
	report_file(&stuck.call, call->inode, call->file, call->flags);
	/* The task may have gone on to its next call while we looked. */
	barrier();
	return READ_ONCE(call->start_ns) == start && READ_ONCE(call->state) != CALL_UNTIMED &&
	       READ_ONCE(call->tid) == task->pid;
}

/* A task that hangs where no hook has seen it: on a frozen filesystem, a lock or a lookup. */
static __always_inline bool describe_untimed(struct task_struct *task, __u64 now)
{
	if (!is_uninterruptible(task) || task->flags & PF_KTHREAD)
		return false;
	__u64 sleeps = task->nvcsw;
	__s64 asleep = time_asleep(task);

	if (asleep < (__s64)STUCK_NS)
		return false;
	struct pt_regs *regs = user_registers(task);
	bool is_32bit = IN_32BIT_CALL(task);
	__u64 number = SYSCALL_NUMBER(regs);
	enum syscall_kind kind = SYSCALL_OTHER;

	barrier_var(number);
	if (number < SYSCALL_NUMBERS)
		kind = syscall_kind_of(number, is_32bit);
	/* The parent of a vfork sleeps like this by design. */
	if (kind == SYSCALL_FORK)
		return false;
	struct file_target target = {};
	struct sleep_stack stack;
	int fs = 0;

	stuck.call.op = syscall_op(kind);
	if (kind != SYSCALL_OTHER && kind <= SYSCALL_LAST_BY_DESCRIPTOR)
		fs = target_of_descriptor(false, &target, task, SYSCALL_ARG0(regs, is_32bit),
					  stuck.call.op);
	stuck.call.fs = fs > 0 ? fs : 0;
	stuck.since_ns = now - asleep;
	stuck.episode = sleeps;
	report_file(&stuck.call, fs > 0 ? target.inode : 0, target.file, 0);
	bpf_get_task_stack(task, &stack, sizeof(stack), 0);
	stuck.waiting = sleep_cause(&stack, is_in_iowait(task), stuck.call.fs);
	stuck.io = io_of_untimed(&target, syscall_asks_for_sync(regs, kind, is_32bit));
	return READ_ONCE(task->nvcsw) == sleeps;
}

SEC("iter/task")
int iolens_stuck(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;

	if (!task)
		return 0;
	struct call *call = call_find(task->pid);

	if (!call && !is_uninterruptible(task))
		return 0;
	__u64 now = bpf_ktime_get_ns();

	if (call ? describe_timed(task, call, now) : describe_untimed(task, now)) {
		report_task(&stuck.call, task);
		bpf_seq_write(iterator->meta->seq, &stuck, sizeof(stuck));
	}
	return 0;
}

#endif
