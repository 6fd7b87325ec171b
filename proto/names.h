/* SPDX-License-Identifier: MIT */
/* The lists that give both the BPF programs' enums and the protocol's words. */
#ifndef IOLENS_NAMES_H
#define IOLENS_NAMES_H

/* clang-format off */
/* Those of fs.latency. Its figures must not move, so no operation is ever added to these. */
#define COMMON_OPS(X) X(OP_READ, "read") X(OP_WRITE, "write") X(OP_OPEN, "open") X(OP_FSYNC, "fsync") \
	X(OP_GETATTR, "getattr") X(OP_UNLINK, "unlink") X(OP_RENAME, "rename")

/* Those of fs.other_latency. */
#define OTHER_OPS(X) X(OP_LOOKUP, "lookup") X(OP_READDIR, "readdir") X(OP_CREATE, "create") \
	X(OP_MKDIR, "mkdir") X(OP_RMDIR, "rmdir") X(OP_SETATTR, "setattr") \
	X(OP_TRUNCATE, "truncate") X(OP_FALLOCATE, "fallocate") X(OP_SYNC, "sync") \
	X(OP_CLOSE, "close") X(OP_FAULT, "fault")

#define FS_OPS(X) COMMON_OPS(X) OTHER_OPS(X)

#define FS_IO_KINDS(X) X(IO_NONE, "") X(IO_CACHED, "cached") X(IO_UNCACHED, "uncached") \
	X(IO_DIRECT, "direct") X(IO_BUFFERED, "buffered") X(IO_SYNC, "sync")

#define CAUSES(X) X(CAUSE_CPU, "cpu") X(CAUSE_RUNQ, "runq") X(CAUSE_DISK, "disk") \
	X(CAUSE_JOURNAL, "journal") X(CAUSE_DIRTY, "dirty") X(CAUSE_NETWORK, "network") \
	X(CAUSE_OTHER, "other") X(CAUSE_LOCK, "lock") X(CAUSE_FREEZE, "freeze") \
	X(CAUSE_MEMORY, "memory") X(CAUSE_THROTTLE, "throttle") X(CAUSE_FUSE, "fuse")

#define FS_TYPES(X) X(FS_EXT4, "ext4") X(FS_XFS, "xfs") X(FS_BTRFS, "btrfs") X(FS_NFS, "nfs") \
	X(FS_ZFS, "zfs") X(FS_F2FS, "f2fs") X(FS_FUSE, "fuse") X(FS_CIFS, "cifs") X(FS_CEPH, "ceph")

#define HOOK_METHODS(X) X(HOOKS_AUTO, "auto") X(HOOKS_FENTRY, "fentry") X(HOOKS_KPROBE, "kprobe") \
	X(HOOKS_SYSCALL, "syscall")

#define COLLECTORS(X) X(COLLECTOR_FS, "fs") X(COLLECTOR_DCACHE, "dcache") \
	X(COLLECTOR_PAGECACHE, "pagecache") X(COLLECTOR_EXT4, "ext4") X(COLLECTOR_XFS, "xfs") \
	X(COLLECTOR_BLOCK, "block") X(COLLECTOR_SCHED, "sched") X(COLLECTOR_WAITS, "waits") \
	X(COLLECTOR_ASYNC, "async") X(COLLECTOR_FILES, "files") \
	X(COLLECTOR_PROCESSES, "processes") X(COLLECTOR_PERF, "perf") X(COLLECTOR_SELF, "self")

#define AS_ENUM(id, name) id,
#define AS_NAME(id, name) name,

enum fs_op { FS_OPS(AS_ENUM) OP_COUNT, FIRST_OTHER_OP = OP_LOOKUP };
enum fs_io { FS_IO_KINDS(AS_ENUM) IO_COUNT };
enum cause { CAUSES(AS_ENUM) CAUSE_COUNT };
enum fs_type { FS_TYPES(AS_ENUM) FS_TYPE_COUNT, FS_TYPE_NONE = FS_TYPE_COUNT };
enum hook_method { HOOK_METHODS(AS_ENUM) HOOKS_COUNT };
enum collector_id { COLLECTORS(AS_ENUM) COLLECTOR_COUNT };
/* clang-format on */

#ifndef __bpf__
/* Each list ends with NULL. */
extern const char *const fs_op_names[], *const fs_io_names[], *const cause_names[];
extern const char *const fs_type_names[], *const hook_method_names[], *const collector_names[];
/* In the reason for whatever is not measured for want of one BPF program. */
#define KERNEL_REFUSED "the kernel refused the program"

#endif

/* In the reason for whatever is not measured for want of one BPF program. */
#define KERNEL_REFUSED "the kernel refused the program"

#endif
