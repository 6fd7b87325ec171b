/* SPDX-License-Identifier: MIT */
/* What is gathered about a task as it goes to sleep, and the cause that follows from that. */
#ifndef IOLENS_BPF_SLEEPER_H
#define IOLENS_BPF_SLEEPER_H

#include "bpf/io_limits.h"
#include "bpf/locks.h"
#include "bpf/sleep_causes.h"

/* A timed call needs only what it sleeps in. Any other wait also needs how it got there. */
#define NEAR_FRAMES 16
#define ALL_FRAMES 32
#define STACK_WORDS 384

#define TASK_NOLOAD 0x400
#define STUCK_NS 1000000000ULL
#define PROGRESS_CPU_NS (STUCK_NS / 4)

#define SIGN(sign) (1U << (sign))

struct place {
	__u64 sb, mount;
	__u64 inode, file; /* 0 when only the filesystem is known */
};

/* Too large for a program's stack. */
struct sleeper {
	__u64 task;
	__u64 stack_low, stack_high; /* the part that is in use */
	__u64 arguments[3];
	__u64 entry_return; /* the return address just beneath the stack's random gap, or 0 */
	__u64 lock, io_limit;
	/* Of the frames as far as the system call's entry: see stack_shapes.h. */
	__u64 chain;
	__u32 frame_count, signed_frames;
	struct place place;
	__u32 fs;
	__u32 signs;
	__u32 call; /* an enum wait_call */
	__u32 lock_flags;
	__u8 op;
	__u8 in_iowait, short_of_memory, interruptible;
	__u8 is_current;
	__u8 searched, undecided, among_layers; /* see wait_place.h */
	__u64 frames[ALL_FRAMES];
	__u64 words[STACK_WORDS + 8];
};

/* For the switch hook, which nothing interrupts. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sleeper);
} sleepers SEC(".maps");

static __always_inline bool is_blocking_state(__u32 state)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* The kernel marks stalls, refaults among them, only while it keeps pressure figures. */
static __always_inline bool is_short_of_memory(struct task_struct *task)
{
	struct task_struct___sleep *sleeping = SLEEPING(task);

	return sleeping->reclaim_state ||
	       (bpf_core_field_exists(sleeping->in_memstall) && BITFIELD(sleeping, in_memstall));
}

static __always_inline void sleeper_begin(struct sleeper *sleeper, struct task_struct *task,
					  __u32 state)
{
	__builtin_memset(sleeper, 0, offsetof(struct sleeper, frames));
	sleeper->task = address_of(task);
	sleeper->in_iowait = is_in_iowait(task);
	sleeper->short_of_memory = is_short_of_memory(task);
	sleeper->interruptible = !is_blocking_state(state);
}

/* What it takes to find the file of a call that no hook has placed. */
static __always_inline void sleeper_take_call(struct sleeper *sleeper, struct task_struct *task,
					      __u64 stack_pointer)
{
	struct pt_regs *regs = user_registers(task);
	bool is_32bit = IN_32BIT_CALL(task);

	sleeper->call = wait_call_of(task);
	sleeper->op = kind_of_wait_call(sleeper->call).op;
	sleeper->stack_low = stack_pointer;
	sleeper->stack_high = address_of(regs);
	sleeper->arguments[0] = SYSCALL_ARG0(regs, is_32bit);
	sleeper->arguments[1] = SYSCALL_ARG1(regs, is_32bit);
	sleeper->arguments[2] = SYSCALL_ARG2(regs, is_32bit);
}

__noinline int sleeper_read_frame(struct sleeper *sleeper, __u64 address)
{
	int sign = sleep_sign_bit(address);

	if (!sleeper)
		return 0;
	sleeper->signs |= sign;
	if (!sleeper->entry_return) {
		sleeper->chain = (sleeper->chain + address) * 0x9e3779b97f4a7c15;
		sleeper->signed_frames |= (sign != 0) << sleeper->frame_count++ % ALL_FRAMES;
	}
	if (sign == SIGN(SIGN_SYSCALL_ENTRY) && !sleeper->entry_return)
		sleeper->entry_return = address;
	return 0;
}

static __always_inline void sleeper_take_lock(struct sleeper *sleeper, __u32 tid)
{
	if (!(sleeper->signs & (SIGN(SIGN_OWNED_LOCK) | SIGN(SIGN_PERCPU_LOCK))))
		return;
	struct call *home = call_home(tid);

	if (home && home->lock_tid == tid) {
		sleeper->lock = home->lock;
		sleeper->lock_flags = home->lock_flags;
	}
}

/* Gathers the signs in the first bytes of `frames`, and the lock that they point to. */
__noinline int sleeper_read_stack(struct sleeper *sleeper, __s64 bytes, __u32 tid)
{
	if (!sleeper)
		return 0;
	/* Without a stack, in_iowait proves no disk: dirty throttling and journals set it too. */
	if (bytes <= 0 || !shared.sleep_ranges_known) {
		sleeper->in_iowait = false;
		return 0;
	}
#pragma nounroll
	for (int frame = 0; frame < ALL_FRAMES && frame * 8 < bytes; frame++)
		sleeper_read_frame(sleeper, sleeper->frames[frame]);
	sleeper_take_lock(sleeper, tid);
	return 0;
}

static __always_inline bool waits_for_thaw(const struct sleeper *sleeper)
{
	if (!(sleeper->signs & SIGN(SIGN_PERCPU_LOCK)))
		return false;
	if (!sleeper->lock)
		return is_frozen(sleeper->place.sb);
	return sleeper->lock_flags & LCB_F_READ && frozen_by(sleeper->lock);
}

/* The most telling sign wins: a lock inside the journal's code is a wait for the journal. */
static __always_inline enum cause cause_by_signs(const struct sleeper *sleeper)
{
	__u32 signs = sleeper->signs;

	if (signs & (SIGN(CAUSE_THROTTLE) | SIGN(SIGN_IO_DEBT)))
		return CAUSE_THROTTLE;
	if (signs & SIGN(CAUSE_DIRTY))
		return CAUSE_DIRTY;
	if (sleeper->short_of_memory || signs & (SIGN(CAUSE_MEMORY) | SIGN(SIGN_MEMORY_DEBT)))
		return CAUSE_MEMORY;
	if (waits_for_thaw(sleeper))
		return CAUSE_FREEZE;
	if (signs & SIGN(CAUSE_JOURNAL))
		return CAUSE_JOURNAL;
	if (signs & SIGN(CAUSE_NETWORK))
		return CAUSE_NETWORK;
	if (signs & (SIGN(CAUSE_LOCK) | SIGN(SIGN_OWNED_LOCK) | SIGN(SIGN_PERCPU_LOCK)))
		return CAUSE_LOCK;
	if (signs & SIGN(CAUSE_FUSE))
		return CAUSE_FUSE;
	return signs & SIGN(CAUSE_DISK) ? CAUSE_DISK : CAUSE_OTHER;
}

static __always_inline enum cause storage_of(const struct sleeper *sleeper)
{
	if (sleeper->fs)
		return io_wait_cause(sleeper->fs);
	if (sleeper->place.sb)
		return PROBE((struct super_block___sleep *)sleeper->place.sb, s_bdev) ? CAUSE_DISK
										      : CAUSE_OTHER;
	return shared.remote_mounted ? CAUSE_OTHER : CAUSE_DISK;
}

static __always_inline bool op_writes(enum fs_op op)
{
	return op == OP_WRITE || op == OP_FSYNC || op == OP_SYNC || op == OP_CLOSE;
}

/* Returns an enum cause, and fills in `io_limit`. The place must have been looked for. */
__noinline int sleeper_cause(struct sleeper *sleeper)
{
	if (!sleeper)
		return CAUSE_OTHER;
	enum cause cause = cause_by_signs(sleeper);

	if (cause == CAUSE_OTHER && (sleeper->in_iowait || sleeper->signs & SIGN(SIGN_STORAGE)))
		cause = storage_of(sleeper);
	if (cause != CAUSE_DISK)
		return cause;
	sleeper->io_limit = io_limit_of(sleeper->task, sleeper->place.sb, op_writes(sleeper->op));
	return sleeper->io_limit ? CAUSE_THROTTLE : CAUSE_DISK;
}

/* Of enum sleep_flag. The only interruptible sleep that is a wait is one with a known cause. */
static __always_inline __u8 sleep_flags_of(const struct sleeper *sleeper, enum cause cause)
{
	if (cause == CAUSE_OTHER)
		return sleeper->interruptible || sleeper->signs & SIGN(SIGN_IDLE) ||
				       kind_of_wait_call(sleeper->call).subject == SUBJECT_FORK
			       ? SLEEP_IS_IDLE
			       : 0;
	return cause == CAUSE_DISK || cause == CAUSE_FUSE ||
			       (sleeper->in_iowait && cause != CAUSE_DIRTY)
		       ? SLEEP_ENDS_IN_PROGRESS
		       : 0;
}

/* ---- Progress ---- */

static __always_inline __u64 bytes_moved_by(struct task_struct *task)
{
	struct task_struct___sleep *sleeping = SLEEPING(task);

	if (!bpf_core_field_exists(sleeping->ioac.read_bytes))
		return 0;
	return sleeping->ioac.read_bytes + sleeping->ioac.write_bytes;
}

static __always_inline void progress_mark(struct progress *progress, struct task_struct *task,
					  __u64 now)
{
	*progress = (struct progress){ now, bytes_moved_by(task), task->se.sum_exec_runtime };
}

/* Waking up to send a request again is no progress, and takes little time. */
static __always_inline bool has_progressed(const struct progress *progress,
					   struct task_struct *task)
{
	return progress->bytes != bytes_moved_by(task) ||
	       task->se.sum_exec_runtime - progress->runtime > PROGRESS_CPU_NS;
}

#endif
