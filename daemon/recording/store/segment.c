// SPDX-License-Identifier: MIT
#include "daemon/recording/store/segment.h"

#include <stdlib.h>
#include <sys/param.h>

#include "proto/memory.h"

#define VARINT_MAX ((size_t)10)
#define SAMPLE_MAX (3 * VARINT_MAX + PACKED_MAX)
/* A sample this short is no longer than the offset that would replace it. */
#define SHORTEST_SHARED 4

struct section {
	uint32_t metric;
	uint32_t end;
};

/* The entries follow the sections. */
struct segment {
	uint32_t size;
	uint16_t section_count;
	bool is_who;
	struct section sections[];
};

struct part {
	union {
		const uint8_t *sample;
		uint64_t unattributed; /* with a length of 0 */
	};
	uint32_t next; /* as series->first_part: an index from 1, and 0 at the end */
	uint16_t length;
	bool superseded;
};

static const uint8_t *segment_entries(const struct segment *segment)
{
	return (const uint8_t *)&segment->sections[segment->section_count];
}

struct segment_reader segment_read(struct segment_pair pair, const struct segment *segment)
{
	const uint8_t *entries = segment_entries(segment);
	uint32_t length =
		segment->section_count ? segment->sections[segment->section_count - 1].end : 0;

	return (struct segment_reader){ entries, entries + length, segment_entries(pair.totals) };
}

struct segment_reader segment_read_metric(struct segment_pair pair, const struct segment *segment,
					  uint32_t metric)
{
	const uint8_t *entries = segment_entries(segment);
	uint32_t begin = 0;

	for (size_t i = 0; i < segment->section_count; begin = segment->sections[i++].end)
		if (segment->sections[i].metric == metric)
			return (struct segment_reader){ entries + begin,
							entries + segment->sections[i].end,
							segment_entries(pair.totals) };
	return (struct segment_reader){ 0 };
}

size_t segment_bytes(const struct segment *segment)
{
	return segment->size + MALLOC_OVERHEAD;
}

static uint64_t *segment_account(const struct segment *segment, struct series_table *table)
{
	return segment->is_who ? &table->who_bytes : &table->total_bytes;
}

void segment_release(struct segment *segment, struct series_table *table)
{
	if (!segment)
		return;

	struct segment_reader reader =
		segment_read((struct segment_pair){ .totals = segment }, segment);

	while (reader.next != reader.end) {
		series_drop(table, series_by_id(table, varint_read(&reader.next)));

		uint64_t length = varint_read(&reader.next);

		if (length)
			reader.next += length;
		else
			varint_read(&reader.next);
	}
	*segment_account(segment, table) -= segment_bytes(segment);
	series_table_retire(table, segment);
}

static uint8_t *varint_write(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)value | 0x80;
	*out++ = (uint8_t)value;
	return out;
}

static size_t sample_encode(uint8_t *start, struct sample sample, const struct histogram *histogram)
{
	uint8_t *end = varint_write(varint_write(start, sample.sum), sample.extra);

	if (histogram)
		end = histogram_pack(histogram, varint_write(end, sample.count));
	return end - start;
}

void sample_write(struct buffer *out, struct sample sample, const struct histogram *histogram)
{
	uint8_t *start = buffer_room(out, SAMPLE_MAX);

	out->length += sample_encode(start, sample, histogram);
}

void builder_add(struct segment_builder *builder, struct series *series, const uint8_t *sample,
		 uint32_t length, bool superseded)
{
	if (!series->first_part)
		*BUFFER_PUSH(series->total ? &builder->who : &builder->totals, struct series *) =
			series;
	*BUFFER_PUSH(&builder->parts, struct part) =
		(struct part){ { sample }, series->first_part, length, superseded };
	series->first_part = BUFFER_COUNT(&builder->parts, struct part);
}

void builder_add_unattributed(struct segment_builder *builder, struct series *series,
			      uint64_t amount)
{
	*BUFFER_PUSH(&builder->parts, struct part) =
		(struct part){ .unattributed = amount, .next = series->first_part };
	series->first_part = BUFFER_COUNT(&builder->parts, struct part);
}

static const struct part *part_at(const struct segment_builder *builder, uint32_t number)
{
	return number ? &BUFFER_ITEMS(&builder->parts, struct part)[number - 1] : NULL;
}

static size_t merge_parts(struct segment_builder *builder, const struct metric *metric,
			  const struct part *part, uint8_t *out)
{
	bool has_buckets = metric->kind == METRIC_HISTOGRAM;
	struct sample all = { 0 };

	histogram_clear(&builder->histogram);
	for (; part; part = part_at(builder, part->next)) {
		if (!part->length) {
			all.extra = add_capped(all.extra, part->unattributed);
			continue;
		}
		struct sample one = sample_read(part->sample, metric->kind);

		if (metric->kind == METRIC_GAUGE) {
			if (!part->superseded)
				all.sum = gauge_combine(metric, all.sum, one.sum);
			all.extra = MAX(all.extra, MAX(one.extra, all.sum));
			continue;
		}
		all.sum = add_capped(all.sum, one.sum);
		all.extra = add_capped(all.extra, one.extra);
		all.count += one.count;
		if (has_buckets)
			histogram_add_packed(&builder->histogram, one.buckets);
	}
	return sample_encode(out, all, has_buckets ? &builder->histogram : NULL);
}

static bool equals_total(const struct segment *totals, const struct series *series,
			 const uint8_t *sample, size_t length)
{
	if (!totals || length < SHORTEST_SHARED)
		return false;

	const uint8_t *total = segment_entries(totals) + series->total->written_at;

	return varint_read(&total) == length && memcmp(total, sample, length) == 0;
}

static void write_entry(struct segment_builder *builder, const struct metric *metric,
			struct series *series, const struct segment *totals)
{
	const struct part *part = part_at(builder, series->first_part);
	const uint8_t *sample = part->sample;
	size_t length = part->length;
	uint8_t merged[SAMPLE_MAX];

	if (part->next || part->superseded) {
		length = merge_parts(builder, metric, part, merged);
		sample = merged;
	}
	series->first_part = 0;
	series->references++;

	uint8_t *start = buffer_room(&builder->bytes, 3 * VARINT_MAX + length);
	uint8_t *end = varint_write(start, series->id);

	if (equals_total(totals, series, sample, length)) {
		end = varint_write(varint_write(end, 0), series->total->written_at);
	} else {
		series->written_at = builder->bytes.length + (end - start);
		end = mempcpy(varint_write(end, length), sample, length);
	}
	builder->bytes.length += end - start;
}

/* A counting sort, into builder->ordered. Returns the number of different metrics. */
static size_t order_by_metric(struct segment_builder *builder, const struct series_table *table,
			      const struct buffer *list)
{
	size_t metric_count = BUFFER_COUNT(&table->metrics, const struct metric *);
	struct series **series = BUFFER_ITEMS(list, struct series *);
	size_t count = BUFFER_COUNT(list, struct series *);
	struct series **ordered = buffer_extend(&builder->ordered, list->length);
	uint32_t *places = xcalloc(metric_count + 1, sizeof(*places));
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		used += !places[series[i]->is.metric + 1]++;
	for (size_t metric = 1; metric < metric_count; metric++)
		places[metric] += places[metric - 1];
	for (size_t i = 0; i < count; i++)
		ordered[places[series[i]->is.metric]++] = series[i];
	free(places);
	return used;
}

/* `totals` is NULL while the totals themselves are written. */
static struct segment *write_segment(struct segment_builder *builder, struct series_table *table,
				     struct buffer *list, const struct segment *totals)
{
	size_t section_count = order_by_metric(builder, table, list);
	struct series **ordered = BUFFER_ITEMS(&builder->ordered, struct series *);
	size_t count = BUFFER_COUNT(list, struct series *);
	struct section *sections = xcalloc(section_count, sizeof(*sections));

	for (size_t i = 0, section = 0; i < count; i++) {
		uint32_t metric = ordered[i]->is.metric;

		if (i + PREFETCH_DISTANCE < count)
			series_prefetch(ordered[i + PREFETCH_DISTANCE]);
		section += i && metric != sections[section].metric;
		write_entry(builder, series_metric(table, metric), ordered[i], totals);
		sections[section] = (struct section){ metric, builder->bytes.length };
	}
	memset(buffer_extend(&builder->bytes, PACKED_SLACK), 0, PACKED_SLACK);

	size_t size =
		sizeof(struct segment) + section_count * sizeof(*sections) + builder->bytes.length;
	struct segment *segment = xreallocarray(NULL, size, 1);

	*segment = (struct segment){ size, section_count, totals != NULL };
	memcpy(segment->sections, sections, section_count * sizeof(*sections));
	memcpy(&segment->sections[section_count], builder->bytes.data, builder->bytes.length);
	*segment_account(segment, table) += segment_bytes(segment);
	free(sections);
	buffer_reset(&builder->bytes);
	buffer_reset(&builder->ordered);
	buffer_reset(list);
	return segment;
}

struct segment_pair builder_finish(struct segment_builder *builder, struct series_table *table)
{
	struct segment_pair pair;

	pair.totals = write_segment(builder, table, &builder->totals, NULL);
	pair.who = write_segment(builder, table, &builder->who, pair.totals);
	buffer_reset(&builder->parts);
	return pair;
}

void builder_release(struct segment_builder *builder)
{
	buffer_release(&builder->parts);
	buffer_release(&builder->totals);
	buffer_release(&builder->who);
	buffer_release(&builder->ordered);
	buffer_release(&builder->bytes);
	histogram_release(&builder->histogram);
}
