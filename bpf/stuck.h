/* SPDX-License-Identifier: MIT */
/* Lists the tasks that have been in one call, or blocked outside one, for over a second. */
#ifndef IOLENS_BPF_STUCK_H
#define IOLENS_BPF_STUCK_H

#include <asm/fcntl.h>

#include "bpf/record.h"
#include "bpf/waits.h"

/* Only the daemon's one thread runs the iterator. */
static struct stuck_report stuck;
static struct sleeper unseen;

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

static __always_inline bool asks_for_sync(struct task_struct *task)
{
	struct pt_regs *regs = user_registers(task);
	bool is_32bit = IN_32BIT_CALL(task);
	__u64 number = SYSCALL_NUMBER(regs);

	barrier_var(number);
	return number < SYSCALL_NUMBERS &&
	       syscall_asks_for_sync(regs, syscall_kind_of(number, is_32bit), is_32bit);
}

/* From the file, once the rest of the report is filled in. */
static __noinline enum fs_io io_of_untimed(struct task_struct *task, __u64 file)
{
	if (stuck.call.op != OP_READ && stuck.call.op != OP_WRITE)
		return stuck.call.op == OP_COUNT ? IO_COUNT : IO_NONE;
	if (!stuck.call.fs || !file)
		return IO_COUNT;
	__u32 flags = PROBE((struct file *)file, f_flags);
	struct inode *inode = PROBE((struct file *)file, f_inode);

	if (stuck.call.op == OP_WRITE && (asks_for_sync(task) || flags & O_DSYNC ||
					  inode_is_synchronous(false, inode, PROBE(inode, i_sb))))
		return IO_SYNC;
	if (flags & O_DIRECT)
		return IO_DIRECT;
	if (stuck.call.op == OP_WRITE)
		return IO_BUFFERED;
	/* No hook saw the read begin, so only its present wait can tell. */
	return is_wait_for_data(stuck.waiting, stuck.call.fs) ? IO_UNCACHED : IO_COUNT;
}

/* A transfer is long, and not stuck, for as long as it is getting somewhere. */
static __always_inline bool is_making_progress(struct task_struct *task, const struct call *call,
					       __u64 now)
{
	if (call->op != OP_READ && call->op != OP_WRITE)
		return false;
	return call->state != CALL_SWITCHED || has_progressed(&call->progress, task) ||
	       (__s64)(now - call->progress.at_ns) < (__s64)STUCK_NS;
}

/* The lock may have changed hands since the task went to sleep. */
static __always_inline void name_present_holder(struct task_struct *task)
{
	struct call *home = call_home(task->pid);

	if (stuck.waiting != CAUSE_LOCK)
		stuck.call.holder.pid = 0;
	else if (stuck.call.holder.pid && home && home->lock_tid == task->pid)
		lock_find_holder(&stuck.call.holder, home->lock, home->lock_flags);
}

static __always_inline bool describe_timed(struct task_struct *task, struct call *call, __u64 now)
{
	__u64 start = READ_ONCE(call->start_ns);
	bool switched = call->state == CALL_SWITCHED;
	bool is_away = switched && call->left_ns;

	if ((__s64)(now - start) < (__s64)STUCK_NS || is_making_progress(task, call, now) ||
	    call->signature != syscall_signature(user_registers(task)))
		return false;
	/* An open of a FIFO or a terminal may wait for ever, and so may a transfer to a socket. */
	if ((!call->fs || call->flags & CALL_FEEDS_PEER) &&
	    (!switched || !call->owes_waits || call->sleep_flags & SLEEP_IS_IDLE))
		return false;
	stuck.since_ns = start;
	stuck.episode = start;
	stuck.waiting = !is_away ? CAUSE_CPU : task->__state ? call->waiting : CAUSE_RUNQ;
	stuck.untimed = !call->fs || call->flags & CALL_ASYNC;
	stuck.io = io_of_timed(task, call);
	stuck.call.fs = call->fs ?: call->wait_fs;
	stuck.call.op = call->op;
	stuck.call.holder = call->holder;
	report_file(&stuck.call, call->inode, call->file, call->flags);
	/* The task may have gone on to its next call while we looked. */
	barrier();
	return READ_ONCE(call->start_ns) == start && READ_ONCE(call->state) != CALL_UNTIMED &&
	       READ_ONCE(call->tid) == task->pid;
}

/* A task whose sleeps the switch hook has followed, through any retries. */
static __always_inline bool describe_waiter(struct task_struct *task, struct waiter *waiter,
					    __u64 now)
{
	__u64 start = READ_ONCE(waiter->start_ns);
	__u64 left = READ_ONCE(waiter->left_ns);
	bool sleeps_long = left && (__s64)(now - left) >= (__s64)STUCK_NS && task->__state;

	if (!sleeps_long && !(waiter->stalled && (left || is_in_same_call(waiter, task))))
		return false;
	stuck.since_ns = start;
	stuck.episode = start;
	stuck.waiting = waiter->waiting;
	stuck.untimed = true;
	stuck.call.fs = waiter->fs;
	stuck.call.wait_call = waiter->call;
	stuck.call.op = kind_of_wait_call(waiter->call).op;
	stuck.call.holder = waiter->holder;
	report_waiters_file(&stuck.call, waiter);
	stuck.io = io_of_untimed(task, waiter->file);
	barrier();
	return waiter_find(task->pid) == waiter && READ_ONCE(waiter->start_ns) == start;
}

/* A task that went to sleep unseen: before the daemon started, or with `waits` off. */
static __always_inline bool describe_unseen(struct task_struct *task, __u64 now)
{
	if (!is_blocking_state(task->__state) || task->flags & PF_KTHREAD)
		return false;
	__u64 sleeps = task->nvcsw;
	__s64 asleep = time_asleep(task);

	if (asleep < (__s64)STUCK_NS)
		return false;
	sleeper_begin(&unseen, task, TASK_UNINTERRUPTIBLE);
	sleeper_take_call(&unseen, task, SLEEPING(task)->SAVED_STACK_POINTER);
	sleeper_read_stack(&unseen, bpf_get_task_stack(task, unseen.frames, ALL_FRAMES * 8, 0),
			   task->pid);
	sleeper_find_place(&unseen);
	enum cause cause = sleeper_cause(&unseen);

	if (sleep_flags_of(&unseen, cause) & SLEEP_IS_IDLE)
		return false;
	stuck.since_ns = now - asleep;
	stuck.episode = sleeps;
	stuck.waiting = cause;
	stuck.untimed = true;
	stuck.call.fs = unseen.fs;
	stuck.call.wait_call = unseen.call;
	stuck.call.op = unseen.op;
	lock_find_holder(&stuck.call.holder, unseen.lock, unseen.lock_flags);
	report_file(&stuck.call, unseen.fs ? unseen.place.inode : 0, unseen.place.file, 0);
	stuck.io = io_of_untimed(task, unseen.place.file);
	return READ_ONCE(task->nvcsw) == sleeps;
}

SEC("iter/task")
int iolens_stuck(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;
	struct call *home = task ? call_home(task->pid) : NULL;

	if (!task || !home)
		return 0;
	struct call *call = call_find_from(home, task->pid);
	struct waiter *waiter = home->waiters ? waiter_find(task->pid) : NULL;

	if (!call) {
		/* Or clang 19 tests both pointers with one OR, which the verifier refuses. */
		barrier_var(waiter);
		if (!waiter && !is_blocking_state(task->__state))
			return 0;
	}
	__u64 now = bpf_ktime_get_ns();
	bool is_stuck;

	report_identity(&stuck.call, task);
	if (call && call->state != CALL_UNTIMED && shared.split_calls)
		is_stuck = describe_timed(task, call, now);
	else if (waiter && waiter->born == task->start_time)
		is_stuck = describe_waiter(task, waiter, now);
	else
		is_stuck = describe_unseen(task, now);
	if (is_stuck) {
		name_present_holder(task);
		bpf_seq_write(iterator->meta->seq, &stuck, sizeof(stuck));
	}
	return 0;
}

#endif
