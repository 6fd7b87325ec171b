/* SPDX-License-Identifier: MIT */
/* The rows of the collectors block, ext4, xfs, dcache and pagecache. */
#ifndef IOLENS_LAYERS_H
#define IOLENS_LAYERS_H

#include "bpf/layout.h"
#include "proto/label_values.h"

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
ASSERT_ROWS_FIT(EXT4_ROW_KINDS, PHASE_COUNT, 1);

/* values[0]: the sum. */
enum xfs_row_kind {
	XFS_ROW_SPACE = LOG_WAIT_SPACE,
	XFS_ROW_FORCE = LOG_WAIT_FORCE,
	XFS_ROW_CIL_FULL = LOG_WAIT_KIND_COUNT,
	XFS_ROW_KINDS,
};
ASSERT_ROWS_FIT(XFS_ROW_KINDS, 1, 1);

/* The values of a dcache row are its results. */
ASSERT_ROWS_FIT(1, 1, LOOKUP_RESULT_COUNT);

/* The values of a pagecache row: first the bytes filled in each context. */
enum pagecache_value {
	PAGECACHE_READS = FILL_CONTEXT_COUNT,
	PAGECACHE_READ_BYTES,
	PAGECACHE_FAULTS,
	PAGECACHE_EVICTED,
	PAGECACHE_VALUE_COUNT,
};
ASSERT_ROWS_FIT(1, 1, PAGECACHE_VALUE_COUNT);

#endif
