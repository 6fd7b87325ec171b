/* SPDX-License-Identifier: MIT */
/* What each system call is to the programs, as the daemon tells them. */
#ifndef IOLENS_SYSCALL_KINDS_H
#define IOLENS_SYSCALL_KINDS_H

#include <linux/types.h>

#define SYSCALL_NUMBERS 512

/* The order matters: the programs tell the groups below apart by comparing. */
enum syscall_kind {
	SYSCALL_OTHER,
	SYSCALL_READ,
	SYSCALL_WRITE,
	SYSCALL_WRITE_FLAGS, /* pwritev2 */
	SYSCALL_FSYNC,
	SYSCALL_READDIR,
	SYSCALL_FSETATTR, /* fchmod, fchown */
	SYSCALL_FTRUNCATE,
	SYSCALL_FALLOCATE,
	SYSCALL_SYNCFS,
	SYSCALL_SYNC_RANGE,
	SYSCALL_CLOSE,
	SYSCALL_FSTAT,
	SYSCALL_FSTATAT,
	SYSCALL_STATX,
	SYSCALL_STAT,
	SYSCALL_OPEN,
	SYSCALL_UNLINK,
	SYSCALL_UNLINKAT,
	SYSCALL_RENAME,
	SYSCALL_MKDIR,
	SYSCALL_RMDIR,
	SYSCALL_UTIMENSAT, /* by descriptor when it has no path */
	SYSCALL_SENDFILE,
	SYSCALL_SPLICE,
	SYSCALL_SYNC,
	SYSCALL_NEW_SUPERBLOCK, /* mount, fsconfig */
	SYSCALL_MOVE_MOUNT,     /* anything else that changes mounts */
	SYSCALL_FORK,
	SYSCALL_KIND_COUNT,

	SYSCALL_LAST_BY_DESCRIPTOR = SYSCALL_FSTAT,
	SYSCALL_LAST_MAYBE_BY_DESCRIPTOR = SYSCALL_STATX, /* with AT_EMPTY_PATH */
	SYSCALL_LAST_TIMED = SYSCALL_SPLICE,
};
_Static_assert(SYSCALL_KIND_COUNT <= 256, "the table keeps a kind in a byte");

/* Those on which closing a file waits for a server. */
#define FS_TYPES_THAT_FLUSH (1U << FS_NFS | 1U << FS_FUSE | 1U << FS_CIFS)

/* By number. It is filled in before any program is attached, and never changes. */
struct syscall_table {
	__u8 listed[SYSCALL_NUMBERS]; /* has either kind: all that most system calls pay to read */
	__u8 native[SYSCALL_NUMBERS];
	__u8 compat[SYSCALL_NUMBERS]; /* of a 32-bit program */
};

#endif
