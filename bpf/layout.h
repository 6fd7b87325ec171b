/* SPDX-License-Identifier: MIT */
/* The memory and the messages that the BPF programs share with the daemon. */
#ifndef IOLENS_LAYOUT_H
#define IOLENS_LAYOUT_H

#include <linux/types.h>

#include "proto/buckets.h"
#include "proto/names.h"

/* ---- Rows ---- */

struct who {
	__u64 cgroup_id; /* 0: not attributed */
	union {
		char comm[16];
		__u64 comm_words[2];
	};
};

/* The cgroup_id of a row whose WHO was given up because the rows ran out. */
#define WHO_FOLDED (~0ULL)

struct row_key {
	__u64 what;
	struct who who;
};

/* `kind` (4 bits) and `detail` (23 bits) are the collector's own. */
#define ROW_WHAT(collector, kind, detail, subject)                                                 \
	((__u64)(collector) << 60 | (__u64)(kind) << 56 | (__u64)(detail) << 32 | (__u32)(subject))
/* Or this in when the subject is a filesystem's handle: the daemon then looks it up. */
#define ROW_ON_FILESYSTEM (1ULL << 55)
#define ROW_COLLECTOR(what) ((__u32)((what) >> 60))
#define ROW_KIND(what) ((__u32)((what) >> 56) & 0xf)
#define ROW_DETAIL(what) ((__u32)((what) >> 32) & 0x7fffff)
#define ROW_SUBJECT(what) ((__u32)(what))

#define ROW_VALUES 9
/*
 * A bucket lives in slot (bucket % ROW_SLOTS), with (bucket / ROW_SLOTS) in the slot's low bits
 * and its count above them. Buckets that clash are eight octaves apart, and take another row.
 */
#define ROW_SLOTS 128
#define SLOT_PAGE_BITS 3
#define SLOT_PAGE_MASK ((1U << SLOT_PAGE_BITS) - 1)

#define ROW_FREE 0ULL
#define ROW_BUSY 1ULL

/* What one key gathered since the last tick. A key may have several rows; they add up. */
struct kernel_row {
	__u64 lock; /* ROW_FREE, ROW_BUSY, or `hash` while the row is in use and nobody holds it */
	__u64 hash;
	struct row_key key;
	__u64 updates;
	__u64 values[ROW_VALUES];
	__u32 slots[ROW_SLOTS];
};
_Static_assert(sizeof(struct kernel_row) % 64 == 0, "rows share no cache line");

/* The table starts with the lanes: rows that a CPU keeps for its busiest keys. */
#define LANES_PER_CPU 32
#define MAX_LANE_SETS 256

enum fs_row_kind {
	FS_ROW_CALLS,  /* detail: op << 4 | io. values: each cause's time, then bytes */
	FS_ROW_ERRORS, /* detail: errno << 4 | op */
	FS_ROW_QUEUED, /* detail: op */
};
#define FS_VALUE_BYTES CAUSE_COUNT

enum sched_value {
	SCHED_WAIT_NS,
	SCHED_CPU_NS,
	SCHED_THROTTLED, /* not 0 when this cgroup or one above it has ever hit its quota */
};

/* ---- Filesystems ---- */

/* A handle is a superblock's type and a number that tells it from all others. 0 is none. */
#define FS_NUMBER_BITS 24
#define FS_NUMBER_MASK ((1U << FS_NUMBER_BITS) - 1)
#define FS_HANDLE_BITS 28
#define FS_HANDLE_TYPE(handle) (((handle) >> FS_NUMBER_BITS) & 0xf)
#define FS_CACHE_BITS 11

#define PATH_MAX_NAMES 32
#define PATH_LAST_START 255

/* Names from the leaf up, each ended by a NUL. */
struct kernel_path {
	__u32 length;
	__u32 complete;
	char names[PATH_LAST_START + 1 + 256];
};

/* Outlives its superblock until the daemon has read it. */
struct fs_record {
	__u32 ready;
	__u32 gone;
	__u32 dev;
	__u32 mount_namespace;
	__u64 born_ns;
	char fstype[16];
	char name[32];
	__u8 uuid[16];            /* zeros when the superblock has none */
	struct kernel_path mount; /* as its first caller saw it; not complete when unknown */
};

enum census_result {
	CENSUS_MORE,
	CENSUS_DONE,
	CENSUS_LOST,
};

/* ---- Calls ---- */

#define CALL_SLOT_BITS 13
#define CALL_SLOTS (1U << CALL_SLOT_BITS)

enum call_state {
	CALL_UNTIMED, /* being set up or taken down */
	CALL_RUNNING, /* has not left its CPU: the fields from `left_ns` on mean nothing */
	CALL_SWITCHED,
};

/* A task's running call. Its home is slot (tid % CALL_SLOTS); a taken home spills elsewhere. */
struct call {
	__u32 tid;
	__u32 spilled;    /* of the home: how many of its calls are in other slots */
	__u64 delay_mark; /* of the home: a task's run-queue total when it last left a CPU */
	__u64 start_ns;
	__u64 frame;     /* the stack address of the hook, to tell nested calls from stale ones */
	__u64 signature; /* of the system call it is part of */
	__u64 inode;
	__u64 file; /* a struct file, or a struct dentry with CALL_BY_DENTRY */
	__u32 fs;
	__u8 op, io, flags, state;

	__u64 read_bytes;
	__u32 away_from_home;
	__u32 hook; /* tells one hooked function from another */
	__u64 left_ns;
	__u64 away_ns; /* the last time off the CPU, not yet split between `waiting` and runq */
	__u64 run_delay;
	__u64 cause_ns[CAUSE_COUNT];
	__u32 waiting;
	__u32 exposure; /* to runs in which the kernel may have skipped a hook */
} __attribute__((aligned(64)));

#define CALL_BY_DENTRY 1
#define CALL_ASYNC 2
#define CALL_WILL_RETRY 4 /* io_uring repeats a buffered read that it had to queue */
#define CALL_MAY_NOT_OPEN 8

struct cpu_state {
	__u64 switches;
	__u64 charged_runtime; /* the running task's CPU total, as far as it has been counted */
	__u64 wait_ns;         /* how long it waited for this run */
	__u32 tid;             /* the running task; 0 when idle */
	__u8 known, waited;
	__u16 pin_floor;
	__u32 pinned; /* tasks that were preempted here inside a BPF program */
} __attribute__((aligned(64)));

struct call_report {
	struct who who;
	__u64 inode;
	__u32 fs, pid, tid, uid;
	__u32 op, padding;
	struct kernel_path path; /* within the filesystem */
};

struct slow_report {
	__u64 end_ns;
	__u64 cause_ns[CAUSE_COUNT];
	__s64 result;
	__u64 io;
	struct call_report call;
};

struct stuck_report {
	__u64 since_ns;
	__u64 episode; /* the same for as long as the task is stuck in this way */
	__u32 waiting;
	__u32 io; /* an enum fs_io, as far as it is known by now; IO_COUNT when it cannot be */
	struct call_report call;
};

/* ---- System calls ---- */

#define SYSCALL_NUMBERS 512

enum syscall_kind {
	SYSCALL_OTHER,
	SYSCALL_READ,
	SYSCALL_WRITE,
	SYSCALL_WRITE_FLAGS, /* pwritev2 */
	SYSCALL_FSYNC,
	SYSCALL_FSTAT,
	SYSCALL_FSTATAT,
	SYSCALL_STATX,
	SYSCALL_STAT,
	SYSCALL_OPEN,
	SYSCALL_UNLINK,
	SYSCALL_UNLINKAT,
	SYSCALL_RENAME,
	SYSCALL_NEW_SUPERBLOCK, /* mount, fsconfig */
	SYSCALL_MOVE_MOUNT,     /* anything else that changes mounts */
	SYSCALL_FORK,
};

/* ---- Everything else ---- */

#define LOSS_REASONS(X)                                                                            \
	X(LOSS_ROWS_FULL, "rows_full")                                                             \
	X(LOSS_CALLS_FULL, "calls_full")                                                           \
	X(LOSS_FILESYSTEMS_FULL, "filesystems_full")                                               \
	X(LOSS_NO_EXIT, "no_exit")                                                                 \
	X(LOSS_NO_ENTRY, "no_entry")                                                               \
	X(LOSS_UNSURE_PAIR, "unsure_pair")                                                         \
	X(LOSS_RATE_LIMIT, "rate_limit")                                                           \
	X(LOSS_RING_FULL, "ring_full")

enum loss_reason {
	LOSS_REASONS(AS_ENUM) LOSS_REASON_COUNT
};

/* After the collectors come the sources whose losses change no count. */
enum loss_source {
	LOSS_OF_SLOW = COLLECTOR_COUNT,
	LOSS_OF_MOUNTS,
	LOSS_OF_CGROUPS,
	LOSS_SOURCE_COUNT,
};

#define WAIT_RANGES 128

/* Kernel functions in which a sleep has a known cause, by address. Unused entries start at ~0. */
struct wait_ranges {
	struct {
		__u64 start;
		__u32 size;
		__u32 cause;
	} ranges[WAIT_RANGES];
};

#define SLOW_BUDGETS 64
#define SLOW_CALLS_PER_SECOND 300

struct slow_budget {
	__u64 second, sent, worst_ns;
};

struct cgroup_message {
	__u64 id;
	__u64 removed;
	char path[1024];
};

struct shared_state {
	/* Read on hot paths, and written rarely. */
	__u32 lane_set_mask;
	__u32 first_common_row;
	__u32 common_rows;
	__u32 who_row_quota;
	__u8 split_calls;
	__u8 run_queue;
	__u8 wait_ranges_known;
	__u8 wait_ranges_in_use;
	__u32 marked_ops; /* by-path operations that some filesystem's tracepoint can place */
	__u32 xfs_inode_offset;
	__u8 hooks[16];               /* by type: the method that is recording, or 0 */
	__u64 missed_exits_when_calm; /* the count of LOSS_NO_EXIT, once it has stood still for a
					 while */
	__u64 slow_ns[8];
	__u8 syscalls[SYSCALL_NUMBERS]; /* the native kind, and the 32-bit kind << 4 */
	__u64 fs_cache[1 << FS_CACHE_BITS];
	struct wait_ranges wait_ranges[2];

	__u64 who_rows __attribute__((aligned(64)));
	__u32 last_fs_number;
	__u32 fs_changes;
	__u32 init_mount_namespace; /* of process 1, as of the last census */
	__u64 lost[LOSS_SOURCE_COUNT][LOSS_REASON_COUNT];
	struct slow_budget slow_budgets[SLOW_BUDGETS];
};

#endif
