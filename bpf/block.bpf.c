// SPDX-License-Identifier: MIT
/* Block requests: time queued, time from issue to completion, size, errors and owner. */
#include "bpf/owners.h"

#define MOST_MERGED_BIOS 320
#define FLIGHT_BITS 14

/* The kernel stamps the issue only on some queues, so we keep that time ourselves. */
struct flight {
	__u64 owner;
	__u64 inserted_ns;
	__u64 issued_ns;
	__u32 done_bytes;
	__u32 failed;
};

#include "bpf/flights.h"

static __always_inline void flight_end(struct flight *flight, __u64 request)
{
	flight->inserted_ns = 0;
	flight->issued_ns = 0;
	flight->done_bytes = 0;
	flight->failed = 0;
	STORE_RELEASE(flight->owner, request);
}

/*
 * Counts a request that has ended without our seeing it. The kernel can leave a hook out without
 * counting a skip, so this is the only account of them. Of two programs that notice, one wins.
 */
static __always_inline bool flight_count_missed_end(struct flight *flight, __u64 issued_ns)
{
	if (__sync_val_compare_and_swap(&flight->issued_ns, issued_ns, 0) != issued_ns)
		return false;
	count_loss(COLLECTOR_BLOCK, LOSS_NO_EXIT);
	flight->done_bytes = 0;
	flight->failed = 0;
	return true;
}

/* With iostats on, `part` is set and the kernel has stamped the request's creation. */
SEC("tp_btf/block_rq_insert")
int iolens_insert(__u64 *args)
{
	struct request *request = (void *)args[0];

	if (likely(request->part))
		return 0;
	struct flight *flight = flight_begin(address_of(request));

	if (flight)
		flight->inserted_ns = bpf_ktime_get_ns();
	return 0;
}

/* A request that is merged into another never completes. */
SEC("tp_btf/block_rq_merge")
int iolens_merge(__u64 *args)
{
	__u64 request = address_of((void *)args[0]);
	struct flight *flight = flight_find(request);

	if (flight)
		flight_end(flight, request);
	return 0;
}

/* After a requeue the last issue counts, and the time before it is queue time. */
SEC("tp_btf/block_rq_requeue")
int iolens_requeue(__u64 *args)
{
	struct flight *flight = flight_find(address_of((void *)args[0]));

	if (flight)
		flight->issued_ns = 0;
	return 0;
}

SEC("tp_btf/block_rq_issue")
int iolens_issue(__u64 *args)
{
	struct flight *flight = flight_begin(address_of((void *)args[0]));

	if (unlikely(!flight))
		return 0;
	__u64 earlier_ns = flight->issued_ns;

	/* Neither a completion nor a requeue has cleared the last stamp at this address. */
	if (unlikely(earlier_ns))
		flight_count_missed_end(flight, earlier_ns);
	flight->issued_ns = bpf_ktime_get_ns();
	return 0;
}

/* The request's memory may have gone with its disk, and then holds anything. */
static __always_inline bool request_has_ended(struct request *request, __u64 issued_ns)
{
	__u32 references;

	bpf_core_read(&references, sizeof(references), &request->ref);
	return !references || PROBE(request, start_time_ns) > issued_ns;
}

/* Asks the request itself, so that a completion that no hook saw does not look like a hang. */
static __always_inline void count_in_flight(struct flight *flight, struct request *request,
					    __u64 issued_ns)
{
	__s64 age_ns = bpf_ktime_get_ns() - issued_ns;
	struct gendisk *disk = disk_of(false, request);
	__u64 name[DISK_NAME_WORDS];

	if (PROBE(request, state) == MQ_RQ_IDLE || PROBE(disk, queue) != PROBE(request, q) ||
	    bpf_core_read(name, sizeof(name), &disk->disk_name) ||
	    READ_ONCE(flight->issued_ns) != issued_ns)
		return;
	struct row_key key = { .what = ROW_WHAT(COLLECTOR_BLOCK, BLOCK_ROW_IN_FLIGHT, 0, name[2]),
			       .disk.name_words = { name[0], name[1] } };
	struct kernel_row *row = array_at(&rows, row_search_or_fold(&key, NO_BUCKET));

	if (!row)
		return;
	row->values[IN_FLIGHT_COUNT]++;
	if (age_ns > (__s64)row->values[IN_FLIGHT_OLDEST_NS])
		row->values[IN_FLIGHT_OLDEST_NS] = age_ns;
	row_release(row);
}

/* The hook on a completion runs before the request is freed, and clears the stamp. */
__noinline int flight_audit(__u64 index)
{
	struct flight *flight = &flights[index % FLIGHTS];
	__u64 issued_ns = READ_ONCE(flight->issued_ns);
	__u64 owner = READ_ONCE(flight->owner);
	struct request *request = (void *)(owner & ~IN_FLIGHT);

	if (!issued_ns)
		return 0;
	if (!request_has_ended(request, issued_ns)) {
		count_in_flight(flight, request, issued_ns);
		return 0;
	}
	if (!flight_count_missed_end(flight, issued_ns))
		return 0;
	/* The slot is given up, unless the next request at this address may be using it by now. */
	if (request_has_ended(request, ~0ULL) && !READ_ONCE(flight->issued_ns))
		flight_end(flight, (__u64)request);
	return 0;
}

FLIGHTS_VISITOR(issued_ns, flight_audit)

/* The daemon invokes this at each tick: a request's address may not be used again for long. */
SEC("raw_tp")
int iolens_audit(void *unused)
{
	flights_visit();
	return 0;
}

static __always_inline __u64 size_what(const __u64 *name, enum block_op op,
				       enum block_origin origin)
{
	const __u64 odd = 0x9e3779b97f4a7c15;
	__u64 hash = ((name[0] * odd + name[1]) * odd >> 32) + (__u32)name[2];

	return ROW_WHAT(COLLECTOR_BLOCK, BLOCK_ROW_SIZE, SIZE_DETAIL(op, origin), hash);
}

static __always_inline void release_named(struct kernel_row *row, const __u64 *name)
{
	if (unlikely(!row->values[SIZE_DISK_NAME]))
		__builtin_memcpy(&row->values[SIZE_DISK_NAME], name, DISK_NAME_WORDS * 8);
	row_release(row);
}

/* A request that was merged from several bios. It counts for the owner of the first. */
struct merged {
	__u64 disk_name[DISK_NAME_WORDS];
	struct owner first;
	__u64 kernel_cgroup; /* the same for them all */
	__u64 others_bytes;
	__u32 op;
};

/* Gives a bio's bytes to its own owner, if that is another. */
__noinline int merged_share_out(struct merged *merged, __u64 note_key, __u32 bio_flags, __u32 bytes)
{
	struct owner owner;

	if (!merged)
		return 0;
	if (!owner_recall(&owner, note_key, bio_flags))
		owner = owner_unknown(merged->kernel_cgroup, ORIGIN_OTHER);
	if (owners_are_same(&owner, &merged->first))
		return 0;
	struct row_key key = { size_what(merged->disk_name, merged->op, owner.origin),
			       .who = owner.who };
	struct kernel_row *row = array_at(&rows, row_search_or_fold(&key, NO_BUCKET));

	if (row) {
		row->values[SIZE_TAKEN_OVER] += bytes;
		release_named(row, merged->disk_name);
	}
	merged->others_bytes += bytes;
	return 0;
}

/* Returns how many of the request's bytes are not the first owner's. */
static __always_inline __u64 share_out(struct bio *bio, const struct owner *first,
				       const __u64 *name, enum block_op op)
{
	struct merged merged = {
		{ name[0], name[1], name[2] }, *first, kernel_cgroup_of(bio), .op = op
	};

#pragma nounroll
	for (int i = 1; i < MOST_MERGED_BIOS && (bio = bio->bi_next); i++)
		merged_share_out(&merged, note_key_of(bio), bio->bi_flags, bio->bi_iter.bi_size);
	return merged.others_bytes;
}

/* One row serves both the size and the owner, which spares each request a fourth. */
static __always_inline void record_size(struct request *request, const __u64 *name,
					enum block_op op, __u64 bytes)
{
	struct owner owner = owner_unknown(0, ORIGIN_OTHER);
	struct bio *bio = attribution ? request->bio : NULL;
	__u64 others_bytes = 0;

	if (bio) {
		if (unlikely(!owner_recall(&owner, note_key_of(bio), bio->bi_flags)))
			owner = owner_unknown(kernel_cgroup_of(bio), ORIGIN_OTHER);
		if (unlikely(bio->bi_next))
			others_bytes = share_out(bio, &owner, name, op);
	}
	struct row_key key = { size_what(name, op, owner.origin), .who = owner.who };
	struct kernel_row *row = row_take(&key, bucket_of(bytes));

	if (unlikely(!row))
		return;
	row->values[SIZE_SUM] += bytes;
	if (unlikely(others_bytes))
		row->values[SIZE_GIVEN_AWAY] += others_bytes;
	release_named(row, name);
}

SEC("tp_btf/block_rq_complete")
int iolens_complete(__u64 *args)
{
	struct request *request = (void *)args[0];
	struct flight *flight = flight_find(address_of(request));
	bool failed = (__u8)args[1];
	__u64 bytes = request->__data_len;
	__u64 issued_ns = 0, queued_ns = 0;

	if (unlikely((__u32)args[2] < bytes)) {
		if (flight) {
			flight->done_bytes += (__u32)args[2];
			flight->failed |= failed;
		}
		return 0;
	}
	if (likely(flight)) {
		issued_ns = flight->issued_ns;
		queued_ns = flight->inserted_ns;
		bytes += flight->done_bytes;
		failed |= flight->failed != 0;
		flight_end(flight, address_of(request));
	}
	enum block_op op = op_of(request->cmd_flags & REQ_OP_MASK);
	struct gendisk *disk = disk_of(true, request);

	/*
	 * An empty write only asks for a flush, and a write that needs flushes completes once more
	 * after them. The disk sees neither.
	 */
	if (unlikely(!disk || (!issued_ns && !bytes && op != BLOCK_FLUSH)))
		return 0;
	if (likely(request->part || op == BLOCK_FLUSH))
		queued_ns = request->start_time_ns;
	/* Then the hook on its issue was skipped, came too late or found no room. */
	if (unlikely(!issued_ns || issued_ns < queued_ns)) {
		/* A stamp from before its creation is an earlier request's, whose end was missed.
		 */
		if (issued_ns)
			count_loss(COLLECTOR_BLOCK, LOSS_NO_EXIT);
		issued_ns = request->io_start_time_ns;
	}
	/* Each load from the disk costs a check of its address, so they are made once. */
	const __u64 *words = (const __u64 *)disk->disk_name;
	const __u64 name[DISK_NAME_WORDS] = { words[0], words[1], words[2] };
	struct row_key key = { .disk.name_words = { name[0], name[1] } };
	__u64 what = ROW_WHAT(COLLECTOR_BLOCK, 0, op, name[2]);

	if (likely(issued_ns)) {
		__s64 taken_ns = bpf_ktime_get_ns() - issued_ns;

		record(&key, what, BLOCK_ROW_LATENCY, taken_ns > 0 ? taken_ns : 0);
		record(&key, what, BLOCK_ROW_QUEUE,
		       queued_ns && queued_ns < issued_ns ? issued_ns - queued_ns : 0);
	} else if (!failed) {
		count_loss(COLLECTOR_BLOCK, LOSS_NO_ENTRY);
	}
	if (unlikely(failed)) {
		key.what = what | ROW_WHAT(0, BLOCK_ROW_ERRORS, 0, 0);
		row_add(&key, NO_BUCKET, 0, 1);
	}
	record_size(request, name, op, bytes);
	return 0;
}

SEC("tp_btf/block_bio_queue")
int iolens_queue(__u64 *args)
{
	owner_note((void *)args[0]);
	return 0;
}

/* A piece that is split off is not queued, and if it has no pages it shares no note either. */
SEC("tp_btf/block_split")
int iolens_split(__u64 *args)
{
	struct bio *piece = (void *)args[0];

	if (!piece->bi_io_vec)
		owner_note(piece);
	return 0;
}
