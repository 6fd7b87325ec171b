/* SPDX-License-Identifier: MIT */
/*
 * Whether io.max holds a task's request back. The request is parked and the task sleeps as for any
 * disk, so only its cgroup's queue of parked requests tells.
 */
#ifndef IOLENS_BPF_IO_LIMITS_H
#define IOLENS_BPF_IO_LIMITS_H

#include "bpf/shared.h"
#include "bpf/wait_types.h"

#define MOST_DISKS_OF_CGROUP 16
#define MOST_LIMIT_LEVELS 6
#define MOST_POLICIES 6

struct limit_search {
	__u64 queue;  /* the only one that matters, or 0 */
	__u64 node;   /* in the cgroup's list of disks */
	__u64 found;  /* a throtl_grp */
	__u32 writes; /* 0 or 1: the kernel's index of the direction */
};

static __always_inline bool has_io_limits(void)
{
	return bpf_core_field_exists(struct request_queue___sleep, td);
}

static __always_inline __u32 count_at(__u64 pair, __u32 writes)
{
	return word_at(pair) >> (writes ? 32 : 0);
}

static __always_inline __u32 parked_in(__u64 group, __u32 writes)
{
	__u64 queue = group + bpf_core_field_offset(struct throtl_grp___sleep, service_queue);
	struct throtl_service_queue___two_limits *split = NULL;

	if (!bpf_core_field_exists(split->nr_queued_bps))
		return count_at(queue + bpf_core_field_offset(struct throtl_service_queue___sleep,
							      nr_queued),
				writes);
	return count_at(queue + bpf_core_field_offset(split->nr_queued_bps), writes) +
	       count_at(queue + bpf_core_field_offset(split->nr_queued_iops), writes);
}

static __always_inline bool disk_has_parked(struct throtl_data___sleep *limits, __u32 writes)
{
	return limits && count_at((__u64)limits + bpf_core_field_offset(struct throtl_data___sleep,
									nr_queued),
				  writes);
}

/* Whether this level of the hierarchy has requests parked. Policies are numbered at boot. */
__noinline int limit_try_level(struct limit_search *search, __u64 level, __u64 limits)
{
	__u64 policies = level + bpf_core_field_offset(struct blkcg_gq___sleep, pd);

	if (!search || !has_io_limits())
		return false;
	for (int policy = 0; policy < MOST_POLICIES; policy++) {
		__u64 group = word_at(policies + policy * sizeof(void *));

		if (!group || (__u64)PROBE((struct throtl_grp___sleep *)group, td) != limits)
			continue;
		search->found = parked_in(group, search->writes) ? group : 0;
		break;
	}
	return search->found != 0;
}

/* Returns whether there is more to search. */
__noinline int limit_try_disk(struct limit_search *search)
{
	if (!search || !search->node || !has_io_limits())
		return false;
	struct blkcg_gq___sleep *level =
		(void *)(search->node - bpf_core_field_offset(struct blkcg_gq___sleep, blkcg_node));
	struct request_queue___sleep *queue = PROBE(level, q);

	search->node = word_at(search->node);
	if (search->queue && search->queue != (__u64)queue)
		return true;
	struct throtl_data___sleep *limits = PROBE(queue, td);

	if (!disk_has_parked(limits, search->writes))
		return true;
#pragma nounroll
	for (int depth = 0; depth < MOST_LIMIT_LEVELS && level; depth++) {
		if (limit_try_level(search, (__u64)level, (__u64)limits))
			return false;
		level = PROBE(level, parent);
	}
	return true;
}

/* The throtl_grp that holds the task's requests back, or 0. `sb` may be 0. */
static __always_inline __u64 io_limit_of(__u64 task, __u64 sb, bool writes)
{
	if (!has_io_limits())
		return 0;
	struct request_queue___sleep *queue =
		sb ? PROBE((struct super_block___sleep *)sb, s_bdev, bd_disk, queue) : NULL;
	struct limit_search search = { .writes = writes };

	/* Beneath a volume, the limit may be on any disk. */
	if (queue && PROBE(queue, mq_ops)) {
		if (!disk_has_parked(PROBE(queue, td), writes))
			return 0;
		search.queue = (__u64)queue;
	}
	struct cgroup_subsys_state___sleep *cgroup = (void *)word_at(
		(__u64)PROBE((struct task_struct *)task, cgroups) +
		bpf_core_field_offset(struct css_set___sleep, subsys) +
		bpf_core_enum_value(enum cgroup_subsys_id___sleep, io_cgrp_id___sleep) *
			sizeof(void *));

	if (!PROBE(cgroup, parent))
		return 0;
	search.node = (__u64)PROBE((struct blkcg___sleep *)cgroup, blkg_list.first);
#pragma nounroll
	for (int disk = 0; disk < MOST_DISKS_OF_CGROUP; disk++)
		if (!limit_try_disk(&search))
			break;
	return search.found;
}

/*
 * For how long the limit has held nothing back, at the least: that much of the sleep was the
 * disk's. Its timer fires in the jiffy after the one that it was set for.
 */
static __always_inline __u64 time_since_release(__u64 group)
{
	if (!group || !has_io_limits() || parked_in(group, false) || parked_in(group, true))
		return 0;
	__s64 jiffies = bpf_jiffies64() - PROBE((struct throtl_grp___sleep *)group, disptime) - 1;

	return jiffies > 0 ? jiffies * shared.jiffy_ns : 0;
}

#endif
