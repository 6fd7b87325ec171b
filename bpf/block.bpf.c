// SPDX-License-Identifier: MIT
/* Block requests: time queued, time from issue to completion, size and errors. */
#include "bpf/layers.h"
#include "bpf/rows.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct gendisk {
	char disk_name[32];
};

struct request_queue {
	struct gendisk *disk;
};

struct request {
	struct request_queue *q;
	__u32 cmd_flags;
	unsigned int __data_len;
	struct block_device *part;
	__u64 start_time_ns;
	__u64 io_start_time_ns;
	struct {
	} ref; /* an atomic_t or a refcount_t: 32 bits, and 0 while the request is free */
};

struct request___with_disk {
	struct gendisk *rq_disk;
};

#pragma clang attribute pop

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

#define FLIGHT_BITS 14
#define FLIGHTS (1 << FLIGHT_BITS)
#define FLIGHT_PROBES 12
#define IN_FLIGHT 1
/* The verifier follows a function once, but a loop in every turn. */
#define AUDIT_GROUP 64

/* The kernel stamps the issue only on some queues, so we keep that time ourselves. */
struct flight {
	/* The request's address, plus IN_FLIGHT. Addresses come back, so an idle slot keeps its. */
	__u64 owner;
	__u64 inserted_ns;
	__u64 issued_ns;
	__u32 done_bytes;
	__u32 failed;
};

static struct flight flights[FLIGHTS] __attribute__((aligned(32)));

static __always_inline struct flight *flight_at(__u64 request, __u32 probe)
{
	__u64 index = (request * 0x9e3779b97f4a7c15 >> (64 - FLIGHT_BITS)) + probe;

	barrier_var(index);
	return &flights[index % FLIGHTS];
}

/* The probe at which this request has its slot, or -1. */
__noinline int flight_search(__u64 request)
{
#pragma nounroll
	for (int probe = 0; probe < FLIGHT_PROBES; probe++)
		if ((READ_ONCE(flight_at(request, probe)->owner) & ~IN_FLIGHT) == request)
			return probe;
	return -1;
}

static __always_inline bool flight_claim(struct flight *flight, __u64 idle_owner, __u64 request)
{
	return __sync_val_compare_and_swap(&flight->owner, idle_owner, request | IN_FLIGHT) ==
	       idle_owner;
}

__noinline int flight_search_or_claim(__u64 request)
{
	int own = flight_search(request);

	if (own >= 0 && (READ_ONCE(flight_at(request, own)->owner) == (request | IN_FLIGHT) ||
			 flight_claim(flight_at(request, own), request, request)))
		return own;
#pragma nounroll
	for (int probe = 0; probe < FLIGHT_PROBES; probe++) {
		struct flight *flight = flight_at(request, probe);
		__u64 owner = READ_ONCE(flight->owner);

		if (!(owner & IN_FLIGHT) && flight_claim(flight, owner, request))
			return probe;
	}
	return -1;
}

static __always_inline struct flight *flight_begin(__u64 request)
{
	struct flight *home = flight_at(request, 0);

	if (likely(flight_claim(home, request, request)))
		return home;
	int probe = flight_search_or_claim(request);

	return probe < 0 ? NULL : flight_at(request, probe);
}

static __always_inline struct flight *flight_find(__u64 request)
{
	struct flight *flight = flight_at(request, 0);

	if (likely(READ_ONCE(flight->owner) == (request | IN_FLIGHT)))
		return flight;
	int probe = flight_search(request);

	flight = flight_at(request, probe);
	return probe >= 0 && READ_ONCE(flight->owner) == (request | IN_FLIGHT) ? flight : NULL;
}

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

/* The hook on a completion runs before the request is freed, and clears the stamp. */
__noinline int flight_audit(__u64 index)
{
	struct flight *flight = &flights[index % FLIGHTS];
	__u64 issued_ns = READ_ONCE(flight->issued_ns);
	__u64 owner = READ_ONCE(flight->owner);
	struct request *request = (void *)(owner & ~IN_FLIGHT);

	if (!issued_ns || !request_has_ended(request, issued_ns) ||
	    !flight_count_missed_end(flight, issued_ns))
		return 0;
	/* The slot is given up, unless the next request at this address may be using it by now. */
	if (request_has_ended(request, ~0ULL) && !READ_ONCE(flight->issued_ns))
		flight_end(flight, (__u64)request);
	return 0;
}

__noinline int flight_audit_group(__u64 group)
{
	__u64 first = group % (FLIGHTS / AUDIT_GROUP) * AUDIT_GROUP;

#pragma unroll
	for (__u64 i = 0; i < AUDIT_GROUP; i++)
		if (unlikely(READ_ONCE(flights[first + i].issued_ns)))
			flight_audit(first + i);
	return 0;
}

/* The daemon invokes this at each tick, since a request's address may not be used again for long.
 */
SEC("raw_tp")
int iolens_audit(void *unused)
{
#pragma nounroll
	for (__u64 group = 0; group < FLIGHTS / AUDIT_GROUP; group++)
		flight_audit_group(group);
	return 0;
}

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

static __always_inline struct gendisk *disk_of(struct request *request)
{
	struct request___with_disk *older = (void *)request;

	return bpf_core_field_exists(older->rq_disk) ? older->rq_disk : request->q->disk;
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
	struct gendisk *disk = disk_of(request);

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
	const __u64 *name = (const __u64 *)disk->disk_name;
	struct row_key key = { .disk.name_words = { name[0], name[1] } };
	__u64 what = ROW_WHAT(COLLECTOR_BLOCK, 0, op, ((const __u32 *)name)[4]);

	if (likely(issued_ns)) {
		__s64 taken_ns = bpf_ktime_get_ns() - issued_ns;

		record(&key, what, BLOCK_ROW_LATENCY, taken_ns > 0 ? taken_ns : 0);
		record(&key, what, BLOCK_ROW_QUEUE,
		       queued_ns && queued_ns < issued_ns ? issued_ns - queued_ns : 0);
	} else if (!failed) {
		count_loss(COLLECTOR_BLOCK, LOSS_NO_ENTRY);
	}
	record(&key, what, BLOCK_ROW_SIZE, bytes);
	if (unlikely(failed)) {
		key.what = what | ROW_WHAT(0, BLOCK_ROW_ERRORS, 0, 0);
		row_add(&key, NO_BUCKET, 0, 1);
	}
	return 0;
}
