/* SPDX-License-Identifier: MIT */
/*
 * A histogram being added up, and the packed form in which it is stored: the first octave, the
 * number of octaves, and for each a width in bits followed by its 16 counts in that width.
 * Unpacking has no branch that depends on a count.
 */
#ifndef IOLENS_HISTOGRAM_H
#define IOLENS_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

#include "proto/buckets.h"

#define OCTAVE_COUNT (BUCKET_COUNT / BUCKETS_PER_OCTAVE)
#define WIDEST_COUNT 56
/* Packing writes, and unpacking reads, up to this many bytes past the end. */
#define PACKED_SLACK 8
#define PACKED_MAX (2 + OCTAVE_COUNT * (1 + 2 * WIDEST_COUNT) + PACKED_SLACK)

struct bucket_count;

/* Starts zeroed. It holds memory only for the octaves that it has met. */
struct histogram {
	uint64_t *counts;
	uint8_t room_first, room_end; /* the octaves in counts */
	uint8_t first, end;           /* those of them in use */
};

void histogram_release(struct histogram *histogram);
void histogram_clear(struct histogram *histogram);
size_t histogram_bytes(const struct histogram *histogram);

/* Returns how many values that was. */
uint64_t histogram_add_buckets(struct histogram *histogram, const struct bucket_count *buckets,
			       size_t bucket_count);
/* The counts from one bucket on, to be written up to the other, which is later. */
uint64_t *histogram_room(struct histogram *histogram, uint32_t first, uint32_t end);
void histogram_add_packed(struct histogram *histogram, const uint8_t *packed);
/* Returns the end of what it wrote. */
uint8_t *histogram_pack(const struct histogram *histogram, uint8_t *out);

/* The upper edge of its last octave; 0 when it is empty. */
static inline uint64_t packed_ceiling(const uint8_t *packed)
{
	return packed[1] ? bucket_edge((packed[0] + packed[1]) * BUCKETS_PER_OCTAVE - 1) : 0;
}

static inline uint32_t histogram_first_bucket(const struct histogram *histogram)
{
	return histogram->first * BUCKETS_PER_OCTAVE;
}

static inline uint32_t histogram_end_bucket(const struct histogram *histogram)
{
	return histogram->end * BUCKETS_PER_OCTAVE;
}

/* For a bucket between those two. */
static inline uint64_t histogram_count(const struct histogram *histogram, uint32_t bucket)
{
	return histogram->counts[bucket - histogram->room_first * BUCKETS_PER_OCTAVE];
}

#endif
