/* SPDX-License-Identifier: MIT */
/* The one sched_switch program: the waits inside and outside timed calls, and the run queue. */
#ifndef IOLENS_BPF_SWITCH_H
#define IOLENS_BPF_SWITCH_H

#include "bpf/waits.h"

SHARED_ARRAY(cpus, struct cpu_state);

#define CGROUP_DEPTH 8
#define SOME_LOCAL_FS (FS_EXT4 << FS_NUMBER_BITS | 1)

/* ---- Waits inside calls ---- */

/* Each task that is pinned here may make the kernel skip one of this call's hooks. */
static __always_inline void expose(struct call *call, const struct cpu_state *cpu)
{
	if (call->exposure < 2)
		call->exposure += cpu->pinned;
}

/*
 * A read that waits for I/O is the commonest sleep, and needs no stack: reads are not throttled for
 * dirty pages, write no journal, and meet other throttles only while they submit a request.
 */
static __always_inline bool is_plain_read(const struct call *call, const struct sleeper *sleeper,
					  struct task_struct *task)
{
	return sleeper->in_iowait && call->op == OP_READ && !SLEEPING(task)->bio_list;
}

static __always_inline void call_sleeps(__u64 *args, struct call *call, __u32 state)
{
	struct task_struct *task = (struct task_struct *)args[1];
	struct sleeper *sleeper = array_at(&sleepers, 0);

	if (!sleeper)
		return;
	sleeper_begin(sleeper, task, state);
	if (!is_plain_read(call, sleeper, task))
		sleeper_read_own_stack(sleeper, args, NEAR_FRAMES);
	if (call->fs) {
		sleeper->call = wait_call_of(task);
		sleeper->fs = call->fs;
		sleeper->place.sb = (__u64)PROBE((struct inode *)call->inode, i_sb);
	} else if (!sleeper->interruptible || sleeper->signs & SIGN(CAUSE_FUSE)) {
		/* The syscall method learns a path's filesystem late, or never. */
		sleeper_take_call(sleeper, task, address_of(args));
		sleeper->is_current = true;
		sleeper_find_place(sleeper);
		call->wait_fs = sleeper->fs ?: call->wait_fs;
		/* It is taken for a local one, and place_late() moves the time if it is not. */
		sleeper->fs = sleeper->fs ?: SOME_LOCAL_FS;
	}
	sleeper->op = call->op;
	enum cause cause = sleeper_cause(sleeper);

	call->waiting = cause;
	call->io_limit = sleeper->io_limit;
	call->sleep_flags = sleep_flags_of(sleeper, cause);
	if (call->sleep_flags & SLEEP_IS_IDLE)
		return;
	call->owes_waits = true;
	call->wait_call = sleeper->call;
	if (cause == CAUSE_LOCK)
		lock_find_holder(&call->holder, sleeper->lock, sleeper->lock_flags);
}

static __always_inline void call_first_leaves_cpu(struct call *call, struct task_struct *task,
						  const struct cpu_state *cpu)
{
	__builtin_memset(call->cause_ns, 0, sizeof(call->cause_ns));
	call->away_ns = call->idle_ns = call->served_ns = 0;
	call->holder.pid = 0;
	call->wait_fs = 0;
	call->owes_waits = false;
	call->exposure = cpu->pinned;
	progress_mark(&call->progress, task, call->left_ns);
	call->state = CALL_SWITCHED;
}

/* Returns whether the call is still being timed. */
static __noinline bool call_leaves_cpu(__u64 *args, struct call *call, const struct cpu_state *cpu)
{
	struct task_struct *task = (struct task_struct *)args[1];
	bool preempted = (__u8)args[0];
	__u32 state = task->__state;

	if (call->state == CALL_UNTIMED)
		return false;
	bool has_ended = address_of(args) > call->frame ||
			 call->signature != syscall_signature(user_registers(task));
	/*
	 * A task preempted inside a BPF program may be in its own exit hook, which is still using
	 * the record. Releasing that here would count the call twice.
	 */
	bool maybe_in_hook = preempted && bpf_core_field_exists(task->migration_disabled) &&
			     task->migration_disabled >= cpu->pin_floor;

	if (state == TASK_DEAD || (has_ended && !maybe_in_hook)) {
		call_count_missed_exit(call);
		call_release(call);
		return false;
	}
	call->left_ns = bpf_ktime_get_ns();
	if (call->state == CALL_RUNNING)
		call_first_leaves_cpu(call, task, cpu);
	else if (has_progressed(&call->progress, task))
		progress_mark(&call->progress, task, call->left_ns);
	call_split_last_sleep(call, run_delay_of(task));
	call->waiting = CAUSE_RUNQ;
	call->sleep_flags = 0;
	call->io_limit = 0;
	if (!preempted && state)
		call_sleeps(args, call, state);
	return true;
}

static __noinline void call_gets_cpu(struct call *call, const struct cpu_state *cpu,
				     bool moved_asleep)
{
	if (call->state != CALL_SWITCHED)
		return;
	__u64 now = bpf_ktime_get_ns();

	call->away_ns = now - call->left_ns;
	call->left_ns = 0;
	call->served_ns = time_since_release(call->io_limit);
	if (moved_asleep)
		call->sleep_flags |= SLEEP_WAS_MOVED;
	if (call->sleep_flags & SLEEP_ENDS_IN_PROGRESS && call->away_ns < STUCK_NS)
		call->progress.at_ns = now;
	if (call->flags & CALL_FEEDS_PEER && call->sleep_flags & SLEEP_IS_IDLE) {
		call->start_ns += call->away_ns;
		call->progress.at_ns = now;
		call->away_ns = 0;
	}
	expose(call, cpu);
}

/*
 * A task that is preempted inside a BPF program stays pinned to its CPU, and until it runs again
 * the kernel skips that program there. Some kernels also pin `prev` for this very program.
 */
static __always_inline void track_pinned(struct cpu_state *cpu, struct task_struct *prev,
					 struct task_struct *next)
{
	if (!bpf_core_field_exists(prev->migration_disabled))
		return;
	__u16 pins = prev->migration_disabled + 1;

	if (unlikely(pins != cpu->pin_floor)) {
		if (cpu->pin_floor && pins > cpu->pin_floor)
			cpu->pinned++;
		else
			cpu->pin_floor = pins;
	}
	if (unlikely(cpu->pinned) && next->migration_disabled)
		cpu->pinned--;
}

/* ---- The run queue ---- */

__noinline int has_been_throttled(__u64 address)
{
	struct task_group *group = (void *)address;

	if (!bpf_core_field_exists(group->cfs_bandwidth.nr_throttled))
		return false;
	for (int depth = 0; depth < CGROUP_DEPTH && group; depth++) {
		if (PROBE(group, cfs_bandwidth.nr_throttled))
			return true;
		group = PROBE(group, parent);
	}
	return group != NULL;
}

/* Counts the running task's wait for this run, and its CPU time since the last charge. */
static __always_inline void charge(struct cpu_state *cpu, struct task_struct *task)
{
	__u64 runtime = task->se.sum_exec_runtime;
	struct row_key key;

	key.what = ROW_WHAT(COLLECTOR_SCHED, 0, 0, 0);
	who_is(&key.who, task);
	struct kernel_row *row = row_take(&key, cpu->waited ? bucket_of(cpu->wait_ns) : NO_BUCKET);

	if (row) {
		/* Once a row: it tells the daemon which cgroups' cpu.stat is worth reading. */
		if (unlikely(!row->values[SCHED_CPU_NS]) &&
		    bpf_core_field_exists(task->sched_task_group))
			row->values[SCHED_THROTTLED] =
				has_been_throttled(address_of(task->sched_task_group));
		row->values[SCHED_WAIT_NS] += cpu->wait_ns;
		row->values[SCHED_CPU_NS] += runtime - cpu->charged_runtime;
		row_release(row);
	}
	cpu->charged_runtime = runtime;
	cpu->waited = false;
	cpu->wait_ns = 0;
}

/* A mark is one word, since tasks that share a home slot write it from different CPUs. */
#define MARK_DELAY_BITS 54
#define MARK_DELAY_MASK ((1ULL << MARK_DELAY_BITS) - 1)
#define TID_BITS 22
_Static_assert(TID_BITS - CALL_SLOT_BITS < 64 - MARK_DELAY_BITS, "a mark says whose it is");

static __always_inline __u64 delay_mark(__u32 tid, __u64 run_delay)
{
	return (__u64)((tid >> CALL_SLOT_BITS) + 1) << MARK_DELAY_BITS |
	       (run_delay & MARK_DELAY_MASK);
}

static __always_inline void note_arrival(struct cpu_state *cpu, struct task_struct *task, __u32 tid,
					 const struct call *home, bool moved_asleep)
{
	__u64 queued = task->sched_info.last_queued;

	cpu->charged_runtime = task->se.sum_exec_runtime;
	cpu->waited = queued != 0;
	cpu->wait_ns = 0;
	if (!queued || moved_asleep)
		return;
	/* last_queued is on the run queue's clock, and restarts when the task migrates. */
	__s64 wait = task->se.cfs_rq->rq->clock - queued;
	__u64 run_delay = task->sched_info.run_delay;
	__u64 on_other_cpus = delay_mark(tid, run_delay) - READ_ONCE(home->delay_mark);

	if (wait < 0)
		wait = 0;
	if (unlikely(on_other_cpus)) {
		if (!task->sched_info.pcount)
			wait += run_delay;
		else if (on_other_cpus <= run_delay)
			wait += on_other_cpus;
	}
	cpu->wait_ns = wait;
}

static __always_inline bool can_see_run_queue(void)
{
	return bpf_core_field_exists(struct task_struct, sched_info.last_queued) &&
	       bpf_core_field_exists(struct sched_entity, cfs_rq);
}

#define STOPPER_PRIORITY 0

/*
 * With delayed dequeue a sleeping task can stay on its run queue. If it is moved from there, the
 * scheduler counts the rest of its sleep as a wait for a CPU, and the true wait is not known.
 */
SEC("tp_btf/sched_migrate_task")
int iolens_migrate(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];

	if (!bpf_core_field_exists(SLEEPING(task)->se.sched_delayed) ||
	    !SLEEPING(task)->se.sched_delayed)
		return 0;
	/*
	 * The stopper moves a task that asked for it, and wakes it at once: that wait is true. One
	 * in an interruptible sleep did not ask, and only fell asleep before the stopper came.
	 */
	if (SLEEPING(bpf_get_current_task_btf())->prio == STOPPER_PRIORITY &&
	    task->__state & TASK_UNINTERRUPTIBLE)
		return 0;
	struct call *home = call_home(task->pid);

	if (home)
		home->moved_asleep = task->pid;
	return 0;
}

/* Returns whether the task was moved in its sleep. */
static __noinline bool attend_to_arrival(struct task_struct *task, struct call *home)
{
	bool moved_asleep = home->moved_asleep == task->pid;

	if (moved_asleep)
		home->moved_asleep = 0;
	if (home->waiters)
		waiter_gets_cpu(task, moved_asleep);
	return moved_asleep;
}

SEC("tp_btf/sched_switch")
int iolens_switch(__u64 *args)
{
	struct task_struct *prev = (struct task_struct *)args[1];
	struct task_struct *next = (struct task_struct *)args[2];
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	__u32 tid = prev->pid;
	struct call *home = call_home(tid);

	if (!cpu || !home)
		return 0;
	if (tid) {
		struct call *call = call_find_from(home, tid);
		bool in_timed_call = call && call_leaves_cpu(args, call, cpu);

		if (unlikely(home->waiters || prev->__state & shared.wait_states))
			waiter_leaves_cpu(args, home, in_timed_call);
		if (can_see_run_queue() && shared.run_queue) {
			if (likely(cpu->known && cpu->tid == tid))
				charge(cpu, prev);
			else if (cpu->known) /* the switch that began this run was not seen */
				count_loss(COLLECTOR_SCHED, LOSS_NO_ENTRY);
			WRITE_ONCE(home->delay_mark, delay_mark(tid, prev->sched_info.run_delay));
		}
	}
	track_pinned(cpu, prev, next);
	tid = next->pid;
	home = call_home(tid);
	cpu->tid = tid;
	cpu->known = shared.run_queue;
	cpu->switches++;
	if (tid && home) {
		struct call *call = call_find_from(home, tid);
		bool moved_asleep =
			unlikely(home->needs_attention) && attend_to_arrival(next, home);

		if (call)
			call_gets_cpu(call, cpu, moved_asleep);
		if (can_see_run_queue() && cpu->known)
			note_arrival(cpu, next, tid, home, moved_asleep);
	}
	return 0;
}

/* The daemon runs this on a CPU whose task has not left it for a whole tick. */
SEC("raw_tp")
int iolens_charge(void *unused)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (!cpu)
		return 0;
	if (cpu->known && cpu->tid == task->pid) {
		if (cpu->tid)
			charge(cpu, task);
		return 0;
	}
	cpu->tid = task->pid;
	cpu->charged_runtime = task->se.sum_exec_runtime;
	cpu->waited = false;
	cpu->wait_ns = 0;
	cpu->known = true;
	return 0;
}

#endif
