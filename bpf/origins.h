/* SPDX-License-Identifier: MIT */
/* What a bio and the task that submits it say of its owner. docs/disks.md has the rules. */
#ifndef IOLENS_BPF_ORIGINS_H
#define IOLENS_BPF_ORIGINS_H

#include "bpf/block_types.h"

#define KERNEL_THREAD 0x00200000
#define QUEUE_WORKER 0x20
#define ROOT_CGROUP_ID 1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct cgroup_subsys_state___io {
	struct cgroup *cgroup;
};

struct blkcg {
	struct cgroup_subsys_state___io css;
};

struct blkcg_gq {
	struct blkcg *blkcg;
};

struct css_set___io {
	struct cgroup_subsys_state___io *subsys[1];
};

struct workqueue_struct___named {
	char name[16];
};

struct pool_workqueue___named {
	struct workqueue_struct___named *wq;
};

struct worker___named {
	struct pool_workqueue___named *current_pwq;
};

struct kthread___named {
	struct worker___named *data;
};

struct task_struct___named {
	struct kthread___named *worker_private;
};

#pragma clang attribute pop

enum cgroup_subsys_id___io {
	io_cgrp_id___io,
};

enum pageflags___io {
	PG_locked___io,
	PG_writeback___io,
	PG_swapbacked___io,
	PG_swapcache___io,
};

#define PAGE_FLAG(name) (1UL << bpf_core_enum_value(enum pageflags___io, PG_##name##___io))

/* A cgroup_id of 0 and an empty name are unknown. */
struct owner {
	struct who who;
	__u64 origin;
};

static __always_inline struct owner owner_unknown(__u64 cgroup_id, enum block_origin origin)
{
	return (struct owner){ { .cgroup_id = cgroup_id }, origin };
}

static __always_inline bool owners_are_same(const struct owner *a, const struct owner *b)
{
	return !((a->origin ^ b->origin) | (a->who.cgroup_id ^ b->who.cgroup_id) |
		 (a->who.comm_words[0] ^ b->who.comm_words[0]) |
		 (a->who.comm_words[1] ^ b->who.comm_words[1]));
}

/* The cgroup that the kernel charges, if that is one of version 2. The root stands for anybody. */
static __always_inline __u64 kernel_cgroup_of(struct bio *bio)
{
	if (!bpf_core_field_exists(bio->bi_blkg))
		return 0;
	struct cgroup *cgroup = bio->bi_blkg->blkcg->css.cgroup;
	__u64 id = cgroup->kn->id;

	return id == ROOT_CGROUP_ID || cgroup->root->hierarchy_id ? 0 : id;
}

/* Not so when a task syncs what another cgroup has dirtied. Version 1 does not track that. */
static __always_inline bool is_charged_to(struct bio *bio, struct task_struct *task)
{
	if (!bpf_core_field_exists(bio->bi_blkg))
		return true;
	struct css_set___io *set = (void *)task->cgroups;
	struct blkcg *charged = bio->bi_blkg->blkcg;
	__u64 io = bpf_core_enum_value(enum cgroup_subsys_id___io, io_cgrp_id___io);

	return likely(address_of(charged) == address_of(set->subsys[io])) || !charged ||
	       charged->css.cgroup->root->hierarchy_id;
}

/* They are a page's first word, whose type has changed. */
static __always_inline __u64 first_page_flags(struct bio *bio)
{
	return *(const unsigned long *)bio->bi_io_vec->bv_page;
}

static __always_inline bool is_swap_in(struct bio *bio)
{
	__u64 flags = first_page_flags(bio);

	return flags & PAGE_FLAG(swapcache) && flags & PAGE_FLAG(swapbacked) &&
	       flags & PAGE_FLAG(locked);
}

/* XFS writes its log from whichever task fills or forces it, so these two flags must tell. */
static __always_inline bool is_journal_write(__u32 flags)
{
	return flags & REQ_FLAG(META) && flags & REQ_FLAG(IDLE);
}

/* A word at a time. All but `name` is constant. */
#define WORD_OF(text, index) (((const __u64 *)(text "\0\0\0\0\0\0\0\0\0\0\0\0\0\0"))[index])
#define MASK_OF(bytes) ((bytes) <= 0 ? 0 : ~0ULL >> ((bytes) < 8 ? 64 - 8 * (bytes) : 0) % 64)
#define WORD_STARTS(name, prefix, index)                                                           \
	(((name)[index] & MASK_OF((int)sizeof(prefix) - 1 - 8 * (index))) == WORD_OF(prefix, index))
#define STARTS_WITH(name, prefix) (WORD_STARTS(name, prefix, 0) && WORD_STARTS(name, prefix, 1))

/* By the running kernel thread's name, or that of the queue that it is working for. */
__noinline int origin_of_thread(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct___named *worker = (void *)task;
	__u64 name[2] = { ((const __u64 *)task->comm)[0], ((const __u64 *)task->comm)[1] };

	if (task->flags & QUEUE_WORKER && bpf_core_field_exists(worker->worker_private))
		BPF_CORE_READ_INTO(&name, worker, worker_private, data, current_pwq, wq, name);
	if (STARTS_WITH(name, "writeback") || STARTS_WITH(name, "xfsaild"))
		return ORIGIN_WRITEBACK;
	if (STARTS_WITH(name, "jbd2/") || STARTS_WITH(name, "btrfs-trans") ||
	    STARTS_WITH(name, "f2fs_ckpt"))
		return ORIGIN_JOURNAL;
	if (STARTS_WITH(name, "md") || STARTS_WITH(name, "raid5wq"))
		return ORIGIN_RAID;
	/* It submits what `io.max` has held back. */
	return STARTS_WITH(name, "kthrotld") ? ORIGIN_TASK : ORIGIN_OTHER;
}

/* Of a bio that is not the submitting task's own. */
static __always_inline enum block_origin origin_of_foreign(struct bio *bio, __u32 flags,
							   bool by_kernel)
{
	if (flags & REQ_FLAG(SWAP))
		return ORIGIN_SWAP;
	/* md writes its superblocks with a journal's flags. */
	if (is_journal_write(flags))
		return by_kernel && origin_of_thread() == ORIGIN_RAID ? ORIGIN_RAID
								      : ORIGIN_JOURNAL;
	if ((flags & REQ_OP_MASK) == REQ_OP_WRITE && first_page_flags(bio) & PAGE_FLAG(writeback))
		return ORIGIN_WRITEBACK;
	return by_kernel ? origin_of_thread() : ORIGIN_OTHER;
}

static __always_inline void owner_of_submission(struct owner *owner, struct bio *bio,
						struct task_struct *task, bool by_kernel)
{
	__u32 flags = bio->bi_opf;

	if (likely(!by_kernel && !(flags & REQ_FLAG(SWAP)) && !is_journal_write(flags) &&
		   is_charged_to(bio, task))) {
		who_read(&owner->who, task);
		owner->origin = ORIGIN_TASK;
	} else {
		*owner = owner_unknown(kernel_cgroup_of(bio),
				       origin_of_foreign(bio, flags, by_kernel));
	}
	if (!(flags & REQ_OP_MASK) && unlikely(is_swap_in(bio)))
		owner->origin = ORIGIN_SWAP;
}

#endif
