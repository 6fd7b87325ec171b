// SPDX-License-Identifier: MIT
#include "daemon/kernel/wait_calls.h"

#include <stdio.h>

#include "proto/memory.h"
#include "proto/system_calls.h"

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
	const char *names;
} groups[] = {
	{ SUBJECT_DESCRIPTOR,
	  "read pread64 readv preadv preadv2 write pwrite64 writev pwritev pwritev2 fsync "
	  "fdatasync "
	  "fstat fstat64 getdents getdents64 fchmod fchown fchown32 ftruncate ftruncate64 "
	  "fallocate "
	  "syncfs sync_file_range ioctl lseek _llseek fstatfs fstatfs64 fadvise64 fadvise64_64 "
	  "readahead fchdir fgetxattr fsetxattr flistxattr fremovexattr finit_module quotactl_fd" },
	{ SUBJECT_SENDFILE, "sendfile sendfile64" },
	{ SUBJECT_SPLICE, "splice copy_file_range" },
	{ SUBJECT_PATH,
	  "open creat openat openat2 open_by_handle_at stat lstat stat64 lstat64 unlink unlinkat "
	  "rename renameat renameat2 mknod mknodat link linkat symlink symlinkat mkdir mkdirat "
	  "rmdir "
	  "chmod chown lchown chown32 lchown32 utime utimes truncate truncate64 statfs statfs64 "
	  "access chdir chroot readlink getxattr lgetxattr setxattr lsetxattr listxattr llistxattr "
	  "removexattr lremovexattr" },
	{ SUBJECT_PATH_AT, "newfstatat fstatat64 statx fchmodat fchmodat2 fchownat utimensat "
			   "futimesat faccessat faccessat2 readlinkat name_to_handle_at" },
	{ SUBJECT_FILE, "close close_range execve execveat msync dup2 dup3 exit_group io_submit" },
	{ SUBJECT_RING, "io_uring_enter" },
	{ SUBJECT_MAPPING, "mmap mmap2 madvise mlock mlock2 mlockall" },
	{ SUBJECT_FORK, "vfork clone clone3" },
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

static struct wait_call_kind kind_named(const char *name)
{
	struct wait_call_kind kind = { SUBJECT_NONE, name ? op_of_system_call(name) : OP_COUNT };

	for (size_t i = 0; name && i < ARRAY_SIZE(groups); i++)
		if (has_word(groups[i].names, name))
			kind.subject = groups[i].subject;
	return kind;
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
