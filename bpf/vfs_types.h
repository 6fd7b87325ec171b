/* SPDX-License-Identifier: MIT */
/* More of the kernel's types, which only the fs collector's hooks read. */
#ifndef IOLENS_BPF_VFS_TYPES_H
#define IOLENS_BPF_VFS_TYPES_H

#include "bpf/kernel.h"

enum fault_flag___mapped {
	FAULT_IS_RETRIED = 1 << 5,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode___linked {
	unsigned int i_nlink;
};

struct qstr___hashed {
	__u64 hash_len;
};

struct lockref___counted {
	int count;
};

struct dentry___cached {
	struct qstr___hashed d_name;
	struct lockref___counted d_lockref;
};

/* From Linux 6.13. It counts the references beyond the first. */
struct file___counted {
	struct {
		struct {
			__s64 counter;
		} refcnt;
	} f_ref;
};

struct nameidata___walking {
	struct path path;
};

struct task_struct___walking {
	struct nameidata___walking *nameidata;
};

struct iattr___changes {
	unsigned int ia_valid;
};

struct vm_area_struct___mapped {
	struct file *vm_file;
};

struct vm_fault___mapped {
	struct vm_area_struct___mapped *vma;
	enum fault_flag___mapped flags;
};

struct io_kiocb___flagged {
	__u64 flags;
};

#pragma clang attribute pop

static __always_inline bool is_regular(bool typed, struct inode *inode)
{
	return (FIELD(typed, inode, i_mode) & S_IFMT) == S_IFREG;
}

static __always_inline bool is_deleted(bool typed, struct inode *inode)
{
	return !FIELD(typed, (struct inode___linked *)inode, i_nlink);
}

#endif
