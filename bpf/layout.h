/* SPDX-License-Identifier: MIT */
/* The memory and the messages that the BPF programs share with the daemon. */
#ifndef IOLENS_LAYOUT_H
#define IOLENS_LAYOUT_H

#include <linux/types.h>

#include "bpf/syscall_kinds.h"
#include "proto/buckets.h"
#include "proto/names.h"

/* How many bits hold every number below `count`. */
#define BITS_FOR(count) (32 - __builtin_clz((count)-1))
#define LOW_BITS(value, bits) ((value) & ((1U << (bits)) - 1))

/* An array with 1 << bits entries needs no check for the verifier, only LOW_BITS() of its index. */
enum {
	OP_BITS = BITS_FOR(OP_COUNT + 1),
	CAUSE_BITS = BITS_FOR(CAUSE_COUNT),
	COLLECTOR_BITS = BITS_FOR(COLLECTOR_COUNT),
	/* One value more, all ones, is the type of a negative handle: that is never recorded. */
	FS_TYPE_BITS = BITS_FOR(FS_TYPE_COUNT + 1),
	ERRNO_BITS = 12,
};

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

/* A block row has this in place of a WHO. The next four bytes of the name are its subject. */
struct disk_key {
	__u64 no_cgroup; /* 0, so that the row is neither rationed nor folded */
	union {
		char name[16];
		__u64 name_words[2];
	};
};
_Static_assert(sizeof(struct disk_key) == sizeof(struct who), "keys are compared by their WHO");

struct row_key {
	__u64 what;
	union {
		struct who who;
		struct disk_key disk;
	};
};

/* The fields of `what`, from its lowest bit. The kind and the detail are the collector's own. */
enum {
	ROW_SUBJECT_BITS = 32,
	ROW_KIND_BITS = 4,
	ROW_DETAIL_BITS = 64 - ROW_SUBJECT_BITS - 1 - ROW_KIND_BITS - COLLECTOR_BITS,

	ROW_DETAIL_SHIFT = ROW_SUBJECT_BITS,
	ROW_ON_FILESYSTEM_SHIFT = ROW_DETAIL_SHIFT + ROW_DETAIL_BITS,
	ROW_KIND_SHIFT = ROW_ON_FILESYSTEM_SHIFT + 1,
	ROW_COLLECTOR_SHIFT = ROW_KIND_SHIFT + ROW_KIND_BITS,
};

#define ROW_WHAT(collector, kind, detail, subject)                                                 \
	((__u64)(collector) << ROW_COLLECTOR_SHIFT | (__u64)(kind) << ROW_KIND_SHIFT |             \
	 (__u64)(detail) << ROW_DETAIL_SHIFT | (__u32)(subject))
/* Or this in when the subject is a filesystem's handle: the daemon then looks it up. */
#define ROW_ON_FILESYSTEM (1ULL << ROW_ON_FILESYSTEM_SHIFT)
#define ROW_COLLECTOR(what) ((__u32)((what) >> ROW_COLLECTOR_SHIFT))
#define ROW_KIND(what) LOW_BITS((__u32)((what) >> ROW_KIND_SHIFT), ROW_KIND_BITS)
#define ROW_DETAIL(what) LOW_BITS((__u32)((what) >> ROW_DETAIL_SHIFT), ROW_DETAIL_BITS)
#define ROW_SUBJECT(what) ((__u32)(what))

/* Every collector states how many kinds, details and values its rows have. */
#define ASSERT_ROWS_FIT(kinds, details, values)                                                    \
	_Static_assert((kinds) <= 1 << ROW_KIND_BITS,                                              \
		       "too many kinds of row: raise ROW_KIND_BITS");                              \
	_Static_assert((details) <= 1 << ROW_DETAIL_BITS,                                          \
		       "a row's key has too few bits of detail");                                  \
	_Static_assert((values) <= ROW_VALUES, "a row has too few values: raise ROW_VALUES")

/* The fs collector needs the most values. The rest of their last cache line is free to use. */
#define FS_VALUE_BYTES CAUSE_COUNT
#define FS_VALUE_COUNT (FS_VALUE_BYTES + 1)
#define ROW_HEADER_WORDS 7
#define ROW_VALUES ((ROW_HEADER_WORDS + FS_VALUE_COUNT + 7) / 8 * 8 - ROW_HEADER_WORDS)

/*
 * A bucket lives in slot (bucket % ROW_SLOTS), with (bucket / ROW_SLOTS) in the slot's low bits
 * and its count above them. Buckets that clash are eight octaves apart, and take another row.
 */
#define ROW_SLOTS 128
#define SLOT_PAGE_BITS 3
#define SLOT_PAGE_MASK ((1U << SLOT_PAGE_BITS) - 1)
_Static_assert(BUCKET_COUNT <= ROW_SLOTS << SLOT_PAGE_BITS, "every bucket has a slot and a page");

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
#define LANES_PER_CPU 64
#define MAX_LANE_SETS 256

enum fs_row_kind {
	FS_ROW_CALLS,  /* detail: FS_DETAIL(op, io). values: each cause's time, then bytes */
	FS_ROW_ERRORS, /* detail: FS_DETAIL(op, errno) */
	FS_ROW_QUEUED, /* detail: FS_DETAIL(op, 0) */
	FS_ROW_KINDS,
};
#define FS_DETAIL(op, outcome) ((outcome) << OP_BITS | (op))
#define FS_DETAIL_OP(detail) LOW_BITS(detail, OP_BITS)
#define FS_DETAIL_OUTCOME(detail) ((detail) >> OP_BITS)
ASSERT_ROWS_FIT(FS_ROW_KINDS, 1 << (OP_BITS + ERRNO_BITS), FS_VALUE_COUNT);

enum sched_value {
	SCHED_WAIT_NS,
	SCHED_CPU_NS,
	SCHED_THROTTLED, /* not 0 when this cgroup or one above it has ever hit its quota */
	SCHED_VALUE_COUNT,
};
ASSERT_ROWS_FIT(1, 1, SCHED_VALUE_COUNT);

/* What a task is doing: the number of its system call, or one of these. */
enum wait_call {
	WAIT_CALL_32BIT = SYSCALL_NUMBERS, /* plus the number */
	WAIT_CALL_FAULT = 2 * SYSCALL_NUMBERS,
	WAIT_CALL_RESUME,
	WAIT_CALL_UNKNOWN,
	WAIT_CALL_COUNT,
};

/* A wait's row has one value, its time. */
#define WAIT_DETAIL(call, cause) ((call) << CAUSE_BITS | (cause))
#define WAIT_DETAIL_CAUSE(detail) LOW_BITS(detail, CAUSE_BITS)
#define WAIT_DETAIL_CALL(detail) ((detail) >> CAUSE_BITS)
ASSERT_ROWS_FIT(1, WAIT_CALL_COUNT << CAUSE_BITS, 1);

/* Where to look for the file that a call works on. */
enum wait_subject {
	SUBJECT_NONE,
	SUBJECT_FORK,       /* none, and the parent of a vfork sleeps by design */
	SUBJECT_DESCRIPTOR, /* the first argument */
	SUBJECT_SENDFILE,   /* from the second argument to the first */
	SUBJECT_SPLICE,     /* from the first to the third */
	SUBJECT_PATH,
	SUBJECT_PATH_AT, /* a descriptor and a path, which may be empty */
	SUBJECT_FILE,    /* one that no argument leads to any longer */
	SUBJECT_RING,    /* the same, and the call also sleeps for want of work */
	SUBJECT_MAPPING,
};

struct wait_call_kind {
	__u8 subject;
	__u8 op; /* OP_COUNT: none */
};

/* ---- Filesystems ---- */

/* A handle is a superblock's type and a number that tells it from all others. 0 is none. */
#define FS_HANDLE_BITS 28
#define FS_NUMBER_BITS (FS_HANDLE_BITS - FS_TYPE_BITS)
#define FS_NUMBER_MASK ((1U << FS_NUMBER_BITS) - 1)
#define FS_HANDLE_TYPE(handle) LOW_BITS((handle) >> FS_NUMBER_BITS, FS_TYPE_BITS)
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

/* In place of a group: only root may inspect the task. */
#define NO_INSPECTOR 0xffffffffU

/* Who held a lock. `pid` is 0 for nobody. */
struct holder {
	struct who who;
	__u32 pid, uid, inspector_gid;
};

/* When a call was last seen to get somewhere, and its task's totals at that time. */
struct progress {
	__u64 at_ns, bytes, runtime;
};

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
	union {
		struct {
			__u16 away_from_home;
			__u16 owes_waits; /* it has been blocked, and that is not recorded yet */
		};
		__u32 needs_tidying;
	};
	__u32 hook; /* tells one hooked function from another */
	union {
		struct {
			__u32 waiters;      /* of the home: how many of its tasks have a waiter */
			__u32 moved_asleep; /* of the home: see iolens_migrate() */
		};
		__u64 needs_attention;
	};
	__u64 left_ns;
	__u64 away_ns; /* the last time off the CPU, not yet split between `waiting` and runq */
	__u64 run_delay;
	__u64 cause_ns[CAUSE_COUNT];
	__u32 wait_fs;  /* where it last slept, for as long as `fs` is not known */
	__u16 exposure; /* how many times its hooks could have been skipped: see expose() */
	__u16 wait_call;

	__u64 idle_ns;   /* the part of CAUSE_OTHER in which it was not blocked */
	__u64 io_limit;  /* the throtl_grp that held the last sleep's request back, or 0 */
	__u64 served_ns; /* of away_ns, the time since that let it go */
	struct progress progress;
	struct holder holder;
	__u8 waiting, sleep_flags;

	/* Of the home: the lock that one of its tasks last had to wait for. */
	__u16 lock_flags;
	__u32 lock_tid;
	__u64 lock;
} __attribute__((aligned(64)));
_Static_assert(sizeof(struct call) == 5 * 64, "one more cache line costs half a MiB");
_Static_assert(OP_COUNT < 256 && IO_COUNT < 256, "a call keeps its op and its io in a byte each");

/* For a name without a file: nothing can be read at this address, so a report has only a path. */
#define NO_INODE_YET 1

enum call_flag {
	CALL_BY_DENTRY = 1 << 0,
	CALL_ASYNC = 1 << 1,
	CALL_WILL_RETRY = 1 << 2,   /* io_uring repeats a buffered read that it had to queue */
	CALL_MAY_NOT_OPEN = 1 << 3, /* an atomic_open, which may only look the name up */
	CALL_NEEDS_EMPTY_PATH =
		1 << 4,           /* its descriptor names the file only if its path is empty */
	CALL_NO_RESULT = 1 << 5,  /* its function returns nothing */
	CALL_MAY_FREE = 1 << 6,   /* an unlink or rename, after which an inode may be freed */
	CALL_FEEDS_PEER = 1 << 7, /* a sendfile or splice: waits for the receiver are not its own */
	CALL_FLAGS_END,
};
_Static_assert(CALL_FLAGS_END <= 256, "a call keeps its flags in a byte");

enum sleep_flag {
	SLEEP_IS_IDLE = 1 << 0,
	SLEEP_ENDS_IN_PROGRESS = 1 << 1, /* it is woken when a request has been served */
	SLEEP_WAS_MOVED = 1 << 2,        /* the scheduler's figure for it is void */
};

#define MAX_WAITERS 2048

/* The sleeps of one system call or fault that no hook is timing. */
struct waiter {
	__u64 born; /* the task's start, since a tid is used again */
	__u64 signature;
	__u64 start_ns, end_ns; /* of the first sleep and of the last */
	__u64 left_ns;          /* 0 unless it is asleep */
	__u64 run_delay, runtime;
	__u64 io_limit, lock;
	__u64 cause_ns[CAUSE_COUNT];
	struct progress progress;
	struct holder holder;
	__u64 sb, inode, file, inode_number;
	__u32 fs;
	__u32 sleep_fs; /* of the last sleep alone */
	__u32 lock_flags;
	__u32 uid, inspector_gid; /* at the first sleep: by the report it may have changed, or
				     exited */
	__u16 call;
	__u8 waiting, sleep_flags;
	__u8 searched; /* its stack, for the file */
	__u8 stalled;  /* it has slept for a second on end, and got nowhere since */
};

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
	__u32 fs, pid, tid, uid, inspector_gid;
	__u32 op;
	__u32 wait_call;
	struct holder holder;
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
	__u16 waiting;
	__u16 untimed;
	__u32 io; /* an enum fs_io, as far as it is known by now; IO_COUNT when it cannot be */
	struct call_report call;
};

/* ---- Everything else ---- */

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2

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

#define SLEEP_RANGES 256
_Static_assert(!(SLEEP_RANGES & (SLEEP_RANGES - 1)), "the search halves the table at each step");

/* What a function on a sleeping task's stack can tell, besides a cause. */
enum sleep_sign {
	SIGN_STORAGE = CAUSE_COUNT, /* whatever stores this filesystem's data */
	SIGN_OWNED_LOCK,            /* a lock that goes through the tracepoint contention_begin */
	SIGN_PERCPU_LOCK,
	SIGN_IDLE,
	SIGN_FAULT,
	SIGN_RESUME,
	SIGN_MEMORY_DEBT,
	SIGN_IO_DEBT,
	SIGN_CHARGE,
	SIGN_SYSCALL_ENTRY,
	SIGN_COUNT,
};
_Static_assert(SIGN_COUNT < 32, "the signs on a stack are gathered as the bits of an int");

/* Kernel functions in which a sleep has a known cause, by address. Unused entries start at ~0. */
struct sleep_ranges {
	struct {
		__u64 start;
		__u32 size;
		__u32 sign; /* a cause, or an enum sleep_sign */
	} ranges[SLEEP_RANGES];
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
	__u8 sleep_ranges_known;
	__u8 sleep_ranges_in_use; /* counts the editions; its low bit picks the table */
	__u8 wait_states; /* the task states in which a sleep may be a wait; 0 with `waits` off */
	__u8 waits_attributed;
	__u8 remote_mounted; /* a filesystem whose I/O goes to no disk */
	__u8 usage_wanted;   /* of enum usage_wanted */
	__u32 own_pid;
	__u32 jiffy_ns;
	__u32 marked_ops; /* by-path operations that some filesystem's tracepoint can place */
	__u32 xfs_inode_offset;
	__u8 methods[1 << FS_TYPE_BITS]; /* by type: the hook_method that is recording, or 0 */
	__u64 no_exit_baseline; /* fs's LOSS_NO_EXIT when it had last stood still for a minute */
	__u64 slow_ns[1 << OP_BITS]; /* at OP_COUNT, for the waits that are part of no operation */
	/* A call this long leaves the hot path. It is slow_ns, or 0 while usage is wanted. */
	__u64 eventful_ns[1 << OP_BITS];
	struct syscall_table syscalls;
	struct wait_call_kind wait_calls[WAIT_CALL_COUNT];
	__u64 fs_cache[1 << FS_CACHE_BITS];
	struct sleep_ranges sleep_ranges[2];

	__u64 who_rows __attribute__((aligned(64)));
	__u32 last_fs_number;
	__u32 fs_changes;
	__u32 init_mount_namespace; /* of process 1, as of the last census */
	__u64 lost[LOSS_SOURCE_COUNT][LOSS_REASON_COUNT];
	struct slow_budget slow_budgets[SLOW_BUDGETS];
	struct slow_budget wait_budgets[SLOW_BUDGETS];
};
_Static_assert(OP_COUNT <= 32, "marked_ops has a bit for each operation");

#endif
