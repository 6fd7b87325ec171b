/* SPDX-License-Identifier: MIT */
/* The record of each task's running call, and the split of its time off the CPU. */
#ifndef IOLENS_BPF_CALLS_H
#define IOLENS_BPF_CALLS_H

#include "bpf/wait_report.h"

SHARED_ARRAY(calls, struct call);

#define CALL_PROBES 16
/* The `frame` of a call that is timed at the system call: every hook is inside it. */
#define FRAME_OF_SYSCALL (~0ULL)

static __always_inline struct call *call_home(__u32 tid)
{
	return array_at(&calls, tid % CALL_SLOTS);
}

/* The spill slot that `holder` holds, which becomes tid's; or -1. Holder 0 looks for a free one. */
__noinline int call_spill_slot(__u32 tid, __u32 holder)
{
#pragma nounroll
	for (__u32 probe = 1; probe <= CALL_PROBES; probe++) {
		__u32 index = (tid + probe * 509) % CALL_SLOTS;
		struct call *call = array_at(&calls, index);

		if (call && READ_ONCE(call->tid) == holder &&
		    __sync_val_compare_and_swap(&call->tid, holder, tid) == holder)
			return index;
	}
	return -1;
}

static __always_inline struct call *call_find_from(struct call *home, __u32 tid)
{
	if (likely(READ_ONCE(home->tid) == tid))
		return home;
	if (likely(!READ_ONCE(home->spilled)))
		return NULL;
	return array_at(&calls, call_spill_slot(tid, tid));
}

static __always_inline struct call *call_find(__u32 tid)
{
	struct call *home = call_home(tid);

	return home ? call_find_from(home, tid) : NULL;
}

/* Like call_find(), but takes a slot if the task has none; its state is then CALL_UNTIMED. */
static __always_inline struct call *call_find_or_take(__u32 tid)
{
	struct call *home = call_home(tid);

	if (!home)
		return NULL;
	struct call *call = unlikely(READ_ONCE(home->spilled)) ? call_find_from(home, tid) : NULL;

	if (unlikely(call))
		return call;
	__u32 holder = __sync_val_compare_and_swap(&home->tid, 0, tid);

	barrier_var(holder);
	if (likely(!holder) || holder == tid)
		return home;
	call = array_at(&calls, call_spill_slot(tid, 0));
	if (call) {
		call->away_from_home = true;
		__sync_fetch_and_add(&home->spilled, 1);
	}
	return call;
}

/* For a call that has ended without our seeing it. */
static __always_inline void call_count_missed_exit(struct call *call)
{
	WRITE_ONCE(call->state, CALL_UNTIMED);
	call->owes_waits = false;
	if (call->fs)
		count_loss(COLLECTOR_FS, LOSS_NO_EXIT);
}

static __always_inline __u64 run_delay_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

/* The scheduler adds a wait to run_delay only after the switch, so the split is made later. */
static __always_inline void call_split_last_sleep(struct call *call, __u64 run_delay)
{
	__u64 away = call->away_ns;
	__u64 queued = call->sleep_flags & SLEEP_WAS_MOVED ? 0 : run_delay - call->run_delay;
	__u64 waiting = call->waiting;

	if (queued > away)
		queued = away;
	__u64 served = time_at_disk(call->served_ns, queued, away);

	call->cause_ns[CAUSE_RUNQ] += queued;
	call->cause_ns[CAUSE_DISK] += served;
	if (call->sleep_flags & SLEEP_IS_IDLE)
		call->idle_ns += away - queued;
	barrier_var(waiting);
	if (waiting < CAUSE_COUNT)
		call->cause_ns[waiting] += away - queued - served;
	call->away_ns = 0;
	call->served_ns = 0;
	call->run_delay = run_delay;
}

/* For a call that is being recorded: its waits are now its own. */
static __always_inline void call_settle_wait(struct call *call, __u64 run_delay)
{
	call_split_last_sleep(call, run_delay);
	call->owes_waits = false;
}

/* The sleeps of a call that was not recorded after all are waits: one for each cause. */
static __always_inline void call_hand_back_waits(struct call *call)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 fs = call->fs ?: call->wait_fs;
	__u64 blocked = 0;

	if (!shared.wait_states || !has_own_waits(task))
		return;
	call_split_last_sleep(call, run_delay_of(task));
	call->cause_ns[CAUSE_OTHER] -= call->idle_ns;
#pragma nounroll
	for (__u32 cause = CAUSE_RUNQ + 1; cause < CAUSE_COUNT; cause++) {
		blocked += call->cause_ns[cause];
		count_wait(NULL, fs, call->wait_call, cause, call->cause_ns[cause]);
	}
	__u64 now = bpf_ktime_get_ns();
	struct slow_report *report = slow_wait_begin(fs, call->wait_call, now, blocked);

	if (!report)
		return;
	slow_wait_set_times(report, call->cause_ns, now - call->start_ns - call->idle_ns);
	report->call.holder = call->holder;
	report_file(&report->call, call->fs ? call->inode : 0, call->file, call->flags);
	slow_wait_send(report);
}

__noinline int call_tidy(struct call *call)
{
	if (!call)
		return 0;
	struct call *home = call_home(call->tid);

	if (call->owes_waits)
		call_hand_back_waits(call);
	if (call->away_from_home && home)
		__sync_fetch_and_add(&home->spilled, -1);
	call->needs_tidying = 0;
	return 0;
}

/* Only its own task may release a call, and only once that is CALL_UNTIMED. */
static __always_inline void call_release(struct call *call)
{
	if (unlikely(call->needs_tidying))
		call_tidy(call);
	STORE_RELEASE(call->tid, 0);
}

/* Says who made a timed call, in which system call, and who held the lock that it waited for. */
static __always_inline void report_task(struct call_report *report, struct task_struct *task)
{
	struct call *call = call_find(task->pid);

	report_identity(report, task);
	if (call && call->cause_ns[CAUSE_LOCK])
		report->holder = call->holder;
}

#endif
