/* SPDX-License-Identifier: MIT */
/* The record of each task's running call, and the split of its time off the CPU. */
#ifndef IOLENS_BPF_CALLS_H
#define IOLENS_BPF_CALLS_H

#include "bpf/registers.h"
#include "bpf/shared.h"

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
	if (READ_ONCE(home->tid) == tid)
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

__noinline int call_unspill(__u32 tid)
{
	struct call *home = call_home(tid);

	if (home)
		__sync_fetch_and_add(&home->spilled, -1);
	return 0;
}

static __always_inline void call_release(struct call *call)
{
	WRITE_ONCE(call->state, CALL_UNTIMED);
	if (unlikely(call->away_from_home)) {
		call->away_from_home = false;
		call_unspill(call->tid);
	}
	STORE_RELEASE(call->tid, 0);
}

/* For a call that has ended without our seeing it. */
static __always_inline void call_count_missed_exit(struct call *call)
{
	WRITE_ONCE(call->state, CALL_UNTIMED);
	if (call->fs)
		count_loss(COLLECTOR_FS, LOSS_NO_EXIT);
}

static __always_inline __u64 run_delay_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

/* The scheduler adds a wait to run_delay only after the switch, so the split is made later. */
static __always_inline void call_settle_wait(struct call *call, __u64 run_delay)
{
	__u64 away = call->away_ns;
	__u64 queued = run_delay - call->run_delay;
	__u64 waiting = call->waiting;

	if (queued > away)
		queued = away;
	call->cause_ns[CAUSE_RUNQ] += queued;
	barrier_var(waiting);
	if (waiting < CAUSE_COUNT)
		call->cause_ns[waiting] += away - queued;
	call->away_ns = 0;
	call->run_delay = run_delay;
}

#endif
