// SPDX-License-Identifier: MIT
#include "daemon/kernel/wait_calls.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "proto/memory.h"

#define NO_OP OP_COUNT

static const char *const native_names[SYSCALL_NUMBERS] = {
#include <syscall_names.inc>
};

static const char *const compat_names[SYSCALL_NUMBERS + 1] = {
#include <syscall_names_32.inc>
	[SYSCALL_NUMBERS] = NULL, /* the list may be empty */
};

/* By name, so that one table serves every architecture. Any other call works on no file. */
static const struct {
	enum wait_subject subject;
	enum fs_op op;
	const char *names;
} groups[] = {
	{ SUBJECT_DESCRIPTOR, OP_READ, "read pread64 readv preadv preadv2" },
	{ SUBJECT_DESCRIPTOR, OP_WRITE, "write pwrite64 writev pwritev pwritev2" },
	{ SUBJECT_DESCRIPTOR, OP_FSYNC, "fsync fdatasync" },
	{ SUBJECT_DESCRIPTOR, OP_GETATTR, "fstat fstat64" },
	{ SUBJECT_DESCRIPTOR, OP_READDIR, "getdents getdents64" },
	{ SUBJECT_DESCRIPTOR, OP_SETATTR, "fchmod fchown fchown32" },
	{ SUBJECT_DESCRIPTOR, OP_TRUNCATE, "ftruncate ftruncate64" },
	{ SUBJECT_DESCRIPTOR, OP_FALLOCATE, "fallocate" },
	{ SUBJECT_DESCRIPTOR, OP_SYNC, "syncfs sync_file_range" },
	{ SUBJECT_DESCRIPTOR, NO_OP,
	  "ioctl lseek _llseek fstatfs fstatfs64 fadvise64 fadvise64_64 readahead fchdir fgetxattr "
	  "fsetxattr flistxattr fremovexattr finit_module quotactl_fd" },
	{ SUBJECT_SENDFILE, OP_READ, "sendfile sendfile64" },
	{ SUBJECT_SPLICE, OP_READ, "splice copy_file_range" },
	{ SUBJECT_PATH, OP_OPEN, "open creat openat openat2 open_by_handle_at" },
	{ SUBJECT_PATH, OP_GETATTR, "stat lstat stat64 lstat64" },
	{ SUBJECT_PATH_AT, OP_GETATTR, "newfstatat fstatat64 statx" },
	{ SUBJECT_PATH, OP_UNLINK, "unlink unlinkat" },
	{ SUBJECT_PATH, OP_RENAME, "rename renameat renameat2" },
	{ SUBJECT_PATH, OP_CREATE, "mknod mknodat link linkat symlink symlinkat" },
	{ SUBJECT_PATH, OP_MKDIR, "mkdir mkdirat" },
	{ SUBJECT_PATH, OP_RMDIR, "rmdir" },
	{ SUBJECT_PATH, OP_SETATTR, "chmod chown lchown chown32 lchown32 utime utimes" },
	{ SUBJECT_PATH_AT, OP_SETATTR, "fchmodat fchmodat2 fchownat utimensat futimesat" },
	{ SUBJECT_PATH, OP_TRUNCATE, "truncate truncate64" },
	{ SUBJECT_PATH, NO_OP,
	  "statfs statfs64 access chdir chroot readlink getxattr lgetxattr setxattr lsetxattr "
	  "listxattr llistxattr removexattr lremovexattr" },
	{ SUBJECT_PATH_AT, NO_OP, "faccessat faccessat2 readlinkat name_to_handle_at" },
	{ SUBJECT_FILE, OP_CLOSE, "close close_range" },
	{ SUBJECT_FILE, NO_OP, "execve execveat msync dup2 dup3 exit_group io_submit" },
	{ SUBJECT_RING, NO_OP, "io_uring_enter" },
	{ SUBJECT_MAPPING, NO_OP, "mmap mmap2 madvise mlock mlock2 mlockall" },
	{ SUBJECT_NONE, OP_SYNC, "sync" },
	{ SUBJECT_FORK, NO_OP, "vfork clone clone3" },
};

static const char *known_name(unsigned int call)
{
	if (call < WAIT_CALL_32BIT)
		return native_names[call];
	if (call < WAIT_CALL_FAULT)
		return compat_names[call - WAIT_CALL_32BIT];
	if (call == WAIT_CALL_FAULT)
		return "fault";
	return call == WAIT_CALL_RESUME ? "resume" : "unknown";
}

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; (at = strstr(at, word)); at += length)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

static struct wait_call_kind kind_named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(groups); i++)
		if (has_word(groups[i].names, name))
			return (struct wait_call_kind){ groups[i].subject, groups[i].op };
	return (struct wait_call_kind){ SUBJECT_NONE, NO_OP };
}

void wait_calls_fill(struct wait_call_kind kinds[WAIT_CALL_COUNT])
{
	for (unsigned int call = 0; call < WAIT_CALL_COUNT; call++)
		kinds[call] = kind_named(known_name(call));
	kinds[WAIT_CALL_FAULT] = (struct wait_call_kind){ SUBJECT_MAPPING, OP_FAULT };
}

const char *wait_call_name(unsigned int call)
{
	static char numbered[WAIT_CALL_FAULT][sizeof("syscall32_511")];

	if (known_name(call))
		return known_name(call);
	snprintf(numbered[call], sizeof(numbered[call]), "syscall%s_%u",
		 call < WAIT_CALL_32BIT ? "" : "32", call % SYSCALL_NUMBERS);
	return numbered[call];
}
