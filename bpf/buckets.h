/* SPDX-License-Identifier: MIT */
/* The histogram's buckets: 16 to an octave, upper edge inclusive. Shared with the BPF programs. */
#ifndef IOLENS_BUCKETS_H
#define IOLENS_BUCKETS_H

#include <linux/types.h>

#define BUCKETS_PER_OCTAVE 16
/* The last bucket ends at 2^42, 73 minutes in ns, and also takes everything above. */
#define BUCKET_TOP_EDGE (1ULL << 42)
#define BUCKET_COUNT 624

/* Bucket 0 holds 0 and 1; up to 32, each value has a bucket of its own. */
static inline __attribute__((always_inline)) __u32 bucket_of(__u64 value)
{
	if (value > BUCKET_TOP_EDGE)
		return BUCKET_COUNT - 1;
	__u64 rest = value ? value - 1 : 0;
	__u32 index = 0;

	/* BPF has no instruction to count leading zeros: shift until five bits are left. */
#define SHIFT_OUT(bits)                                                                            \
	if (rest >= 16ULL << (bits)) {                                                             \
		rest >>= (bits);                                                                   \
		index += BUCKETS_PER_OCTAVE * (bits);                                              \
	}
	SHIFT_OUT(24)
	SHIFT_OUT(12)
	SHIFT_OUT(6)
	SHIFT_OUT(3)
	SHIFT_OUT(2)
	SHIFT_OUT(1)
#undef SHIFT_OUT
	return index + (__u32)rest;
}

/* The largest value in a bucket. */
static inline __u64 bucket_edge(__u32 bucket)
{
	if (bucket < 2 * BUCKETS_PER_OCTAVE)
		return bucket + 1;
	return (__u64)(bucket % BUCKETS_PER_OCTAVE + BUCKETS_PER_OCTAVE + 1)
	       << (bucket / BUCKETS_PER_OCTAVE - 1);
}

#endif
