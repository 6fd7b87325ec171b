/* SPDX-License-Identifier: MIT */
/* Describes a slow or stuck call: who made it, and on which file. */
#ifndef IOLENS_BPF_REPORT_H
#define IOLENS_BPF_REPORT_H

#include "bpf/inspection.h"
#include "bpf/paths.h"
#include "bpf/registers.h"

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

static __always_inline struct dentry *first_alias(struct inode *inode)
{
	void *alias = PROBE(inode, i_dentry.first);

	if (!alias)
		return NULL;
	if (bpf_core_field_exists(struct dentry___with_union, d_u.d_alias))
		return alias - bpf_core_field_offset(struct dentry___with_union, d_u.d_alias);
	return alias - bpf_core_field_offset(struct dentry, d_alias);
}

/* Nothing holds these objects for us, so a dentry is believed only if it leads to the inode. */
__noinline int report_file(struct call_report *report, __u64 address, __u64 file, __u32 flags)
{
	struct inode *inode = (void *)address;

	if (!report)
		return 0;
	report->inode = 0;
	report->path.length = 0;
	report->path.complete = false;
	if (!inode)
		return 0;
	struct dentry *dentry =
		flags & CALL_BY_DENTRY ? (void *)file : PROBE((struct file *)file, f_path.dentry);

	report->inode = PROBE(inode, i_ino);
	/* Under an overlay the file's own dentry may be the overlay's. */
	if (PROBE(dentry, d_inode) != inode && !(flags & CALL_BY_DENTRY))
		dentry = first_alias(inode);
	if (flags & CALL_BY_DENTRY || PROBE(dentry, d_inode) == inode)
		path_walk(&report->path, (__u64)dentry, 0);
	return 0;
}

/* An enum wait_call. Without a system call it is taken for a fault: only the stack can tell. */
static __always_inline __u32 wait_call_of(struct task_struct *task)
{
	__u32 number = SYSCALL_NUMBER(user_registers(task));

	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return WAIT_CALL_UNKNOWN;
	if (number >= SYSCALL_NUMBERS)
		return number == (__u32)-1 ? WAIT_CALL_FAULT : WAIT_CALL_UNKNOWN;
	return IN_32BIT_CALL(task) ? WAIT_CALL_32BIT + number : number;
}

static __always_inline void report_identity(struct call_report *report, struct task_struct *task)
{
	who_probe(&report->who, task);
	report->wait_call = wait_call_of(task);
	report->holder.pid = 0;
	report->pid = task->tgid;
	report->tid = task->pid;
	report->uid = PROBE(task, real_cred, uid.val);
	report->inspector_gid = inspector_gid(address_of(task));
}

#endif
