/* SPDX-License-Identifier: MIT */
#include "proto/system_calls.h"

#include <string.h>

static const char *const calls_of_op[OP_COUNT] = {
	[OP_READ] = "read pread64 readv preadv preadv2 sendfile sendfile64 splice copy_file_range",
	[OP_WRITE] = "write pwrite64 writev pwritev pwritev2",
	[OP_OPEN] = "open creat openat openat2 open_by_handle_at",
	[OP_FSYNC] = "fsync fdatasync",
	[OP_GETATTR] = "fstat fstat64 stat lstat stat64 lstat64 newfstatat fstatat64 statx",
	[OP_UNLINK] = "unlink unlinkat",
	[OP_RENAME] = "rename renameat renameat2",
	[OP_READDIR] = "getdents getdents64",
	[OP_CREATE] = "mknod mknodat link linkat symlink symlinkat",
	[OP_MKDIR] = "mkdir mkdirat",
	[OP_RMDIR] = "rmdir",
	[OP_SETATTR] = ("fchmod fchown fchown32 chmod chown lchown chown32 lchown32 utime utimes "
			"fchmodat fchmodat2 fchownat utimensat futimesat"),
	[OP_TRUNCATE] = "ftruncate ftruncate64 truncate truncate64",
	[OP_FALLOCATE] = "fallocate",
	[OP_SYNC] = "sync syncfs sync_file_range",
	[OP_CLOSE] = "close close_range",
	[OP_FAULT] = "fault",
};

bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at += length)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

enum fs_op op_of_system_call(const char *name)
{
	enum fs_op op = 0;

	while (op < OP_COUNT && !(calls_of_op[op] && has_word(calls_of_op[op], name)))
		op++;
	return op;
}
