// SPDX-License-Identifier: MIT
#include "daemon/store/block.h"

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
struct block {
	uint32_t size;
	uint16_t section_count;
	bool is_who;
	struct section sections[];
};

struct part {
	const uint8_t *sample;
	uint32_t next; /* as series->first_part: an index from 1, and 0 at the end */
	uint16_t length;
	bool superseded;
};

static const uint8_t *block_entries(const struct block *block)
{
	return (const uint8_t *)&block->sections[block->section_count];
}

struct block_reader block_read(struct block_pair pair, const struct block *block)
{
	const uint8_t *entries = block_entries(block);
	uint32_t length = block->section_count ? block->sections[block->section_count - 1].end : 0;

	return (struct block_reader){ entries, entries + length, block_entries(pair.totals) };
}

struct block_reader block_read_metric(struct block_pair pair, const struct block *block,
				      uint32_t metric)
{
	const uint8_t *entries = block_entries(block);
	uint32_t begin = 0;

	for (size_t i = 0; i < block->section_count; begin = block->sections[i++].end)
		if (block->sections[i].metric == metric)
			return (struct block_reader){ entries + begin,
						      entries + block->sections[i].end,
						      block_entries(pair.totals) };
	return (struct block_reader){ 0 };
}

static uint64_t *block_account(const struct block *block, struct series_table *table)
{
	return block->is_who ? &table->who_bytes : &table->total_bytes;
}

void block_release(struct block *block, struct series_table *table)
{
	if (!block)
		return;

	struct block_reader reader = block_read((struct block_pair){ .totals = block }, block);

	while (reader.next != reader.end) {
		series_drop(table, series_by_id(table, varint_read(&reader.next)));

		uint64_t length = varint_read(&reader.next);

		if (length)
			reader.next += length;
		else
			varint_read(&reader.next);
	}
	*block_account(block, table) -= block->size + MALLOC_OVERHEAD;
	series_table_bury(table, block);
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

void builder_add(struct block_builder *builder, struct series *series, const uint8_t *sample,
		 uint32_t length, bool superseded)
{
	if (!series->first_part)
		*BUFFER_PUSH(series->total ? &builder->who : &builder->totals, struct series *) =
			series;
	*BUFFER_PUSH(&builder->parts, struct part) =
		(struct part){ sample, series->first_part, length, superseded };
	series->first_part = BUFFER_COUNT(&builder->parts, struct part);
}

static const struct part *part_at(const struct block_builder *builder, uint32_t number)
{
	return number ? &BUFFER_ITEMS(&builder->parts, struct part)[number - 1] : NULL;
}

static size_t merge_parts(struct block_builder *builder, const struct metric *metric,
			  const struct part *part, uint8_t *out)
{
	bool has_buckets = metric->kind == METRIC_HISTOGRAM;
	struct sample all = { 0 };

	histogram_clear(&builder->histogram);
	for (; part; part = part_at(builder, part->next)) {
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

static bool equals_total(const struct block *totals, const struct series *series,
			 const uint8_t *sample, size_t length)
{
	if (!totals || length < SHORTEST_SHARED)
		return false;

	const uint8_t *total = block_entries(totals) + series->total->written_at;

	return varint_read(&total) == length && memcmp(total, sample, length) == 0;
}

static void write_entry(struct block_builder *builder, const struct metric *metric,
			struct series *series, const struct block *totals)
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
static size_t order_by_metric(struct block_builder *builder, const struct series_table *table,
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
static struct block *write_block(struct block_builder *builder, struct series_table *table,
				 struct buffer *list, const struct block *totals)
{
	size_t section_count = order_by_metric(builder, table, list);
	struct series **ordered = BUFFER_ITEMS(&builder->ordered, struct series *);
	size_t count = BUFFER_COUNT(list, struct series *);
	struct section *sections = xcalloc(section_count, sizeof(*sections));

	for (size_t i = 0, section = 0; i < count; i++) {
		uint32_t metric = ordered[i]->is.metric;

		section += i && metric != sections[section].metric;
		write_entry(builder, series_metric(table, metric), ordered[i], totals);
		sections[section] = (struct section){ metric, builder->bytes.length };
	}
	memset(buffer_extend(&builder->bytes, PACKED_SLACK), 0, PACKED_SLACK);

	size_t size =
		sizeof(struct block) + section_count * sizeof(*sections) + builder->bytes.length;
	struct block *block = xreallocarray(NULL, size, 1);

	*block = (struct block){ size, section_count, totals != NULL };
	memcpy(block->sections, sections, section_count * sizeof(*sections));
	memcpy(&block->sections[section_count], builder->bytes.data, builder->bytes.length);
	*block_account(block, table) += size + MALLOC_OVERHEAD;
	free(sections);
	buffer_reset(&builder->bytes);
	buffer_reset(&builder->ordered);
	buffer_reset(list);
	return block;
}

struct block_pair builder_finish(struct block_builder *builder, struct series_table *table)
{
	struct block_pair pair;

	pair.totals = write_block(builder, table, &builder->totals, NULL);
	pair.who = write_block(builder, table, &builder->who, pair.totals);
	buffer_reset(&builder->parts);
	return pair;
}

void builder_release(struct block_builder *builder)
{
	buffer_release(&builder->parts);
	buffer_release(&builder->totals);
	buffer_release(&builder->who);
	buffer_release(&builder->ordered);
	buffer_release(&builder->bytes);
	histogram_release(&builder->histogram);
}
