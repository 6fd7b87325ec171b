/* SPDX-License-Identifier: MIT */
/*
 * The waits outside timed calls. Each sleep is counted when the task gets a CPU again. The sleeps
 * of one system call or fault are also one episode, for `slow` and `stuck`, which is known to be
 * over when the task next leaves its CPU, or when the daemon asks.
 */
#ifndef IOLENS_BPF_WAITS_H
#define IOLENS_BPF_WAITS_H

#include "bpf/stack_shapes.h"
#include "bpf/wait_place.h"

#define TASK_DEAD 0x80

/* By tid. Task storage will not do: allocating under the run queue's lock can deadlock. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_WAITERS);
	__type(key, __u32);
	__type(value, struct waiter);
} waiters SEC(".maps");

const volatile struct waiter blank_waiter;

static __always_inline struct waiter *waiter_find(__u32 tid)
{
	return bpf_map_lookup_elem(&waiters, &tid);
}

static __always_inline void waiter_forget(struct call *home, __u32 tid)
{
	if (!bpf_map_delete_elem(&waiters, &tid))
		__sync_fetch_and_add(&home->waiters, -1);
}

/* The file may have been freed since, and its memory given to another. */
static __always_inline void report_waiters_file(struct call_report *report,
						const struct waiter *waiter)
{
	struct inode *inode = (void *)waiter->inode;
	bool is_same = inode && waiter->fs && PROBE(inode, i_ino) == waiter->inode_number &&
		       (__u64)PROBE(inode, i_sb) == waiter->sb;

	report_file(report, is_same ? waiter->inode : 0, waiter->file, 0);
}

/* Ends the running task's episode. */
__noinline int waiter_finish(__u32 tid)
{
	struct waiter *waiter = waiter_find(tid);
	struct call *home = call_home(tid);
	__u64 blocked = 0;

	if (!waiter || !home)
		return 0;
	for (int cause = CAUSE_RUNQ + 1; cause < CAUSE_COUNT; cause++)
		blocked += waiter->cause_ns[cause];
	struct slow_report *report =
		slow_wait_begin(waiter->fs, waiter->call, waiter->end_ns, blocked);

	if (report) {
		slow_wait_set_times(report, waiter->cause_ns, waiter->end_ns - waiter->start_ns);
		report->call.holder = waiter->holder;
		report->call.uid = waiter->uid;
		report->call.inspector_gid = waiter->inspector_gid;
		report_waiters_file(&report->call, waiter);
		slow_wait_send(report);
	}
	waiter_forget(home, tid);
	return 0;
}

static __always_inline void waiter_add(struct waiter *waiter, struct task_struct *task, __u64 cause,
				       __u64 ns)
{
	count_wait(task, waiter->sleep_fs, waiter->call, cause, ns);
	barrier_var(cause);
	if (cause < CAUSE_COUNT)
		waiter->cause_ns[cause] += ns;
}

static __noinline void waiter_wakes(struct waiter *waiter, struct task_struct *task, __u64 now,
				    __u64 queued)
{
	__u64 away = now - waiter->left_ns;

	if (queued > away)
		queued = away;
	__u64 served = time_at_disk(time_since_release(waiter->io_limit), queued, away);

	waiter_add(waiter, task, waiter->waiting, away - queued - served);
	waiter_add(waiter, task, CAUSE_DISK, served);
	waiter->cause_ns[CAUSE_RUNQ] += queued;
	waiter->end_ns = now;
	waiter->left_ns = 0;
	if (away - queued >= STUCK_NS)
		waiter->stalled = true;
	else if (waiter->sleep_flags & SLEEP_ENDS_IN_PROGRESS)
		waiter->stalled = false;
}

/* The wait that the scheduler is about to add to run_delay. */
static __always_inline __u64 last_queue_wait(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_info.last_queued) ||
	    !bpf_core_field_exists(task->se.cfs_rq) || !task->sched_info.last_queued)
		return 0;
	__s64 wait = task->se.cfs_rq->rq->clock - task->sched_info.last_queued;

	return wait > 0 ? wait : 0;
}

static __always_inline void waiter_gets_cpu(struct task_struct *task, bool moved_asleep)
{
	struct waiter *waiter = waiter_find(task->pid);

	if (!waiter || !waiter->left_ns || waiter->born != task->start_time)
		return;
	__u64 queued = run_delay_of(task) - waiter->run_delay + last_queue_wait(task);

	waiter_wakes(waiter, task, bpf_ktime_get_ns(), moved_asleep ? 0 : queued);
}

/* The running task's waiter, brought up to date. */
static __always_inline struct waiter *waiter_of_running(struct task_struct *task, struct call *home)
{
	struct waiter *waiter = home->waiters ? waiter_find(task->pid) : NULL;

	if (waiter && waiter->born != task->start_time) {
		waiter_forget(home, task->pid);
		return NULL;
	}
	/* The switch that woke it was not seen, but the scheduler knows for how long it has run. */
	if (waiter && waiter->left_ns) {
		__u64 woke = bpf_ktime_get_ns() - (task->se.sum_exec_runtime - waiter->runtime);

		waiter_wakes(waiter, task, woke > waiter->left_ns ? woke : waiter->left_ns,
			     run_delay_of(task) - waiter->run_delay);
	}
	return waiter;
}

static __always_inline bool is_in_same_call(const struct waiter *waiter, struct task_struct *task)
{
	return STAYED_IN_KERNEL(task, waiter->stalled) &&
	       waiter->signature == syscall_signature(user_registers(task));
}

static __always_inline struct waiter *waiter_new(struct task_struct *task, struct call *home,
						 __u64 now)
{
	__u32 tid = task->pid;

	if (bpf_map_update_elem(&waiters, &tid, (void *)&blank_waiter, BPF_NOEXIST)) {
		count_loss(COLLECTOR_WAITS, LOSS_CALLS_FULL);
		return NULL;
	}
	struct waiter *waiter = waiter_find(tid);

	__sync_fetch_and_add(&home->waiters, 1);
	if (waiter) {
		waiter->born = task->start_time;
		waiter->signature = syscall_signature(user_registers(task));
		waiter->start_ns = now;
		waiter->uid = PROBE(task, real_cred, uid.val);
		waiter->inspector_gid = inspector_gid(address_of(task));
	}
	return waiter;
}

__noinline int waiter_take_sleep(struct waiter *waiter, struct sleeper *sleeper, __u32 cause)
{
	if (!waiter || !sleeper)
		return 0;
	waiter->call = sleeper->call;
	waiter->waiting = cause;
	waiter->sleep_flags = sleep_flags_of(sleeper, cause);
	waiter->sleep_fs = sleeper->fs;
	waiter->searched = sleeper->searched;
	waiter->io_limit = sleeper->io_limit;
	waiter->lock = sleeper->lock;
	waiter->lock_flags = sleeper->lock_flags;
	if (cause == CAUSE_LOCK)
		lock_find_holder(&waiter->holder, sleeper->lock, sleeper->lock_flags);
	if (!sleeper->fs && waiter->fs)
		return 0;
	waiter->fs = sleeper->fs;
	waiter->sb = sleeper->place.sb;
	waiter->inode = sleeper->place.inode;
	waiter->file = sleeper->place.file;
	waiter->inode_number = PROBE((struct inode *)waiter->inode, i_ino);
	return 0;
}

/*
 * Whether an interruptible sleep can be for a FUSE reply, and so is worth a walk of its stack. Most
 * are in an event loop, or on a pipe or a socket.
 */
static __always_inline bool may_wait_for_fuse(struct task_struct *task)
{
	struct wait_call_kind kind = kind_of_wait_call(wait_call_of(task));

	if (kind.subject <= SUBJECT_FORK || kind.subject == SUBJECT_RING)
		return false;
	if (kind.subject != SUBJECT_DESCRIPTOR)
		return true;
	/* On FUSE it would be a timed call. */
	if (kind.op <= OP_WRITE && shared.methods[FS_FUSE])
		return false;
	struct file *file =
		file_of_descriptor(task, SYSCALL_ARG0(user_registers(task), IN_32BIT_CALL(task)));
	__u32 magic = PROBE(file, f_inode, i_sb, s_magic);

	return magic == FUSE_SUPER_MAGIC || magic == OVERLAYFS_SUPER_MAGIC;
}

/* Returns the cause, or CAUSE_COUNT if this sleep is no wait. */
static __noinline enum cause study_sleep(__u64 *args, struct sleeper *sleeper,
					 const struct waiter *waiter, __u32 state)
{
	struct task_struct *task = (struct task_struct *)args[1];

	sleeper_begin(sleeper, task, state);
	sleeper_take_call(sleeper, task, address_of(args));
	sleeper->is_current = true;
	sleeper_read_own_stack(sleeper, args, ALL_FRAMES);
	if (sleeper->interruptible && !(sleeper->signs & SIGN(CAUSE_FUSE)))
		return CAUSE_COUNT;
	if (waiter && waiter->searched && waiter->sleep_fs) {
		sleeper->searched = true;
		sleeper->place = (struct place){ waiter->sb, 0, waiter->inode, waiter->file };
	}
	sleeper_find_place(sleeper);
	enum cause cause = sleeper_cause(sleeper);

	return sleep_flags_of(sleeper, cause) & SLEEP_IS_IDLE ? CAUSE_COUNT : cause;
}

static __always_inline void waiter_sleeps(struct task_struct *task, struct call *home,
					  struct waiter *waiter, struct sleeper *sleeper,
					  enum cause cause)
{
	__u64 now = bpf_ktime_get_ns();

	if (!waiter)
		waiter = waiter_new(task, home, now);
	if (!waiter)
		return;
	waiter_take_sleep(waiter, sleeper, cause);
	if (has_progressed(&waiter->progress, task)) {
		progress_mark(&waiter->progress, task, now);
		waiter->stalled = false;
	}
	waiter->run_delay = run_delay_of(task);
	waiter->runtime = task->se.sum_exec_runtime;
	WRITE_ONCE(waiter->left_ns, now);
}

/* For a task that may be starting a wait, or that has one behind it. */
static __noinline void waiter_leaves_cpu(__u64 *args, struct call *home, bool in_timed_call)
{
	struct task_struct *task = (struct task_struct *)args[1];
	__u32 state = (__u8)args[0] ? 0 : task->__state;
	struct waiter *waiter = waiter_of_running(task, home);
	enum cause cause = CAUSE_COUNT;

	if (waiter && (in_timed_call || state == TASK_DEAD || !is_in_same_call(waiter, task))) {
		waiter_finish(task->pid);
		waiter = NULL;
	}
	if (in_timed_call || !(state & shared.wait_states))
		return;
	bool may_wait =
		state & TASK_INTERRUPTIBLE ? may_wait_for_fuse(task) : is_blocking_state(state);
	struct sleeper *sleeper = may_wait && has_own_waits(task) ? array_at(&sleepers, 0) : NULL;

	if (sleeper)
		cause = study_sleep(args, sleeper, waiter, state);
	if (!sleeper || cause == CAUSE_COUNT) {
		if (waiter)
			waiter_finish(task->pid);
		return;
	}
	if (waiter && (waiter->call != sleeper->call ||
		       (waiter->fs && sleeper->fs && waiter->fs != sleeper->fs))) {
		waiter_finish(task->pid);
		waiter = NULL;
	}
	waiter_sleeps(task, home, waiter, sleeper, cause);
}

/*
 * The daemon runs this at each tick on every CPU whose task has an episode open, since it may keep
 * the CPU for long. With a first argument of 1 it only says who it is.
 */
SEC("raw_tp")
int iolens_waits(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct waiter *waiter = waiter_find(task->pid);

	if (args[0])
		shared.own_pid = task->tgid;
	else if (waiter && !waiter->left_ns && waiter->born == task->start_time &&
		 !is_in_same_call(waiter, task))
		waiter_finish(task->pid);
	return 0;
}

#endif
