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
	/* BPF has no instruction to count leading zeros. */
	__extension__ static const __u8 bits_in[256] = {
		[1] = 1,         [2 ... 3] = 2,   [4 ... 7] = 3,    [8 ... 15] = 4,
		[16 ... 31] = 5, [32 ... 63] = 6, [64 ... 127] = 7, [128 ... 255] = 8,
	};
	__u64 rest = value - 1;
	__u32 octaves = 0;

	if (__builtin_expect(rest >= 32 << 8, 0)) {
		if (!value || value > BUCKET_TOP_EDGE)
			return value ? BUCKET_COUNT - 1 : 0;
		octaves = rest >> 29 ? (rest >> 37 ? 32 : 24) : (rest >> 21 ? 16 : 8);
		rest >>= octaves;
	}
	/* Shift until five bits are left. */
	__u32 shift = bits_in[(rest >> 5) & 0xff];
	__u32 bucket = (octaves + shift) * BUCKETS_PER_OCTAVE + (__u32)(rest >> shift);

	if (bucket >= BUCKET_COUNT)
		__builtin_unreachable();
	return bucket;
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
