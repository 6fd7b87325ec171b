/* SPDX-License-Identifier: MIT */
/* The rows of the collectors block, ext4, xfs, dcache and pagecache. */
#ifndef IOLENS_LAYERS_H
#define IOLENS_LAYERS_H

#include "bpf/layout.h"

/* clang-format off */
#define BLOCK_OPS(X) X(BLOCK_READ, "read") X(BLOCK_WRITE, "write") X(BLOCK_FLUSH, "flush") \
	X(BLOCK_DISCARD, "discard") X(BLOCK_WRITE_ZEROES, "write_zeroes") X(BLOCK_OTHER, "other")

enum block_op { BLOCK_OPS(AS_ENUM) BLOCK_OP_COUNT };
/* clang-format on */

/*
 * detail: op. values[0]: the sum. The key has the disk's name, since numbers are reused, and the
 * paths of a multipath NVMe namespace have none.
 */
enum block_row_kind {
	BLOCK_ROW_LATENCY,
	BLOCK_ROW_QUEUE,
	BLOCK_ROW_SIZE,
	BLOCK_ROW_ERRORS,
	BLOCK_ROW_KINDS,
};
ASSERT_ROWS_FIT(BLOCK_ROW_KINDS, BLOCK_OP_COUNT, 1);

enum ext4_row_kind {
	EXT4_ROW_PHASE, /* detail: phase. values[0]: the sum */
	EXT4_ROW_STATS, /* values[i]: the stat (detail * ROW_VALUES + i) */
	EXT4_ROW_KINDS,
};

enum ext4_phase {
	PHASE_RUNNING,
	PHASE_REQUEST_DELAY,
	PHASE_LOCKED,
	PHASE_FLUSHING,
	PHASE_LOGGING,
	PHASE_COMMIT,
	PHASE_FAST_COMMIT,
	PHASE_CHECKPOINT,
	PHASE_COUNT,
};

enum ext4_stat {
	EXT4_COMMITS,
	EXT4_FAST_COMMITS,
	EXT4_JOURNAL_HANDLES,
	EXT4_JOURNAL_BYTES,
	EXT4_CHECKPOINT_BYTES,
	EXT4_WRITEBACK_BYTES,
	EXT4_ALLOC_REQUESTS,
	EXT4_ALLOC_PREALLOCATED,
	EXT4_ALLOC_BLOCKS,
	EXT4_ALLOC_EXTENTS_SCANNED,
	EXT4_ALLOC_GROUPS_SCANNED,
	EXT4_FREES,
	EXT4_FREED_BLOCKS,
	EXT4_STAT_COUNT,
};
ASSERT_ROWS_FIT(EXT4_ROW_KINDS, PHASE_COUNT, 1);

/* values[0]: the sum. */
enum xfs_row_kind {
	XFS_ROW_SPACE,
	XFS_ROW_FORCE,
	XFS_ROW_CIL_FULL,
	XFS_ROW_KINDS,
};
ASSERT_ROWS_FIT(XFS_ROW_KINDS, 1, 1);

/* The values of a dcache row. */
enum lookup_result {
	LOOKUP_HIT,
	LOOKUP_HIT_ABSENT,
	LOOKUP_MISS,
	LOOKUP_MISS_ABSENT,
	LOOKUP_RESULT_COUNT,
};
ASSERT_ROWS_FIT(1, 1, LOOKUP_RESULT_COUNT);

/* The values of a pagecache row: first the bytes filled in each context. */
enum pagecache_value {
	FILL_READ,
	FILL_WRITE,
	FILL_FAULT,
	FILL_OTHER,
	PAGECACHE_READS,
	PAGECACHE_READ_BYTES,
	PAGECACHE_FAULTS,
	PAGECACHE_EVICTED,
	PAGECACHE_VALUE_COUNT,
};
ASSERT_ROWS_FIT(1, 1, PAGECACHE_VALUE_COUNT);

#endif
