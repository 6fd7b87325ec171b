/* SPDX-License-Identifier: MIT */
/* The block layer's types and operations, and the rows that are kept by a device's name. */
#ifndef IOLENS_BPF_BLOCK_TYPES_H
#define IOLENS_BPF_BLOCK_TYPES_H

#include "bpf/layers.h"
#include "bpf/rows.h"

#define MQ_RQ_IDLE 0

enum mq_rq_state {
	MQ_RQ_IN_FLIGHT = 1,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct gendisk {
	char disk_name[32];
	struct request_queue *queue;
};

struct request_queue {
	struct gendisk *disk;
	const void *mq_ops;
};

struct block_device___whole {
	struct gendisk *bd_disk;
};

struct bio_vec {
	void *bv_page;
};

struct bvec_iter {
	unsigned int bi_size;
};

struct bio {
	struct bio *bi_next;
	struct block_device___whole *bi_bdev;
	__u32 bi_opf;
	unsigned short bi_flags;
	struct bvec_iter bi_iter;
	struct blkcg_gq *bi_blkg;
	struct bio_vec *bi_io_vec;
};

struct request {
	struct request_queue *q;
	__u32 cmd_flags;
	unsigned int __data_len;
	struct bio *bio;
	struct block_device___whole *part;
	__u64 start_time_ns;
	__u64 io_start_time_ns;
	enum mq_rq_state state;
	struct {
		char unused; /* clang 19 crashes on the offset of an empty struct */
	} ref; /* an atomic_t or a refcount_t: 32 bits, and 0 while the request is free */
};

struct request___with_disk {
	struct gendisk *rq_disk;
};

#pragma clang attribute pop

#define REQ_OP_WRITE 1
#define REQ_OP_MASK 0xff
#define REQ_OP_FLUSH 2
#define REQ_OP_DISCARD 3

enum req_op___local {
	REQ_OP_ZONE_APPEND___local = 7,
	REQ_OP_WRITE_ZEROES___local = 9,
};

enum req_opf___local {
	REQ_OP_ZONE_APPEND___older = 13,
};

enum req_flag_bits___local {
	__REQ_META___local,
	__REQ_IDLE___local,
	__REQ_PREFLUSH___local,
	__REQ_SWAP___local,
};

#define REQ_FLAG(name)                                                                             \
	(1U << bpf_core_enum_value(enum req_flag_bits___local, __REQ_##name##___local))

static __always_inline enum block_op op_of(__u32 kernel_op)
{
	_Static_assert(BLOCK_READ == 0 && BLOCK_WRITE == 1 && BLOCK_FLUSH == REQ_OP_FLUSH &&
			       BLOCK_DISCARD == REQ_OP_DISCARD,
		       "the first four are the kernel's own numbers");
	if (likely(kernel_op <= REQ_OP_DISCARD))
		return kernel_op;
	if (kernel_op == REQ_OP_WRITE_ZEROES___local)
		return BLOCK_WRITE_ZEROES;
	__u32 append = REQ_OP_ZONE_APPEND___older;

	if (bpf_core_enum_value_exists(enum req_op___local, REQ_OP_ZONE_APPEND___local))
		append = bpf_core_enum_value(enum req_op___local, REQ_OP_ZONE_APPEND___local);
	return kernel_op == append ? BLOCK_WRITE : BLOCK_OTHER;
}

static __always_inline struct gendisk *disk_of(bool typed, struct request *request)
{
	struct request___with_disk *older = (void *)request;

	if (bpf_core_field_exists(older->rq_disk))
		return FIELD(typed, older, rq_disk);
	return FIELD(typed, FIELD(typed, request, q), disk);
}

static __always_inline void record(struct row_key *key, __u64 what, enum block_row_kind kind,
				   __u64 value)
{
	key->what = what | ROW_WHAT(0, kind, 0, 0);
	struct kernel_row *row = row_take(key, bucket_of(value));

	if (likely(row)) {
		row->values[0] += value;
		row_release(row);
	}
}

#endif
