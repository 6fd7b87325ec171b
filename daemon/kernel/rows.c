// SPDX-License-Identifier: MIT
#include "daemon/kernel/rows.h"

#include <stddef.h>
#include <string.h>

#include "daemon/kernel/core.h"

/* A program holds a row for nanoseconds, unless it was preempted. */
#define LOCK_TRIES 2000
#define CACHE_LINE 64
#define NO_ROW UINT32_MAX

static bool lock(struct kernel_row *row)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		__u64 seen = __atomic_load_n(&row->lock, __ATOMIC_RELAXED);

		if (seen > ROW_BUSY &&
		    __atomic_compare_exchange_n(&row->lock, &seen, ROW_BUSY, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

static bool is_rationed(uint32_t index, const struct kernel_row *row)
{
	return index >= core.shared->first_common_row && row->key.who.cgroup_id &&
	       row->key.who.cgroup_id != WHO_FOLDED;
}

static void drain_row(uint32_t index, void (*take)(const struct kernel_row *row, void *context),
		      void *context)
{
	struct kernel_row *row = &core.rows[index];

	if (!lock(row)) {
		__atomic_fetch_or(&core.rows_in_use[index / 64], 1ULL << index % 64,
				  __ATOMIC_RELAXED);
		return;
	}
	struct kernel_row copy = *row;

	memset(&row->hash, 0, sizeof(*row) - offsetof(struct kernel_row, hash));
	__atomic_store_n(&row->lock, ROW_FREE, __ATOMIC_RELEASE);
	if (is_rationed(index, &copy))
		__atomic_fetch_sub(&core.shared->who_rows, 1, __ATOMIC_RELAXED);
	take(&copy, context);
}

void rows_drain(void (*take)(const struct kernel_row *row, void *context), void *context)
{
	uint32_t fetched = NO_ROW;

	for (uint32_t word = 0; word * 64 < core.row_count; word++) {
		uint64_t *in_use = &core.rows_in_use[word];

		if (!__atomic_load_n(in_use, __ATOMIC_RELAXED))
			continue;
		for (uint64_t bits = __atomic_exchange_n(in_use, 0, __ATOMIC_ACQUIRE); bits;
		     bits &= bits - 1) {
			uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(bits);

			/* Rows are cold and scattered: fetch each while the last is stored. */
			for (size_t at = 0; at < sizeof(*core.rows); at += CACHE_LINE)
				__builtin_prefetch((char *)&core.rows[index] + at, 1);
			if (fetched != NO_ROW)
				drain_row(fetched, take, context);
			fetched = index;
		}
	}
	if (fetched != NO_ROW)
		drain_row(fetched, take, context);
}
