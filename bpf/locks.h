/* SPDX-License-Identifier: MIT */
/* Which lock a task waits for, what that belongs to, and who holds it. */
#ifndef IOLENS_BPF_LOCKS_H
#define IOLENS_BPF_LOCKS_H

#include "bpf/calls.h"
#include "bpf/inspection.h"
#include "bpf/wait_types.h"

#define LCB_F_SPIN (1 << 0)
#define LCB_F_READ (1 << 1)
#define LCB_F_WRITE (1 << 2)
#define LCB_F_RT (1 << 3)
#define LCB_F_PERCPU (1 << 4)
#define LCB_F_MUTEX (1 << 5)

#define RWSEM_READER_OWNED 1
#define OWNER_FLAGS 7
#define FREEZE_LEVELS 3

SEC("raw_tp/contention_begin")
int iolens_contend(__u64 *args)
{
	__u32 flags = args[1];

	if (flags & LCB_F_SPIN)
		return 0;
	__u32 tid = bpf_get_current_pid_tgid();
	struct call *home = call_home(tid);

	if (home) {
		home->lock_tid = tid;
		home->lock_flags = flags;
		home->lock = args[0];
	}
	return 0;
}

static __always_inline bool is_rwsem(__u32 flags)
{
	return flags == LCB_F_READ || flags == LCB_F_WRITE;
}

/* Leaves `holder` alone if there is none to name: readers leave only a hint, which may be stale. */
__noinline int lock_find_holder(struct holder *holder, __u64 lock, __u32 flags)
{
	__u64 owner = 0;

	if (flags == LCB_F_MUTEX && bpf_core_field_exists(struct mutex___sleep, owner))
		owner = word_at(lock + bpf_core_field_offset(struct mutex___sleep, owner));
	if (is_rwsem(flags) && bpf_core_field_exists(struct rw_semaphore___sleep, owner))
		owner = word_at(lock + bpf_core_field_offset(struct rw_semaphore___sleep, owner));
	struct task_struct *task = (void *)(owner & ~(__u64)OWNER_FLAGS);

	if (!holder || !task || (is_rwsem(flags) && owner & RWSEM_READER_OWNED))
		return 0;
	holder->pid = PROBE(task, tgid);
	holder->uid = PROBE(task, real_cred, uid.val);
	holder->inspector_gid = inspector_gid((__u64)task);
	who_probe(&holder->who, task);
	return 0;
}

/* The superblock whose writers this per-CPU lock holds back, or 0. */
static __always_inline __u64 frozen_by(__u64 lock)
{
	__u64 sb = lock - bpf_core_field_offset(struct super_block___sleep, s_writers.rw_sem);

	for (int level = 0; level < FREEZE_LEVELS; level++) {
		if (is_superblock(sb))
			return sb;
		sb -= bpf_core_type_size(struct percpu_rw_semaphore___sleep);
	}
	return 0;
}

/* For a kernel that does not say which lock it is. */
static __always_inline bool is_frozen(__u64 sb)
{
	return sb && PROBE((struct super_block___sleep *)sb, s_writers.rw_sem[0].block.counter);
}

/* The inode whose own lock this is, or 0. */
static __always_inline __u64 inode_locked_by(__u64 lock)
{
	struct inode *inode = (void *)(lock - bpf_core_field_offset(struct inode___sleep, i_rwsem));

	return PROBE(inode, i_mapping, host) == inode ? (__u64)inode : 0;
}

#endif
