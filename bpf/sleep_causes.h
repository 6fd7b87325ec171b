/* SPDX-License-Identifier: MIT */
/* What the functions on a sleeping task's stack, and its filesystem, say that it waits for. */
#ifndef IOLENS_BPF_SLEEP_CAUSES_H
#define IOLENS_BPF_SLEEP_CAUSES_H

#include "bpf/shared.h"

/* The bit of the cause or sign that this return address stands for, or 0. */
__noinline int sleep_sign_bit(__u64 address)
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
	return 1 << LOW_BITS(table->ranges[index].sign, 5);
}

/* What a wait that the kernel marks as I/O is a wait for, on this filesystem. */
static __always_inline enum cause io_wait_cause(__u32 fs)
{
	__u32 type = FS_HANDLE_TYPE(fs);

	if (!fs)
		return CAUSE_OTHER;
	if (type == FS_FUSE)
		return CAUSE_FUSE;
	return type == FS_NFS || type == FS_CIFS || type == FS_CEPH ? CAUSE_NETWORK : CAUSE_DISK;
}

static __always_inline bool is_in_iowait(struct task_struct *task)
{
	return BITFIELD(task, in_iowait);
}

#endif
