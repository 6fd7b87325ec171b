/* SPDX-License-Identifier: MIT */
/* The kernel's types, as far as the programs use them. libbpf finds the real offsets at load. */
#ifndef IOLENS_BPF_KERNEL_H
#define IOLENS_BPF_KERNEL_H

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct hlist_head {
	void *first;
};

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__u32 val;
} kuid_t;

typedef struct {
	__u8 b[16];
} uuid_t;

struct file_system_type {
	const char *name;
};

struct super_block {
	struct list_head s_list;
	__u32 s_dev;
	struct file_system_type *s_type;
	unsigned long s_flags;
	unsigned long s_magic;
	struct dentry *s_root;
	atomic_t s_active;
	void *s_fs_info;
	char s_id[32];
	uuid_t s_uuid;
};

struct address_space {
	struct inode *host;
};

struct inode {
	unsigned short i_mode;
	unsigned int i_flags;
	struct super_block *i_sb;
	struct address_space *i_mapping;
	unsigned long i_ino;
	struct hlist_head i_dentry;
};

struct qstr {
	const unsigned char *name;
};

struct hlist_node {
	struct hlist_node *next;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
	struct hlist_node d_alias;
};

struct dentry___with_union {
	union {
		struct hlist_node d_alias;
	} d_u;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct ns_common {
	unsigned int inum;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	unsigned int f_flags;
	unsigned int f_mode;
	void *private_data;
	struct address_space *f_mapping;
};

struct kiocb {
	struct file *ki_filp;
	void *ki_complete;
	int ki_flags;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct cfs_bandwidth {
	int nr_throttled;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
	__u64 clock;
	__u64 clock_task;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 exec_start;
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
};

struct task_io_accounting {
	__u64 read_bytes;
};

struct thread_info {
	unsigned long flags;
	__u32 status;
};

struct cred {
	kuid_t uid;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	struct sched_entity se;
	struct task_group *sched_task_group;
	unsigned short migration_disabled;
	struct sched_info sched_info;
	unsigned int in_iowait : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	unsigned long nvcsw;
	__u64 start_time;
	const struct cred *real_cred;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct task_io_accounting ioac;
	struct css_set *cgroups;
};

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
};
#else
struct pt_regs {
	__u64 regs[31];
	__u64 sp;
	__u64 pc;
	__u64 orig_x0;
	__s32 syscallno;
};
#endif

struct bpf_iter_meta {
	void *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFDIR 0040000

#define READ_ONCE(place) (*(const volatile typeof(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile typeof(place) *)&(place) = (value))
/* libbpf has these from 1.6. */
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

/*
 * BPF_CORE_READ() would relocate a field of our own structs in its first argument as if it were the
 * kernel's, so that argument is evaluated beforehand.
 */
#define PROBE(pointer, ...)                                                                        \
	({                                                                                         \
		typeof(pointer) probed_ = (pointer);                                               \
		BPF_CORE_READ(probed_, __VA_ARGS__);                                               \
	})

/*
 * A field of a kernel object. `typed` is a constant: true where the verifier knows the pointer's
 * type and allows a plain load, which costs a tenth of a helper call.
 */
#define FIELD(typed, pointer, field) ((typed) ? (pointer)->field : PROBE(pointer, field))

/* A flag of one bit, through a pointer whose type the verifier knows. */
#define BITFIELD(pointer, field) (BPF_CORE_READ_BITFIELD(pointer, field) != 0)

/* libbpf declares it too from 1.4, and the two must agree. */
extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym __weak;

/* An address as a pointer for FIELD(). With `typed`, the program needs Linux 6.2. */
#define AS(typed, type, address)                                                                   \
	((type *)((typed) ? bpf_rdonly_cast((void *)(address), bpf_core_type_id_kernel(type))      \
			  : (void *)(address)))

/* A pointer as a number that the verifier lets us hash, and pass to a global function. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm volatile("%0 = -%0; %0 = -%0" : "+r"(address));
	return address;
}

/* Makes earlier stores visible first. x86 keeps stores in order; arm64 needs an exchange. */
#ifdef __TARGET_ARCH_x86
#define STORE_RELEASE(place, value)                                                                \
	do {                                                                                       \
		barrier();                                                                         \
		WRITE_ONCE(place, value);                                                          \
	} while (0)
#else
#define STORE_RELEASE(place, value) ((void)__sync_lock_test_and_set(&(place), value))
#endif

#endif
