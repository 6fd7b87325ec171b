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
	BLOCK_ROW_ERRORS,
	BLOCK_ROW_VOLUME,
	BLOCK_ROW_IN_FLIGHT, /* no detail. values: enum in_flight_value */
	/* Has a WHO, so its subject is a hash of the name. detail: SIZE_DETAIL. values: size_value
	 */
	BLOCK_ROW_SIZE,
	BLOCK_ROW_KINDS,
};

enum in_flight_value {
	IN_FLIGHT_COUNT,
	IN_FLIGHT_OLDEST_NS,
};

#define DISK_NAME_WORDS 3

enum size_value {
	SIZE_SUM,
	SIZE_GIVEN_AWAY, /* what others had merged into this owner's requests */
	SIZE_TAKEN_OVER, /* what this owner had merged into others' requests */
	SIZE_DISK_NAME,
	SIZE_VALUE_COUNT = SIZE_DISK_NAME + DISK_NAME_WORDS,
};

#define BLOCK_OP_BITS BITS_FOR(BLOCK_OP_COUNT)
#define SIZE_DETAIL(op, origin) ((origin) << BLOCK_OP_BITS | (op))
#define SIZE_DETAIL_OP(detail) LOW_BITS(detail, BLOCK_OP_BITS)
#define SIZE_DETAIL_ORIGIN(detail) ((detail) >> BLOCK_OP_BITS)
ASSERT_ROWS_FIT(BLOCK_ROW_KINDS, SIZE_DETAIL(0, BLOCK_ORIGIN_COUNT), SIZE_VALUE_COUNT);

enum ext4_row_kind {
	EXT4_ROW_PHASE, /* detail: phase. values[0]: the sum */
	EXT4_ROW_STATS, /* values: enum ext4_stat */
	EXT4_ROW_KINDS,
};
ASSERT_ROWS_FIT(EXT4_ROW_KINDS, PHASE_COUNT, EXT4_STAT_COUNT);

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
