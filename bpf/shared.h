/* SPDX-License-Identifier: MIT */
/*
 * What every object starts from. The core object creates the maps; the daemon gives any other
 * object's map of the same name the core's instead (see daemon/kernel/core.h).
 */
#ifndef IOLENS_BPF_SHARED_H
#define IOLENS_BPF_SHARED_H

#include "bpf/kernel.h"
#include "bpf/layout.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct shared_state shared SEC(".data.shared");

/* Set before loading, so that the verifier removes the path that is not taken. */
const volatile bool attribution = true;

/* An array that the daemon sizes, and maps into its own memory. */
#define SHARED_ARRAY(name, value_type)                                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__uint(max_entries, 1);                                                            \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

#define RING(name, bytes)                                                                          \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                \
		__uint(max_entries, bytes);                                                        \
	} name SEC(".maps")

/* For a ring that the daemon reads at each tick anyway: wakes it sooner only to make room. */
static __always_inline __u64 wake_when_filling(void *ring)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
			       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 8
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* `source` is a collector, or an enum loss_source. */
static __always_inline void count_loss(__u32 source, enum loss_reason reason)
{
	barrier_var(source);
	if (source < LOSS_SOURCE_COUNT)
		__sync_fetch_and_add(&shared.lost[source][reason], 1);
}

/* Read afresh each time: no copy can be out of date after an exec, a rename or a cgroup move. */
static __always_inline void who_read(struct who *who, struct task_struct *task)
{
	const __u64 *comm = (const __u64 *)task->group_leader->comm;

	who->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	who->comm_words[0] = comm[0];
	who->comm_words[1] = comm[1];
}

static __always_inline void who_is(struct who *who, struct task_struct *task)
{
	if (attribution)
		who_read(who, task);
	else
		*who = (struct who){};
}

#endif
