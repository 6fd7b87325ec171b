/* SPDX-License-Identifier: MIT */
/* What the collectors `files` and `processes` get from the kernel. */
#ifndef IOLENS_USAGE_TYPES_H
#define IOLENS_USAGE_TYPES_H

#include "bpf/layout.h"

#define USAGE_CELLS 4096
#define COMMAND_BYTES 256

/* The bits of shared.usage_wanted. */
enum usage_wanted {
	WANTS_FILES = 1,
	WANTS_PROCESSES = 2,
};

enum usage_message {
	MESSAGE_CALLS,
	MESSAGE_WAIT,
	MESSAGE_COMMAND,
	MESSAGE_TASK,
};

/* Every message starts with this. */
struct task_note {
	__u32 message;
	__u32 parent;
	__u32 pid, tid, uid, inspector_gid;
	__u64 born_ns; /* of the process, since a pid is used again */
	struct who who;
};

struct call_sums {
	__u64 cause_ns[CAUSE_COUNT];
	__u64 calls, read_bytes, write_bytes, fsyncs, longest_ns;
};
/* Calls for which there was neither a cell nor room in the ring have them in a row. */
ASSERT_ROWS_FIT(1, 1, sizeof(struct call_sums) / sizeof(__u64));

enum file_mark {
	FILE_DELETED = 1,
	FILE_RENAMED = 2,
	FILE_HAS_LINKS = 4, /* so a second name does not show that it was renamed */
};

/* One thread's calls on one file. A message ends where the path does. */
struct calls_message {
	struct task_note task;
	struct call_sums sums;
	__u64 began_ns;
	__u64 inode; /* 0: no file, or one that is not known */
	__u32 generation;
	__u32 fs;
	__u32 wanted;
	__u32 marks;
	struct kernel_path path;
};

struct usage_cell {
	__u64 lock;      /* as a row's */
	__u64 described; /* for the process whose pid leads here: see usage_describe_process() */
	struct calls_message calls;
};

struct wait_message {
	struct task_note task;
	__u32 fs, cause;
	__u64 ns;
};

struct command_message {
	struct task_note task;
	__u32 length; /* of all the arguments, which may be more than is here */
	char arguments[COMMAND_BYTES];
};

enum task_counter {
	TASK_CPU_NS,
	TASK_RUNQ_NS,
	TASK_DISK_READ,
	TASK_DISK_WRITTEN,
	TASK_COUNTER_COUNT,
};

/* A thread's totals since its birth. */
struct task_message {
	struct task_note task;
	__u64 thread_born_ns;
	__u64 counters[TASK_COUNTER_COUNT];
	char name[16];
	__u32 is_exiting;
	__u32 process_has_ended;
};

#endif
