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

static __always_inline void who_read_name(struct who *who, struct task_struct *task)
{
	const __u64 *comm = (const __u64 *)task->group_leader->comm;

	who->comm_words[0] = comm[0];
	who->comm_words[1] = comm[1];
}

/*
 * Read afresh each time: no copy can be out of date after an exec, a rename or a cgroup move.
 *
 * This is for hot paths. From Linux 6.3 the verifier searches all the kernel's types, more than
 * once, for each pointer that it follows from a task, on each path that leads there. That can be
 * most of the daemon's start, so other code uses who_is_running() or who_probe().
 */
static __always_inline void who_read(struct who *who, struct task_struct *task)
{
	who_read_name(who, task);
	who->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
}

__noinline int who_read_running(struct who *who)
{
	if (!who)
		return 0;
	who_read_name(who, bpf_get_current_task_btf());
	who->cgroup_id = bpf_get_current_cgroup_id();
	return 0;
}

/* Dear to run, and free to verify. */
static __always_inline void who_probe(struct who *who, struct task_struct *task)
{
	struct task_struct *leader = PROBE(task, group_leader);

	who->cgroup_id = PROBE(task, cgroups, dfl_cgrp, kn, id);
	BPF_CORE_READ_INTO(&who->comm, leader, comm);
}

static __always_inline void who_is(struct who *who, struct task_struct *task)
{
	if (attribution)
		who_read(who, task);
	else
		*who = (struct who){};
}

static __always_inline void who_is_running(struct who *who)
{
	*who = (struct who){};
	if (attribution)
		who_read_running(who);
}

#endif
