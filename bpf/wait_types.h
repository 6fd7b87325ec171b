/* SPDX-License-Identifier: MIT */
/* The kernel's types that only the study of a sleep needs. libbpf ignores a name from its `___`. */
#ifndef IOLENS_BPF_WAIT_TYPES_H
#define IOLENS_BPF_WAIT_TYPES_H

#include "bpf/kernel.h"

enum cgroup_subsys_id___sleep {
	io_cgrp_id___sleep
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct counter___sleep {
	long counter;
};

struct mutex___sleep {
	struct counter___sleep owner;
};

struct rw_semaphore___sleep {
	struct counter___sleep owner;
};

struct percpu_rw_semaphore___sleep {
	atomic_t block;
};

struct sb_writers___sleep {
	struct percpu_rw_semaphore___sleep rw_sem[3];
};

struct throtl_service_queue___sleep {
	unsigned int nr_queued[2];
};

struct throtl_service_queue___two_limits {
	unsigned int nr_queued_bps[2];
	unsigned int nr_queued_iops[2];
};

struct throtl_data___sleep {
	unsigned int nr_queued[2];
};

struct throtl_grp___sleep {
	struct throtl_data___sleep *td;
	struct throtl_service_queue___sleep service_queue;
	unsigned long disptime;
};

struct request_queue___sleep {
	void *mq_ops;
	struct throtl_data___sleep *td;
};

struct gendisk___sleep {
	struct request_queue___sleep *queue;
};

struct block_device___sleep {
	struct gendisk___sleep *bd_disk;
};

struct blkcg_gq___sleep {
	struct request_queue___sleep *q;
	struct hlist_node blkcg_node;
	struct blkcg_gq___sleep *parent;
	void *pd[1];
};

struct cgroup_subsys_state___sleep {
	struct cgroup_subsys_state___sleep *parent;
};

struct blkcg___sleep {
	struct hlist_head blkg_list;
};

struct css_set___sleep {
	struct cgroup_subsys_state___sleep *subsys[1];
};

struct super_block___sleep {
	struct block_device___sleep *s_bdev;
	struct sb_writers___sleep s_writers;
};

struct inode___sleep {
	struct rw_semaphore___sleep i_rwsem;
};

struct nameidata___sleep {
	struct path path;
};

struct vm_area_struct___sleep {
	unsigned long vm_start, vm_end;
	void *vm_mm;
	struct file *vm_file;
};

struct vm_fault___sleep {
	struct vm_area_struct___sleep *vma;
	unsigned long address;
};

struct sched_entity___sleep {
	unsigned char sched_delayed;
};

struct task_io_accounting___sleep {
	__u64 read_bytes, write_bytes;
};

#ifdef __TARGET_ARCH_x86
struct thread_struct___sleep {
	unsigned long sp;
};
#define SAVED_STACK_POINTER thread.sp
#else
struct cpu_context___sleep {
	unsigned long sp;
};

struct thread_struct___sleep {
	struct cpu_context___sleep cpu_context;
};
#define SAVED_STACK_POINTER thread.cpu_context.sp
#endif

struct task_struct___sleep {
	int prio;
	struct sched_entity___sleep se;
	unsigned int in_memstall : 1;
	void *mm;
	struct nameidata___sleep *nameidata;
	void *bio_list;
	void *reclaim_state;
	struct task_io_accounting___sleep ioac;
	struct thread_struct___sleep thread;
};

#pragma clang attribute pop

#define SLEEPING(task) ((struct task_struct___sleep *)(task))

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word;

	/* A failed read gives zeros. */
	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline bool is_superblock(__u64 address)
{
	return address && (__u64)PROBE((struct super_block *)address, s_root, d_sb) == address;
}

#endif
