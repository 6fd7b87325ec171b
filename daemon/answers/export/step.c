// SPDX-License-Identifier: MIT
/* A step as a record: each metric a table of series, and each column of it a list of digits. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/export/export.h"
#include "daemon/recording/digits.h"
#include "proto/memory.h"

/* In rough nanoseconds. */
#define GATHER_EFFORT 50
#define MERGE_EFFORT 100
#define ROW_EFFORT 600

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

enum column {
	COLUMN_FSID,
	COLUMN_CGROUP,
	COLUMN_APP,
	COLUMN_OWN,
	COLUMN_COUNT = COLUMN_OWN + METRIC_OWN_LABELS,
};

/* A merge sort from the bottom up, since that can stop anywhere. */
struct sorting {
	struct row *spare;
	size_t run;         /* the rows are in order within runs of this length */
	size_t done;        /* in this pass */
	size_t left, right; /* the next row of each of the two runs that are being merged */
};

struct step_encoder {
	struct store *store;
	struct store_hold hold;
	const struct series_table *table;
	struct step step;
	uint32_t resolution;
	int64_t effort;

	struct segment_reader readers[2]; /* the totals, and the split by WHO */
	struct buffer rows;
	struct sorting sorting;
	bool has_begun;
	size_t next_row;

	struct buffer lists;
	struct numbered *slots;
	size_t slot_count, slots_used;
	struct histogram histogram;

	/* Of the metric that is being written. */
	size_t series_count;
	struct buffer keys[COLUMN_COUNT], sums, extras, buckets;
	uint64_t last_numbers[COLUMN_COUNT];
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
static int compare_series(const struct series *a, const struct series *b)
{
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

static uint32_t list_of(struct step_encoder *encoder, const char *label)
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

/* The one that has this value, or else the free one for it. */
static struct numbered *slot_for(const struct step_encoder *encoder, uint32_t list, uintptr_t value)
{
	size_t slot = hash_mix(list, value) % encoder->slot_count;

	while (encoder->slots[slot].list &&
	       (encoder->slots[slot].list != list || encoder->slots[slot].value != value))
		slot = (slot + 1) % encoder->slot_count;
	return &encoder->slots[slot];
}

static void grow_slots(struct step_encoder *encoder)
{
	struct numbered *old = encoder->slots;
	size_t old_count = encoder->slot_count;

	encoder->slot_count = 2 * old_count + 63;
	encoder->slots = xcalloc(encoder->slot_count, sizeof(*old));
	for (size_t i = 0; i < old_count; i++)
		if (old[i].list)
			*slot_for(encoder, old[i].list, old[i].value) = old[i];
	free(old);
}

static uint32_t number_of(struct step_encoder *encoder, uint32_t index, const struct series *series,
			  enum column column)
{
	const struct name *name = column == COLUMN_FSID ? NULL : column_name(series, column);
	struct label_list *list = &BUFFER_ITEMS(&encoder->lists, struct label_list)[index];
	uintptr_t value = column == COLUMN_FSID ? series->is.fsid : (uintptr_t)name;

	if (2 * encoder->slots_used >= encoder->slot_count)
		grow_slots(encoder);

	struct numbered *slot = slot_for(encoder, index + 1, value);

	if (slot->list)
		return slot->number;
	if (column == COLUMN_FSID)
		json_put_u64(&list->written, NULL, value);
	else if (name == encoder->table->expired || name == encoder->table->any)
		json_put_bool(&list->written, NULL, name == encoder->table->any);
	else
		json_put_text(&list->written, NULL, name ? name->text : NULL);
	*slot = (struct numbered){ value, index + 1, list->count };
	encoder->slots_used++;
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

static void add_buckets(struct step_encoder *encoder, const uint8_t *packed)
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
	digits_put(&encoder->buckets, first);
	digits_put(&encoder->buckets, end - first);
	for (; first < end; first++) {
		digits_put(&encoder->buckets, zigzag(histogram_count(histogram, first) - last));
		last = histogram_count(histogram, first);
	}
}

static void add_row(struct step_encoder *encoder, const struct metric *metric,
		    const struct row *row)
{
	struct sample sample = sample_read(row->sample, metric->kind);

	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		const char *label = column_label(metric, column);

		if (!label)
			continue;

		uint64_t number = number_of(encoder, list_of(encoder, label), row->series, column);

		digits_put(&encoder->keys[column], zigzag(number - encoder->last_numbers[column]));
		encoder->last_numbers[column] = number;
	}
	digits_put(&encoder->sums, sample.sum);
	digits_put(&encoder->extras, sample.extra);
	if (metric->kind == METRIC_HISTOGRAM)
		add_buckets(encoder, sample.buckets);
	encoder->series_count++;
}

static void put_metric(struct buffer *out, struct step_encoder *encoder,
		       const struct metric *metric)
{
	bool is_gauge = metric->kind == METRIC_GAUGE;

	json_open_object(out, NULL);
	json_put_text(out, "name", metric->name);
	json_put_u64(out, "series", encoder->series_count);
	json_open_object(out, "keys");
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (column_label(metric, column))
			put_digits(out, column_label(metric, column), &encoder->keys[column]);
		encoder->last_numbers[column] = 0;
	}
	json_close_object(out);
	put_digits(out, is_gauge ? "last" : "sum", &encoder->sums);
	put_digits(out, is_gauge ? "max" : "unattributed", &encoder->extras);
	if (metric->kind == METRIC_HISTOGRAM)
		put_digits(out, "buckets", &encoder->buckets);
	json_close_object(out);
	encoder->series_count = 0;
}

/* Totals that a reader can add up are left out. A gauge's highest total cannot be. */
static bool gather(struct step_encoder *encoder, struct segment_reader *reader)
{
	for (struct entry entry; encoder->effort > 0 && segment_next(reader, &entry);) {
		const struct series *series = series_by_id(encoder->table, entry.series_id);
		const struct metric *metric = series_metric(encoder->table, series->is.metric);

		encoder->effort -= GATHER_EFFORT;
		if (series->total || !encoder->step.segments.who || metric->who == WHO_NONE ||
		    metric->kind == METRIC_GAUGE)
			*BUFFER_PUSH(&encoder->rows, struct row) =
				(struct row){ series, entry.sample };
	}
	return reader->next == reader->end;
}

static void merge_next(struct sorting *sorting, const struct row *rows, size_t count)
{
	size_t start = sorting->done - sorting->done % (2 * sorting->run);
	size_t middle = MIN(start + sorting->run, count), end = MIN(middle + sorting->run, count);

	if (sorting->done == start) {
		sorting->left = start;
		sorting->right = middle;
	}

	bool takes_left =
		sorting->right == end ||
		(sorting->left < middle &&
		 compare_series(rows[sorting->left].series, rows[sorting->right].series) <= 0);

	sorting->spare[sorting->done++] = rows[takes_left ? sorting->left++ : sorting->right++];
}

static bool sort_rows(struct step_encoder *encoder)
{
	struct row *rows = BUFFER_ITEMS(&encoder->rows, struct row);
	size_t count = BUFFER_COUNT(&encoder->rows, struct row);
	struct sorting *sorting = &encoder->sorting;

	if (!sorting->spare)
		*sorting = (struct sorting){ xcalloc(count, sizeof(*rows)), .run = 1 };
	for (; sorting->run < count; sorting->run *= 2, sorting->done = 0) {
		while (sorting->done < count) {
			if ((encoder->effort -= MERGE_EFFORT) < 0)
				return false;
			merge_next(sorting, rows, count);
		}
		memcpy(rows, sorting->spare, count * sizeof(*rows));
	}
	return true;
}

static void put_head(struct buffer *out, const struct step *step, uint32_t resolution)
{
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
	json_open_list(out, "metrics");
}

static bool put_rows(struct buffer *out, struct step_encoder *encoder)
{
	const struct row *rows = BUFFER_ITEMS(&encoder->rows, struct row);
	size_t count = BUFFER_COUNT(&encoder->rows, struct row);

	for (; encoder->next_row < count && encoder->effort > 0; encoder->effort -= ROW_EFFORT) {
		const struct row *row = &rows[encoder->next_row++];
		const struct metric *metric = series_metric(encoder->table, row->series->is.metric);

		add_row(encoder, metric, row);
		if (encoder->next_row == count ||
		    row[1].series->is.metric != row->series->is.metric)
			put_metric(out, encoder, metric);
	}
	return encoder->next_row == count;
}

static void put_values(struct buffer *out, const struct step_encoder *encoder)
{
	json_close_list(out);
	json_open_object(out, "values");
	BUFFER_FOR_EACH (const struct label_list, list, &encoder->lists) {
		json_open_list(out, list->label);
		json_put_written(out, NULL, &list->written);
		json_close_list(out);
	}
	json_close_object(out);
	json_close_object(out);
}

struct step_encoder *step_encoder_new(struct store *store, const struct step *step,
				      uint32_t resolution)
{
	struct step_encoder *encoder = xcalloc(1, sizeof(*encoder));

	encoder->store = store;
	encoder->table = &store->series;
	encoder->step = *step;
	encoder->resolution = resolution;
	encoder->readers[0] = segment_read(step->segments, step->segments.totals);
	if (step->segments.who)
		encoder->readers[1] = segment_read(step->segments, step->segments.who);
	store_hold(store, &encoder->hold);
	return encoder;
}

bool step_encoder_work(struct step_encoder *encoder, struct buffer *out, int64_t *effort)
{
	if (!encoder->has_begun)
		put_head(out, &encoder->step, encoder->resolution);
	encoder->has_begun = true;
	encoder->effort = *effort;

	bool is_done = gather(encoder, &encoder->readers[0]) &&
		       gather(encoder, &encoder->readers[1]) && sort_rows(encoder) &&
		       put_rows(out, encoder);

	if (is_done)
		put_values(out, encoder);
	*effort = encoder->effort;
	return !is_done;
}

size_t step_encoder_bytes(const struct step_encoder *encoder)
{
	size_t bytes = 2 * encoder->rows.size + encoder->slot_count * sizeof(*encoder->slots) +
		       encoder->sums.size + encoder->extras.size + encoder->buckets.size;

	BUFFER_FOR_EACH (const struct label_list, list, &encoder->lists)
		bytes += list->written.size;
	return bytes;
}

void step_encoder_free(struct step_encoder *encoder)
{
	if (!encoder)
		return;
	store_unhold(encoder->store, &encoder->hold);
	BUFFER_FOR_EACH (struct label_list, list, &encoder->lists)
		buffer_release(&list->written);
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		buffer_release(&encoder->keys[column]);
	buffer_release(&encoder->lists);
	buffer_release(&encoder->rows);
	buffer_release(&encoder->sums);
	buffer_release(&encoder->extras);
	buffer_release(&encoder->buckets);
	histogram_release(&encoder->histogram);
	free(encoder->sorting.spare);
	free(encoder->slots);
	free(encoder);
}
