/* SPDX-License-Identifier: MIT */
/* The fixed values of the lower layers' labels, as the BPF programs and the catalogue number them.
 */
#ifndef IOLENS_LABEL_VALUES_H
#define IOLENS_LABEL_VALUES_H

#include "proto/names.h"

/* clang-format off */
#define BLOCK_OPS(X) X(BLOCK_READ, "read") X(BLOCK_WRITE, "write") X(BLOCK_FLUSH, "flush") \
	X(BLOCK_DISCARD, "discard") X(BLOCK_WRITE_ZEROES, "write_zeroes") X(BLOCK_OTHER, "other")

#define BLOCK_ORIGINS(X) X(ORIGIN_TASK, "task") X(ORIGIN_WRITEBACK, "writeback") \
	X(ORIGIN_JOURNAL, "journal") X(ORIGIN_SWAP, "swap") X(ORIGIN_RAID, "raid") \
	X(ORIGIN_OTHER, "other")

enum block_origin { BLOCK_ORIGINS(AS_ENUM) BLOCK_ORIGIN_COUNT };
enum block_op { BLOCK_OPS(AS_ENUM) BLOCK_OP_COUNT };
/* clang-format on */

/* What an owner is called that the kernel does not tell. */
#define LABEL_UNKNOWN "(unknown)"

/* Whether the kernel's name for a block device is that of a device-mapper or md device. */
static inline int is_volume_name(const char *name)
{
	return (name[0] == 'd' && name[1] == 'm' && name[2] == '-') ||
	       (name[0] == 'm' && name[1] == 'd');
}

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

enum log_wait_kind {
	LOG_WAIT_SPACE,
	LOG_WAIT_FORCE,
	LOG_WAIT_KIND_COUNT,
};

enum lookup_result {
	LOOKUP_HIT,
	LOOKUP_HIT_ABSENT,
	LOOKUP_MISS,
	LOOKUP_MISS_ABSENT,
	LOOKUP_RESULT_COUNT,
};

enum entry_state {
	ENTRIES_TOTAL,
	ENTRIES_UNUSED,
	ENTRIES_NEGATIVE,
	ENTRY_STATE_COUNT,
};

enum fill_context {
	FILL_READ,
	FILL_WRITE,
	FILL_FAULT,
	FILL_OTHER,
	FILL_CONTEXT_COUNT,
};

#endif
