/* SPDX-License-Identifier: MIT */
/* From a system call to its operation, and from a descriptor to the file that stores its data. */
#ifndef IOLENS_BPF_DESCRIPTORS_H
#define IOLENS_BPF_DESCRIPTORS_H

#include "bpf/filesystems.h"
#include "bpf/registers.h"
#include "bpf/vfs_types.h"

#define AT_REMOVEDIR 0x200
#define RWF_DSYNC_OR_SYNC 0x6

/* The verifier must know that the number is below SYSCALL_NUMBERS. */
static __always_inline enum syscall_kind syscall_kind_of(__u64 number, bool is_32bit)
{
	return is_32bit ? shared.syscalls.compat[number] : shared.syscalls.native[number];
}

/* OP_COUNT for a call that is no operation, or is one only with some arguments. */
static __always_inline enum fs_op syscall_op(enum syscall_kind kind)
{
	switch (kind) {
	case SYSCALL_READ:
		return OP_READ;
	case SYSCALL_WRITE:
	case SYSCALL_WRITE_FLAGS:
		return OP_WRITE;
	case SYSCALL_FSYNC:
		return OP_FSYNC;
	case SYSCALL_READDIR:
		return OP_READDIR;
	case SYSCALL_FSETATTR:
	case SYSCALL_UTIMENSAT:
		return OP_SETATTR;
	case SYSCALL_FTRUNCATE:
		return OP_TRUNCATE;
	case SYSCALL_FALLOCATE:
		return OP_FALLOCATE;
	case SYSCALL_SYNCFS:
	case SYSCALL_SYNC_RANGE:
	case SYSCALL_SYNC:
		return OP_SYNC;
	case SYSCALL_CLOSE:
		return OP_CLOSE;
	case SYSCALL_FSTAT ... SYSCALL_STAT:
		return OP_GETATTR;
	case SYSCALL_OPEN:
		return OP_OPEN;
	case SYSCALL_UNLINK:
	case SYSCALL_UNLINKAT:
		return OP_UNLINK;
	case SYSCALL_RENAME:
		return OP_RENAME;
	case SYSCALL_MKDIR:
		return OP_MKDIR;
	case SYSCALL_RMDIR:
		return OP_RMDIR;
	default:
		return OP_COUNT;
	}
}

static __always_inline bool syscall_removes_directory(struct pt_regs *regs, enum syscall_kind kind,
						      bool is_32bit)
{
	return kind == SYSCALL_UNLINKAT && SYSCALL_ARG2(regs, is_32bit) & AT_REMOVEDIR;
}

static __always_inline bool syscall_asks_for_sync(struct pt_regs *regs, enum syscall_kind kind,
						  bool is_32bit)
{
	return kind == SYSCALL_WRITE_FLAGS && SYSCALL_ARG5(regs, is_32bit) & RWF_DSYNC_OR_SYNC;
}

static __always_inline struct file *file_in_table(bool typed, struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file;

	if (fd >= table->max_fds)
		return NULL;
	__u64 entry = address_of(table->fd) + fd * 8ULL;

	/* Any struct that has a file will do. */
	if (typed)
		return AS(true, struct kiocb, entry - bpf_core_field_offset(struct kiocb, ki_filp))
			->ki_filp;
	/* A failed read gives zeros. */
	bpf_probe_read_kernel(&file, sizeof(file), (void *)entry);
	return file;
}

static __always_inline struct file *file_of_descriptor(struct task_struct *task, __u32 fd)
{
	return file_in_table(false, task, fd);
}

struct file_target {
	__u64 file, inode, sb;
};

static __always_inline bool target_take_file(struct file_target *target, struct file *file)
{
	struct inode *inode = PROBE(file, f_inode);
	struct address_space *mapping = PROBE(file, f_mapping);

	if (!mapping || PROBE(mapping, host) != inode || !inode)
		return false;
	*target = (struct file_target){ (__u64)file, (__u64)inode, (__u64)PROBE(inode, i_sb) };
	return true;
}

/*
 * Moves a regular file on an overlay to the file beneath, and returns its filesystem's handle.
 * The overlay's private data is that file, or on newer kernels starts with a pointer to it.
 */
__noinline int target_look_beneath(struct file_target *target)
{
	if (!target || PROBE((struct super_block *)target->sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return 0;
	void *data = PROBE((struct file *)target->file, private_data);
	struct file *pointed_to;

	bpf_probe_read_kernel(&pointed_to, sizeof(pointed_to), data);
	if (!target_take_file(target, pointed_to) && !target_take_file(target, data))
		return 0;
	return fs_handle_of(target->sb, 0);
}

/* The handle of the filesystem that an operation on this descriptor goes to, as fs_handle_of(). */
static __always_inline int target_of_descriptor(bool typed, struct file_target *target,
						struct task_struct *task, __u32 fd, enum fs_op op)
{
	struct file *file = file_in_table(typed, task, fd);
	__u64 address = address_of(file);

	if (!file)
		return 0;
	struct inode *inode = FIELD(typed, file, f_inode);
	__u32 type = FIELD(typed, inode, i_mode) & S_IFMT;

	if (type != S_IFREG && (type != S_IFDIR || op <= OP_OPEN))
		return 0;
	*target = (struct file_target){ address, address_of(inode),
					address_of(FIELD(typed, inode, i_sb)) };
	int fs = fs_handle_of(target->sb, target->file);

	return likely(fs) || type != S_IFREG ? fs : target_look_beneath(target);
}

#endif
