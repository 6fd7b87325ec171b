/* SPDX-License-Identifier: MIT */
/*
 * The table that every collector counts into. The daemon empties it at each tick.
 *
 *	struct row_key key = { .what = ROW_WHAT(...) };
 *	who_is(&key.who, task);
 *	struct kernel_row *row = row_take(&key, bucket_of(ns));
 *	if (row) {
 *		row->values[0] += ns;
 *		row_release(row);
 *	}
 *
 * Nobody waits for a row: one that is held is passed over, and the key gets a second row. So this
 * is safe from interrupts and from programs that are preempted.
 */
#ifndef IOLENS_BPF_ROWS_H
#define IOLENS_BPF_ROWS_H

#include "bpf/shared.h"

SHARED_ARRAY(rows, struct kernel_row);
/* One bit a row, so that the daemon reads only those in use. */
SHARED_ARRAY(rows_in_use, __u64);

#define NO_BUCKET 0xffff
#define ROW_PROBES 32
/* A key earns lanes after this many updates in a tick. Quiet keys keep one row on any host. */
#define ROW_HOT 128

#define ROW_NOT_HERE (-1)
#define ROW_OVER_QUOTA (-2)

static __always_inline __u64 row_hash(const struct row_key *key)
{
	const __u64 odd = 0x9e3779b97f4a7c15;
	__u64 hash = (key->what ^ key->who.comm_words[0]) * odd;

	/* Bit 1 keeps it apart from ROW_FREE and ROW_BUSY. Only the top bits depend on all the key.
	 */
	return ((hash + key->who.cgroup_id) * odd + key->who.comm_words[1]) * odd | 2;
}

static __always_inline __u32 lane_index(__u64 hash)
{
	return (bpf_get_smp_processor_id() & shared.lane_set_mask) * LANES_PER_CPU + (hash >> 58);
}
_Static_assert(LANES_PER_CPU == 1 << (64 - 58), "the hash's top bits pick the lane");

static __always_inline void row_release(struct kernel_row *row)
{
	STORE_RELEASE(row->lock, row->hash);
}

static __always_inline bool row_count_bucket(struct kernel_row *row, __u32 bucket)
{
	if (bucket == NO_BUCKET)
		return true;
	__u32 *slot = &row->slots[bucket % ROW_SLOTS];
	__u32 page = bucket / ROW_SLOTS;
	__u32 held = *slot;

	/* A full slot, whose top bit is set, is treated like a clash, so counts never wrap. */
	if (unlikely((held & (SLOT_PAGE_MASK | 1U << 31)) != page)) {
		if (held)
			return false;
		held = page;
	}
	*slot = held + (1 << SLOT_PAGE_BITS);
	return true;
}

static __always_inline bool row_lock_for(struct kernel_row *row, const struct row_key *key,
					 __u64 hash)
{
	__u64 lock = __sync_val_compare_and_swap(&row->lock, hash, ROW_BUSY);

	/* Or clang goes by way of a flag. */
	barrier_var(lock);
	if (unlikely(lock != hash))
		return false;
	if (likely(row->key.what == key->what && row->key.who.cgroup_id == key->who.cgroup_id &&
		   row->key.who.comm_words[0] == key->who.comm_words[0] &&
		   row->key.who.comm_words[1] == key->who.comm_words[1]))
		return true;
	row_release(row);
	return false;
}

static __always_inline bool row_take_used(struct kernel_row *row, const struct row_key *key,
					  __u64 hash, __u32 bucket)
{
	if (!row_lock_for(row, key, hash))
		return false;
	if (likely(row_count_bucket(row, bucket)))
		return true;
	row_release(row);
	return false;
}

/* The functions that are not static are verified once a program, however often they are called. */
__noinline int row_take_free(struct row_key *key, __u64 hash, __u32 bucket, __u32 index)
{
	struct kernel_row *row = array_at(&rows, index);
	__u64 *in_use = array_at(&rows_in_use, index / 64);

	if (!key || !row || !in_use || READ_ONCE(row->lock) != ROW_FREE)
		return ROW_NOT_HERE;
	bool rationed = index >= shared.first_common_row && key->who.cgroup_id &&
			key->who.cgroup_id != WHO_FOLDED;

	if (rationed && READ_ONCE(shared.who_rows) >= shared.who_row_quota)
		return ROW_OVER_QUOTA;
	if (__sync_val_compare_and_swap(&row->lock, ROW_FREE, ROW_BUSY) != ROW_FREE)
		return ROW_NOT_HERE;
	if (rationed)
		__sync_fetch_and_add(&shared.who_rows, 1);
	row->hash = hash;
	row->key = *key;
	row_count_bucket(row, bucket);
	__sync_fetch_and_or(in_use, 1ULL << (index % 64));
	return index;
}

__noinline int row_probe(struct row_key *key, __u64 hash, __u32 bucket, __u32 attempt)
{
	/* The later attempts differ by CPU, so that a crowd on one key cannot use them all up. */
	if (attempt >= ROW_PROBES / 2)
		attempt += bpf_get_smp_processor_id() * ROW_PROBES;
	__u64 mixed = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
	__u32 position = (__u32)(mixed >> 32) + attempt * ((__u32)(mixed >> 8) | 0x10001);
	__u32 index = shared.first_common_row + ((__u64)position * shared.common_rows >> 32);
	struct kernel_row *row = array_at(&rows, index);

	if (!key || !row)
		return ROW_NOT_HERE;
	/* Looking first leaves the line of another key's row with its CPU. */
	if (READ_ONCE(row->lock) != hash || !row_lock_for(row, key, hash))
		return row_take_free(key, hash, bucket, index);
	int taken = ROW_NOT_HERE;

	if (++row->updates > ROW_HOT) {
		__u32 lane = lane_index(hash);

		taken = row_take_free(key, hash, bucket, lane);
		if (taken < 0)
			taken = row_take_free(key, hash, bucket, lane ^ 1);
	}
	if (taken < 0 && row_count_bucket(row, bucket))
		return index;
	row_release(row);
	return taken;
}

__noinline int row_search(struct row_key *key, __u32 bucket)
{
	if (!key)
		return ROW_NOT_HERE;
	__u64 hash = row_hash(key);
	__u32 lane = lane_index(hash);

	for (int way = 0; way < 2; way++) {
		struct kernel_row *row = array_at(&rows, lane ^ way);

		if (row && row_take_used(row, key, hash, bucket))
			return lane ^ way;
	}
#pragma nounroll
	for (__u32 attempt = 0; attempt < ROW_PROBES; attempt++) {
		int index = row_probe(key, hash, bucket, attempt);

		if (index != ROW_NOT_HERE)
			return index;
	}
	return ROW_NOT_HERE;
}

__noinline int row_search_or_fold(struct row_key *key, __u32 bucket)
{
	if (!key)
		return ROW_NOT_HERE;
	int index = row_search(key, bucket);

	if (index < 0 && key->who.cgroup_id) {
		key->who = (struct who){ .cgroup_id = WHO_FOLDED };
		index = row_search(key, bucket);
	}
	if (index < 0)
		count_loss(ROW_COLLECTOR(key->what), LOSS_ROWS_FULL);
	return index;
}

/*
 * Locks a row of this key and counts one in `bucket`, unless that is NO_BUCKET. NULL means that the
 * event was counted as lost.
 */
static __always_inline struct kernel_row *row_take(const struct row_key *key, __u32 bucket)
{
	__u64 hash = row_hash(key);
	struct kernel_row *row = array_at(&rows, lane_index(hash));

	if (likely(row && row_take_used(row, key, hash, bucket)))
		return row;
	/* Only this copy has to be in memory. */
	struct row_key searched = *key;

	return array_at(&rows, row_search_or_fold(&searched, bucket));
}

/* For events off the hot path: adds `amount` to one of the key's values. */
static __always_inline void row_add(struct row_key *key, __u32 bucket, int value, __u64 amount)
{
	struct kernel_row *row = array_at(&rows, row_search_or_fold(key, bucket));

	if (row) {
		row->values[value] += amount;
		row_release(row);
	}
}

#endif
