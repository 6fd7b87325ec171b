/* SPDX-License-Identifier: MIT */
/* Tells what a sleeping task waits for, from the functions on its stack. */
#ifndef IOLENS_BPF_SLEEP_CAUSES_H
#define IOLENS_BPF_SLEEP_CAUSES_H

#include "bpf/shared.h"

#define SLEEP_FRAMES 16

struct sleep_stack {
	__u64 frames[SLEEP_FRAMES];
};

/* The bit of the cause that this return address stands for, or 0. */
__noinline int sleep_cause_bit(__u64 address)
{
	const struct sleep_ranges *table = &shared.sleep_ranges[shared.sleep_ranges_in_use & 1];
	__u64 index = 0;

	/* By arithmetic, since with branches the verifier would follow every path of the search. */
	for (__u64 stride = SLEEP_RANGES / 2; stride; stride /= 2) {
		__u64 middle = index + stride;

		barrier_var(middle);
		__u64 start = table->ranges[middle % SLEEP_RANGES].start;
		__u64 is_after = (start >> 1) - (address >> 1);

		barrier_var(is_after);
		index += (is_after >> 63) * stride;
	}
	barrier_var(index);
	index %= SLEEP_RANGES;
	if (address - table->ranges[index].start > table->ranges[index].size)
		return 0;
	return 1 << LOW_BITS(table->ranges[index].cause, CAUSE_BITS);
}

/* What a wait that the kernel marks as I/O is a wait for, on this filesystem. */
static __always_inline enum cause io_wait_cause(__u32 fs)
{
	__u32 type = FS_HANDLE_TYPE(fs);

	if (!fs || type == FS_FUSE)
		return CAUSE_OTHER;
	return type == FS_NFS || type == FS_CIFS || type == FS_CEPH ? CAUSE_NETWORK : CAUSE_DISK;
}

__noinline int sleep_cause(struct sleep_stack *stack, __u32 in_iowait, __u32 fs)
{
	__u32 seen = 0;

	/*
	 * Without a stack, in_iowait does not prove a disk: dirty throttling and some journal waits
	 * set it too.
	 */
	if (!stack || !stack->frames[0] || !shared.sleep_ranges_known)
		return CAUSE_OTHER;
	for (int frame = 0; frame < SLEEP_FRAMES && stack->frames[frame]; frame++)
		seen |= sleep_cause_bit(stack->frames[frame]);
	if (seen & 1 << CAUSE_DIRTY)
		return CAUSE_DIRTY;
	if (seen & 1 << CAUSE_JOURNAL)
		return CAUSE_JOURNAL;
	if (seen & 1 << CAUSE_NETWORK)
		return CAUSE_NETWORK;
	if (seen & 1 << CAUSE_DISK)
		return CAUSE_DISK;
	return in_iowait ? io_wait_cause(fs) : CAUSE_OTHER;
}

static __always_inline bool is_in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

#endif
