// SPDX-License-Identifier: MIT
/* The core object: it owns the shared maps, and the programs that no one collector does. */
#include "bpf/record.h"
#include "bpf/stuck.h"
#include "bpf/switch.h"

#define CENSUS_STEPS 64
#define MOST_ANCESTORS 32

RING(cgroup_ring, 256 * 1024);

/* The kernel holds one lock around all cgroup tracepoints, so one buffer is enough. */
static struct cgroup_message cgroup_message;

/* Names are sent ahead, since a short-lived cgroup is gone by the time its rows are read. */
static __always_inline int announce_cgroup(__u64 *args, bool removed)
{
	struct cgroup *cgroup = (struct cgroup *)args[0];

	if (cgroup->root->hierarchy_id)
		return 0;
	cgroup_message.id = cgroup->kn->id;
	cgroup_message.removed = removed;
	__u64 length = bpf_probe_read_kernel_str(cgroup_message.path, sizeof(cgroup_message.path),
						 (void *)args[1]);
	__u64 flags = wake_when_filling(&cgroup_ring);

	barrier_var(length);
	if (length > sizeof(cgroup_message.path) ||
	    bpf_ringbuf_output(&cgroup_ring, &cgroup_message,
			       offsetof(struct cgroup_message, path) + length, flags))
		count_loss(LOSS_OF_CGROUPS, LOSS_RING_FULL);
	return 0;
}

SEC("tp_btf/cgroup_mkdir")
int iolens_mkdir(__u64 *args)
{
	return announce_cgroup(args, false);
}

SEC("tp_btf/cgroup_rmdir")
int iolens_rmdir(__u64 *args)
{
	return announce_cgroup(args, true);
}

/* The daemon runs the next two itself. */
SEC("raw_tp")
int iolens_retire(void *unused)
{
	fs_retire_dead();
	return 0;
}

static __u64 census_first, census_next;

/* Returns an enum census_result. */
__noinline int census_step(void)
{
	struct list_head *node = (void *)census_next;
	struct super_block *sb = (void *)node - bpf_core_field_offset(struct super_block, s_list);

	/* The list's head is in the ring too, and is no superblock. */
	if (PROBE(sb, s_root, d_sb) == sb)
		fs_register((__u64)sb, 0);
	census_next = (__u64)PROBE(node, next);
	if (census_next == census_first)
		return CENSUS_DONE;
	/* We hold no lock, so the entry may have been taken off the list. */
	return census_next && census_next != (__u64)node ? CENSUS_MORE : CENSUS_LOST;
}

/* /proc/1/ns/mnt says the same, but only to a daemon that may trace process 1. */
static __always_inline __u32 init_mount_namespace(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

#pragma nounroll
	for (int i = 0; i < MOST_ANCESTORS && BPF_CORE_READ(task, tgid) != 1; i++)
		task = BPF_CORE_READ(task, real_parent);
	if (BPF_CORE_READ(task, tgid) != 1)
		return 0;
	struct mount *root = (void *)BPF_CORE_READ(task, fs, root.mnt) -
			     bpf_core_field_offset(struct mount, mnt);

	return BPF_CORE_READ(root, mnt_ns, ns.inum);
}

/* Gives every superblock a handle, in whatever namespace. A first argument of 1 starts anew. */
SEC("raw_tp")
int iolens_census(__u64 *args)
{
	if (args[0]) {
		census_first = address_of(bpf_get_current_task_btf()->fs->root.mnt->mnt_sb) +
			       bpf_core_field_offset(struct super_block, s_list);
		census_next = census_first;
		shared.init_mount_namespace = init_mount_namespace();
	}
#pragma nounroll
	for (int step = 0; step < CENSUS_STEPS; step++) {
		int result = census_step();

		if (result != CENSUS_MORE)
			return result;
	}
	return CENSUS_MORE;
}
