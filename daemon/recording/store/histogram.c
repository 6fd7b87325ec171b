// SPDX-License-Identifier: MIT
#include "daemon/recording/store/histogram.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/recording/store/store.h"
#include "proto/memory.h"

#define OCTAVE_BYTES (BUCKETS_PER_OCTAVE * sizeof(uint64_t))

static uint64_t *octave_counts(const struct histogram *histogram, unsigned octave)
{
	return histogram->counts + (size_t)(octave - histogram->room_first) * BUCKETS_PER_OCTAVE;
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->counts);
	*histogram = (struct histogram){ 0 };
}

void histogram_clear(struct histogram *histogram)
{
	if (histogram->end)
		memset(octave_counts(histogram, histogram->first), 0,
		       (histogram->end - histogram->first) * OCTAVE_BYTES);
	histogram->first = histogram->end = 0;
}

size_t histogram_bytes(const struct histogram *histogram)
{
	return (histogram->room_end - histogram->room_first) * OCTAVE_BYTES;
}

static void use_octaves(struct histogram *histogram, unsigned first, unsigned end)
{
	if (histogram->end) {
		first = MIN(first, histogram->first);
		end = MAX(end, histogram->end);
	}
	if (!histogram->counts || first < histogram->room_first || end > histogram->room_end) {
		struct histogram old = *histogram;

		histogram->room_first = old.counts ? MIN(first, old.room_first) : first;
		histogram->room_end = MAX(end, old.room_end);
		histogram->counts = xcalloc(histogram_bytes(histogram), 1);
		if (old.counts)
			memcpy(octave_counts(histogram, old.room_first), old.counts,
			       histogram_bytes(&old));
		free(old.counts);
	}
	histogram->first = first;
	histogram->end = end;
}

uint64_t *histogram_room(struct histogram *histogram, uint32_t first, uint32_t end)
{
	use_octaves(histogram, first / BUCKETS_PER_OCTAVE, (end - 1) / BUCKETS_PER_OCTAVE + 1);
	return &histogram->counts[first - histogram->room_first * BUCKETS_PER_OCTAVE];
}

uint64_t histogram_add_buckets(struct histogram *histogram, const struct bucket_count *buckets,
			       size_t bucket_count)
{
	uint32_t low = BUCKET_COUNT - 1, high = 0;
	uint64_t count = 0;

	if (!bucket_count)
		return 0;
	for (size_t i = 0; i < bucket_count; i++) {
		low = MIN(low, buckets[i].bucket);
		high = MAX(high, buckets[i].bucket);
	}
	high = MIN(high, BUCKET_COUNT - 1);
	use_octaves(histogram, low / BUCKETS_PER_OCTAVE, high / BUCKETS_PER_OCTAVE + 1);

	uint32_t base = histogram->room_first * BUCKETS_PER_OCTAVE;

	for (size_t i = 0; i < bucket_count; i++) {
		histogram->counts[MIN(buckets[i].bucket, high) - base] += buckets[i].count;
		count += buckets[i].count;
	}
	return count;
}

static uint64_t load_bits(const uint8_t *bytes, unsigned offset)
{
	uint64_t word;

	memcpy(&word, bytes + offset / 8, sizeof(word));
	return le64toh(word) >> (offset % 8);
}

/* One load holds `group` counts. The constant lets the compiler unroll both loops. */
static inline __attribute__((always_inline)) void
unpack_octave(uint64_t *restrict counts, const uint8_t *bits, unsigned width, unsigned group)
{
	uint64_t mask = (1ULL << width) - 1;

#pragma GCC unroll 16
	for (unsigned i = 0; i < BUCKETS_PER_OCTAVE; i += group) {
		uint64_t word = load_bits(bits, i * width);

#pragma GCC unroll 4
		for (unsigned k = 0; k < group; k++, word >>= width)
			counts[i + k] += word & mask;
	}
}

void histogram_add_packed(struct histogram *histogram, const uint8_t *packed)
{
	unsigned first = *packed++;
	unsigned octaves = *packed++;

	if (!octaves)
		return;
	if (first < histogram->first || first + octaves > histogram->end)
		use_octaves(histogram, first, first + octaves);
	for (uint64_t *counts = octave_counts(histogram, first); octaves--;) {
		unsigned width = *packed++;

		if (width <= WIDEST_COUNT / 4)
			unpack_octave(counts, packed, width, 4);
		else
			unpack_octave(counts, packed, width, 1);
		packed += 2 * (size_t)width;
		counts += BUCKETS_PER_OCTAVE;
	}
}

static inline __attribute__((always_inline)) void
pack_octave(uint8_t *restrict out, const uint64_t *counts, unsigned width, unsigned group)
{
	uint64_t pending = 0;
	unsigned used = 0;

#pragma GCC unroll 4
	for (unsigned i = 0; i < BUCKETS_PER_OCTAVE; i += group) {
		uint64_t bits = 0;

#pragma GCC unroll 4
		for (unsigned k = group; k > 0; k--)
			bits = bits << width | counts[i + k - 1];
		pending |= (group > 1 ? bits : MIN(bits, (1ULL << WIDEST_COUNT) - 1)) << used;
		used += group * width;

		uint64_t word = htole64(pending);

		memcpy(out, &word, sizeof(word));
		out += used / 8;
		pending >>= used & ~7U;
		used %= 8;
	}
}

uint8_t *histogram_pack(const struct histogram *histogram, uint8_t *out)
{
	*out++ = histogram->first;
	*out++ = histogram->end - histogram->first;
	for (unsigned octave = histogram->first; octave < histogram->end; octave++) {
		const uint64_t *counts = octave_counts(histogram, octave);
		uint64_t any = 0;

#pragma GCC unroll 16
		for (unsigned i = 0; i < BUCKETS_PER_OCTAVE; i++)
			any |= counts[i];

		unsigned width = any ? MIN(64 - __builtin_clzll(any), WIDEST_COUNT) : 0;

		*out++ = width;
		if (width <= WIDEST_COUNT / 4)
			pack_octave(out, counts, width, 4);
		else
			pack_octave(out, counts, width, 1);
		out += 2 * (size_t)width;
	}
	return out;
}
