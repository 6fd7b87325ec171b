// SPDX-License-Identifier: MIT
/* Device-mapper and md devices have no requests, so their bios are timed. */
#include "bpf/block_types.h"

#define FLIGHT_BITS 14

struct flight {
	__u64 owner;
	__u64 queued_ns;
	__u64 disk;
	__u64 op; /* by the end, dm has taken the flags off a flush */
};

#include "bpf/flights.h"

static __always_inline enum block_op op_of_bio(struct bio *bio)
{
	if (!bio->bi_iter.bi_size && bio->bi_opf & REQ_FLAG(PREFLUSH))
		return BLOCK_FLUSH;
	return op_of(bio->bi_opf & REQ_OP_MASK);
}

/* A bio is queued once, however it is split, and completes when its last piece has. */
SEC("tp_btf/block_bio_queue")
int iolens_vol_in(__u64 *args)
{
	struct bio *bio = (void *)args[0];
	struct gendisk *disk = bio->bi_bdev->bd_disk;

	if (!is_volume_name(disk->disk_name) || disk->queue->mq_ops)
		return 0;
	struct flight *flight = flight_begin(address_of(bio));

	if (unlikely(!flight)) {
		count_loss(COLLECTOR_BLOCK, LOSS_CALLS_FULL);
		return 0;
	}
	if (unlikely(flight->queued_ns))
		count_loss(COLLECTOR_BLOCK, LOSS_NO_EXIT);
	flight->disk = address_of(disk);
	flight->op = op_of_bio(bio);
	flight->queued_ns = bpf_ktime_get_ns();
	return 0;
}

/* The pieces that were split off complete too, and have no slot. */
SEC("tp_btf/block_bio_complete")
int iolens_vol_out(__u64 *args)
{
	struct bio *bio = (void *)args[1];
	struct flight *flight = flight_find(address_of(bio));

	if (!flight)
		return 0;
	struct flight ended = *flight;
	struct gendisk *disk = bio->bi_bdev->bd_disk;
	__s64 taken_ns = bpf_ktime_get_ns() - ended.queued_ns;

	flight->queued_ns = 0;
	STORE_RELEASE(flight->owner, address_of(bio));
	if (unlikely(address_of(disk) != ended.disk)) {
		count_loss(COLLECTOR_BLOCK, LOSS_NO_EXIT);
		return 0;
	}
	const __u64 *name = (const __u64 *)disk->disk_name;
	struct row_key key = { .disk.name_words = { name[0], name[1] } };

	record(&key, ROW_WHAT(COLLECTOR_BLOCK, 0, ended.op, name[2]), BLOCK_ROW_VOLUME,
	       taken_ns > 0 ? taken_ns : 0);
	return 0;
}
