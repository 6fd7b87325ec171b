/* SPDX-License-Identifier: MIT */
/*
 * The samples of one step, in two segments that never change: the totals, and the split by WHO,
 * which can be thrown away. A segment has a section for each metric with data. An entry is a
 * series' number, a length and a sample, all as varints. A WHO entry that equals its total, as it
 * does when one process is alone on a filesystem, has a length of 0 and the total's offset.
 */
#ifndef IOLENS_SEGMENT_H
#define IOLENS_SEGMENT_H

#include "daemon/recording/store/histogram.h"
#include "daemon/recording/store/series.h"

struct sample {
	uint64_t sum;           /* of a gauge: its last value */
	uint64_t extra;         /* how much has no WHO; of a gauge: its maximum */
	uint64_t count;         /* of a histogram */
	const uint8_t *buckets; /* of a histogram, packed */
};

struct segment;

struct segment_pair {
	struct segment *totals;
	struct segment *who; /* NULL once it has been thrown away */
};

struct segment_reader {
	const uint8_t *next, *end;
	const uint8_t *totals;
};

struct entry {
	uint32_t series_id;
	uint32_t length;
	const uint8_t *sample;
};

/* Gathers samples, and adds up those of the same series. Starts zeroed. */
struct segment_builder {
	struct buffer parts, totals, who, ordered, bytes;
	struct histogram histogram;
};

/* The sample must stay where it is until builder_finish(). A gauge's may be superseded. */
void builder_add(struct segment_builder *builder, struct series *series, const uint8_t *sample,
		 uint32_t length, bool superseded);
/* Counts so much more of a series that has been added as having no WHO. */
void builder_add_unattributed(struct segment_builder *builder, struct series *series,
			      uint64_t amount);
struct segment_pair builder_finish(struct segment_builder *builder, struct series_table *table);
void builder_release(struct segment_builder *builder);
/* Appends a sample, with a histogram's buckets unless that is NULL. */
void sample_write(struct buffer *out, struct sample sample, const struct histogram *histogram);

/* Accepts NULL. */
void segment_release(struct segment *segment, struct series_table *table);
size_t segment_bytes(const struct segment *segment);
/* Reads one of the pair's segments: all of it, or one metric. */
struct segment_reader segment_read(struct segment_pair pair, const struct segment *segment);
struct segment_reader segment_read_metric(struct segment_pair pair, const struct segment *segment,
					  uint32_t metric);

/* Sums stop at the largest value, so that none wraps round and falls. */
static inline uint64_t add_capped(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t gauge_combine(const struct metric *metric, uint64_t a, uint64_t b)
{
	if (metric->unit == UNIT_NS)
		return a > b ? a : b;
	return add_capped(a, b);
}

/* What `unattributed` counts. */
static inline uint64_t sample_amount(const struct sample *sample, enum metric_kind kind)
{
	return kind == METRIC_HISTOGRAM ? sample->count : sample->sum;
}

static inline uint64_t varint_read(const uint8_t **cursor)
{
	const uint8_t *next = *cursor;
	uint64_t value = *next & 0x7f;

	for (unsigned shift = 7; *next++ & 0x80; shift += 7)
		value |= (uint64_t)(*next & 0x7f) << shift;
	*cursor = next;
	return value;
}

/*
 * Each entry says where the next is, so without this a reader waits for memory at every one. Four
 * lines hold most entries, and a loop over as many as are needed would cost more than it saves.
 */
static inline void segment_fetch_ahead(const uint8_t *next)
{
	const size_t line = 64, ahead = 1024;

#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++)
		__builtin_prefetch(next + ahead + i * line);
}

static inline bool segment_next(struct segment_reader *reader, struct entry *entry)
{
	if (reader->next == reader->end)
		return false;
	segment_fetch_ahead(reader->next);
	entry->series_id = varint_read(&reader->next);
	entry->length = varint_read(&reader->next);
	if (entry->length) {
		entry->sample = reader->next;
		reader->next += entry->length;
	} else {
		entry->sample = reader->totals + varint_read(&reader->next);
		entry->length = varint_read(&entry->sample);
	}
	return true;
}

static inline struct sample sample_read(const uint8_t *bytes, enum metric_kind kind)
{
	struct sample sample = { 0 };

	sample.sum = varint_read(&bytes);
	sample.extra = varint_read(&bytes);
	if (kind == METRIC_HISTOGRAM) {
		sample.count = varint_read(&bytes);
		sample.buckets = bytes;
	}
	return sample;
}

#endif
