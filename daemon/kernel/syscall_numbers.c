// SPDX-License-Identifier: MIT
#include "daemon/kernel/syscall_numbers.h"

#include <assert.h>
#include <sys/syscall.h>

#include "proto/memory.h"

#define NONE (-1)

/* No header gives a 64-bit program the 32-bit numbers, and arm64 has none of the oldest calls. */
#ifdef __x86_64__
#define COMPAT(i386, arm) (i386)
#define OLD(name) SYS_##name
#else
#define COMPAT(i386, arm) (arm)
#define OLD(name) NONE
#endif

static const struct {
	enum syscall_kind kind;
	int native;
	int compat;
} syscalls[] = {
	{ SYSCALL_READ, SYS_read, 3 },
	{ SYSCALL_READ, SYS_pread64, 180 },
	{ SYSCALL_READ, SYS_readv, 145 },
	{ SYSCALL_READ, SYS_preadv, COMPAT(333, 361) },
	{ SYSCALL_READ, SYS_preadv2, COMPAT(378, 392) },
	{ SYSCALL_WRITE, SYS_write, 4 },
	{ SYSCALL_WRITE, SYS_pwrite64, 181 },
	{ SYSCALL_WRITE, SYS_writev, 146 },
	{ SYSCALL_WRITE, SYS_pwritev, COMPAT(334, 362) },
	{ SYSCALL_WRITE_FLAGS, SYS_pwritev2, COMPAT(379, 393) },
	{ SYSCALL_FSYNC, SYS_fsync, 118 },
	{ SYSCALL_FSYNC, SYS_fdatasync, 148 },
	{ SYSCALL_FSTAT, SYS_fstat, 108 },
	{ SYSCALL_FSTAT, NONE, 197 }, /* fstat64 */
	{ SYSCALL_FSTATAT, SYS_newfstatat, COMPAT(300, 327) },
	{ SYSCALL_STATX, SYS_statx, COMPAT(383, 397) },
	{ SYSCALL_STAT, OLD(stat), 106 },
	{ SYSCALL_STAT, OLD(lstat), 107 },
	{ SYSCALL_STAT, NONE, 195 }, /* stat64 */
	{ SYSCALL_STAT, NONE, 196 }, /* lstat64 */
	{ SYSCALL_OPEN, OLD(open), 5 },
	{ SYSCALL_OPEN, OLD(creat), 8 },
	{ SYSCALL_OPEN, SYS_openat, COMPAT(295, 322) },
	{ SYSCALL_OPEN, SYS_openat2, SYS_openat2 },
	{ SYSCALL_OPEN, SYS_open_by_handle_at, COMPAT(342, 371) },
	{ SYSCALL_UNLINK, OLD(unlink), 10 },
	{ SYSCALL_UNLINKAT, SYS_unlinkat, COMPAT(301, 328) },
	{ SYSCALL_RENAME, OLD(rename), 38 },
	{ SYSCALL_RENAME, SYS_renameat, COMPAT(302, 329) },
	{ SYSCALL_RENAME, SYS_renameat2, COMPAT(353, 382) },
	{ SYSCALL_READDIR, OLD(getdents), 141 },
	{ SYSCALL_READDIR, SYS_getdents64, COMPAT(220, 217) },
	{ SYSCALL_FSETATTR, SYS_fchmod, 94 },
	{ SYSCALL_FSETATTR, SYS_fchown, 207 },
	{ SYSCALL_UTIMENSAT, SYS_utimensat, COMPAT(320, 348) },
	{ SYSCALL_UTIMENSAT, NONE, 412 }, /* utimensat_time64 */
	{ SYSCALL_FTRUNCATE, SYS_ftruncate, 93 },
	{ SYSCALL_FTRUNCATE, NONE, 194 }, /* ftruncate64 */
	{ SYSCALL_FALLOCATE, SYS_fallocate, COMPAT(324, 352) },
	{ SYSCALL_SYNC, SYS_sync, 36 },
	{ SYSCALL_SYNCFS, SYS_syncfs, COMPAT(344, 373) },
	{ SYSCALL_SYNC_RANGE, SYS_sync_file_range, COMPAT(314, 341) },
	{ SYSCALL_CLOSE, SYS_close, 6 },
	{ SYSCALL_MKDIR, OLD(mkdir), 39 },
	{ SYSCALL_MKDIR, SYS_mkdirat, COMPAT(296, 323) },
	{ SYSCALL_RMDIR, OLD(rmdir), 40 },
	{ SYSCALL_SENDFILE, SYS_sendfile, 187 },
	{ SYSCALL_SENDFILE, NONE, 239 }, /* sendfile64 */
	{ SYSCALL_SPLICE, SYS_splice, COMPAT(313, 340) },
	{ SYSCALL_NEW_SUPERBLOCK, SYS_mount, 21 },
	{ SYSCALL_NEW_SUPERBLOCK, SYS_fsconfig, SYS_fsconfig },
	{ SYSCALL_MOVE_MOUNT, SYS_umount2, 52 },
	{ SYSCALL_MOVE_MOUNT, NONE, COMPAT(22, NONE) }, /* umount */
	{ SYSCALL_MOVE_MOUNT, SYS_move_mount, SYS_move_mount },
	{ SYSCALL_MOVE_MOUNT, SYS_pivot_root, COMPAT(217, 218) },
	{ SYSCALL_FORK, OLD(vfork), 190 },
	{ SYSCALL_FORK, SYS_clone, 120 },
	{ SYSCALL_FORK, SYS_clone3, SYS_clone3 },
};

static void list(struct syscall_table *table, __u8 *kinds, int number, enum syscall_kind kind)
{
	if (number == NONE)
		return;
	assert(number < SYSCALL_NUMBERS);
	kinds[number] = kind;
	table->listed[number] = 1;
}

void syscall_numbers_fill(struct syscall_table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++) {
		list(table, table->native, syscalls[i].native, syscalls[i].kind);
		list(table, table->compat, syscalls[i].compat, syscalls[i].kind);
	}
}
