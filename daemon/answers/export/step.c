// SPDX-License-Identifier: MIT
/* A step as a record: each metric a table of series, and each column of it a list of digits. */
#include <stdlib.h>

#include "daemon/answers/export/export.h"
#include "daemon/recording/digits.h"
#include "proto/memory.h"

struct row {
	const struct series *series;
	const uint8_t *sample;
};

/* The values that one label has in this step, numbered as they are met. */
struct label_list {
	const char *label;
	struct buffer written;
	uint32_t count;
};

struct numbered {
	uintptr_t value; /* a name's address, or an fsid */
	uint32_t list;   /* from 1 */
	uint32_t number;
};

struct encoder {
	const struct series_table *table;
	struct buffer lists, digits;
	struct numbered *slots;
	size_t slot_count;
	struct histogram histogram;
};

enum column {
	COLUMN_FSID,
	COLUMN_CGROUP,
	COLUMN_APP,
	COLUMN_OWN,
	COLUMN_COUNT = COLUMN_OWN + METRIC_OWN_LABELS,
};

static const char *column_label(const struct metric *metric, enum column column)
{
	if (column == COLUMN_FSID)
		return metric->by_filesystem ? "fsid" : NULL;
	if (column == COLUMN_CGROUP)
		return metric->who != WHO_NONE ? "cgroup" : NULL;
	if (column == COLUMN_APP)
		return metric->who == WHO_CGROUP_AND_APP ? "app" : NULL;
	return metric->labels[column - COLUMN_OWN].name;
}

static const struct name *column_name(const struct series *series, enum column column)
{
	if (column >= COLUMN_OWN)
		return series->is.labels[column - COLUMN_OWN];
	return column == COLUMN_CGROUP ? series->is.cgroup : series->is.app;
}

/* Sorted keys repeat in patterns, which compress to almost nothing. */
static int compare_rows(const void *left, const void *right)
{
	const struct series *a = ((const struct row *)left)->series;
	const struct series *b = ((const struct row *)right)->series;

	if (a->is.metric != b->is.metric)
		return a->is.metric < b->is.metric ? -1 : 1;
	if (a->is.fsid != b->is.fsid)
		return a->is.fsid < b->is.fsid ? -1 : 1;
	for (enum column column = COLUMN_CGROUP; column < COLUMN_COUNT; column++) {
		const struct name *x = column_name(a, column), *y = column_name(b, column);

		if (x != y)
			return x && y ? strcmp(x->text, y->text) : x ? 1 : -1;
	}
	return 0;
}

static uint32_t list_of(struct encoder *encoder, const char *label)
{
	uint32_t index = 0;

	BUFFER_FOR_EACH (const struct label_list, list, &encoder->lists) {
		if (strcmp(list->label, label) == 0)
			return index;
		index++;
	}
	*BUFFER_PUSH(&encoder->lists, struct label_list) = (struct label_list){ .label = label };
	return index;
}

static uint32_t number_of(struct encoder *encoder, uint32_t index, const struct series *series,
			  enum column column)
{
	const struct name *name = column == COLUMN_FSID ? NULL : column_name(series, column);
	struct label_list *list = &BUFFER_ITEMS(&encoder->lists, struct label_list)[index];
	uintptr_t value = column == COLUMN_FSID ? series->is.fsid : (uintptr_t)name;
	size_t slot = hash_mix(index, value) % encoder->slot_count;

	for (; encoder->slots[slot].list; slot = (slot + 1) % encoder->slot_count)
		if (encoder->slots[slot].list == index + 1 && encoder->slots[slot].value == value)
			return encoder->slots[slot].number;
	if (column == COLUMN_FSID)
		json_put_u64(&list->written, NULL, value);
	else if (name == encoder->table->expired || name == encoder->table->any)
		json_put_bool(&list->written, NULL, name == encoder->table->any);
	else
		json_put_text(&list->written, NULL, name ? name->text : NULL);
	encoder->slots[slot] = (struct numbered){ value, index + 1, list->count };
	return list->count++;
}

static void put_digits(struct buffer *out, const char *name, struct buffer *digits)
{
	json_put_name(out, name);
	buffer_append(out, "\"", 1);
	buffer_append(out, digits->data, digits->length);
	buffer_append(out, "\"", 1);
	digits->length = 0;
}

static void put_keys(struct buffer *out, struct encoder *encoder, const struct metric *metric,
		     const struct row *rows, size_t count)
{
	json_open_object(out, "keys");
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		const char *label = column_label(metric, column);
		uint32_t list = label ? list_of(encoder, label) : 0;
		uint64_t last = 0;

		for (size_t i = 0; label && i < count; i++) {
			uint64_t number = number_of(encoder, list, rows[i].series, column);

			digits_put(&encoder->digits, zigzag(number - last));
			last = number;
		}
		if (label)
			put_digits(out, label, &encoder->digits);
	}
	json_close_object(out);
}

static void add_buckets(struct encoder *encoder, const uint8_t *packed)
{
	struct histogram *histogram = &encoder->histogram;
	uint64_t last = 0;

	histogram_clear(histogram);
	histogram_add_packed(histogram, packed);

	uint32_t first = histogram_first_bucket(histogram), end = histogram_end_bucket(histogram);

	while (first < end && !histogram_count(histogram, first))
		first++;
	while (first < end && !histogram_count(histogram, end - 1))
		end--;
	digits_put(&encoder->digits, first);
	digits_put(&encoder->digits, end - first);
	for (; first < end; first++) {
		digits_put(&encoder->digits, zigzag(histogram_count(histogram, first) - last));
		last = histogram_count(histogram, first);
	}
}

static void put_metric(struct buffer *out, struct encoder *encoder, const struct row *rows,
		       size_t count)
{
	const struct metric *metric = series_metric(encoder->table, rows->series->is.metric);
	bool is_gauge = metric->kind == METRIC_GAUGE;

	json_open_object(out, NULL);
	json_put_text(out, "name", metric->name);
	json_put_u64(out, "series", count);
	put_keys(out, encoder, metric, rows, count);
	for (size_t i = 0; i < count; i++)
		digits_put(&encoder->digits, sample_read(rows[i].sample, metric->kind).sum);
	put_digits(out, is_gauge ? "last" : "sum", &encoder->digits);
	for (size_t i = 0; i < count; i++)
		digits_put(&encoder->digits, sample_read(rows[i].sample, metric->kind).extra);
	put_digits(out, is_gauge ? "max" : "unattributed", &encoder->digits);
	if (metric->kind == METRIC_HISTOGRAM) {
		for (size_t i = 0; i < count; i++)
			add_buckets(encoder, sample_read(rows[i].sample, metric->kind).buckets);
		put_digits(out, "buckets", &encoder->digits);
	}
	json_close_object(out);
}

/* Totals that a reader can add up are left out. A gauge's highest total cannot be. */
static void gather(struct buffer *rows, const struct series_table *table, struct segment_pair pair,
		   const struct segment *segment)
{
	struct segment_reader reader = segment_read(pair, segment);

	for (struct entry entry; segment_next(&reader, &entry);) {
		const struct series *series = series_by_id(table, entry.series_id);
		const struct metric *metric = series_metric(table, series->is.metric);

		if (series->total || !pair.who || metric->who == WHO_NONE ||
		    metric->kind == METRIC_GAUGE)
			*BUFFER_PUSH(rows, struct row) = (struct row){ series, entry.sample };
	}
}

static void put_samples(struct buffer *out, const struct series_table *table, struct row *rows,
			size_t count)
{
	struct encoder encoder = { table, .slot_count = count * (COLUMN_COUNT + 1) + 1 };

	encoder.slots = xcalloc(encoder.slot_count, sizeof(*encoder.slots));
	if (count)
		qsort(rows, count, sizeof(*rows), compare_rows);
	json_open_list(out, "metrics");
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && rows[end].series->is.metric == rows[first].series->is.metric)
			end++;
		put_metric(out, &encoder, rows + first, end - first);
	}
	json_close_list(out);
	json_open_object(out, "values");
	BUFFER_FOR_EACH (struct label_list, list, &encoder.lists) {
		json_open_list(out, list->label);
		json_put_written(out, NULL, &list->written);
		json_close_list(out);
		buffer_release(&list->written);
	}
	json_close_object(out);
	buffer_release(&encoder.lists);
	buffer_release(&encoder.digits);
	histogram_release(&encoder.histogram);
	free(encoder.slots);
}

void export_step(struct buffer *out, const struct store *store, const struct step *step,
		 uint32_t resolution)
{
	struct buffer rows = { 0 };

	export_open_record(out, resolution ? "step" : "totals");
	if (resolution)
		json_put_u64(out, "resolution", resolution);
	json_put_u64(out, "from", step->start);
	json_put_u64(out, "to", step->end);
	json_put_u64(out, "start_ns", step->start_ns);
	json_put_u64(out, "end_ns", step->end_ns);
	json_put_bool(out, "who", step->segments.who);
	json_open_object(out, "measured_ns");
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		if (step->covered_ns[id])
			json_put_u64(out, collector_names[id], step->covered_ns[id]);
	json_close_object(out);
	gather(&rows, &store->series, step->segments, step->segments.totals);
	if (step->segments.who)
		gather(&rows, &store->series, step->segments, step->segments.who);
	put_samples(out, &store->series, BUFFER_ITEMS(&rows, struct row),
		    BUFFER_COUNT(&rows, struct row));
	json_close_object(out);
	buffer_release(&rows);
}
