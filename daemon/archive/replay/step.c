// SPDX-License-Identifier: MIT
/* A step's record back into segments. Labels that this version lacks are added up. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"
#include "daemon/recording/digits.h"
#include "proto/memory.h"

#define MOST_SERIES 500000
#define LATEST_SECOND (LATEST_NS / (int64_t)NS_PER_SECOND)

struct column {
	const char *digits; /* NULL: the file has no such label */
	const cJSON **values;
	size_t count;
	uint64_t last;
};

struct table {
	const struct metric *metric;
	struct column fsid, cgroup, app, own[METRIC_OWN_LABELS];
	const char *sums, *extras, *buckets;
};

struct decoded {
	struct series *series;
	size_t offset, length;
	bool adds_to_total;
};

struct decoder {
	struct store *store;
	const struct read_run *run;
	bool with_who, is_totals;
	struct buffer samples, decoded;
	struct histogram histogram;
};

static struct column column_for(const cJSON *record, const cJSON *object, const char *label)
{
	const cJSON *list = label ? json_field(json_field(record, "values"), label) : NULL, *value;
	struct column column = { label ? json_text(json_field(object, "keys"), label) : NULL,
				 .values = xcalloc(cJSON_GetArraySize(list) + 1, sizeof(cJSON *)) };

	cJSON_ArrayForEach (value, list)
		column.values[column.count++] = value;
	return column;
}

static bool next_value(struct column *column, const cJSON **value)
{
	uint64_t difference;

	*value = NULL;
	if (!column->digits)
		return true;
	if (!digits_take(&column->digits, &difference))
		return false;
	column->last += unzigzag(difference);
	if (column->last < column->count)
		*value = column->values[column->last];
	return *value;
}

static bool next_text(struct column *column, const char **text)
{
	const cJSON *value;

	if (!next_value(column, &value))
		return false;
	*text = cJSON_GetStringValue(value);
	if (cJSON_IsBool(value))
		*text = cJSON_IsTrue(value) ? NAME_ANY : NAME_EXPIRED;
	return true;
}

static bool is_only_in_totals(const char *name)
{
	return same_text(name, NAME_EXPIRED) || same_text(name, NAME_ANY);
}

static bool next_key(const struct decoder *decoder, struct table *table, struct series_key *key)
{
	const cJSON *fsid;

	*key = (struct series_key){ .metric = table->metric };
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		if (!next_text(&table->own[i], &key->labels[i]) ||
		    is_only_in_totals(key->labels[i]))
			return false;
	if (!next_value(&table->fsid, &fsid) || !next_text(&table->cgroup, &key->cgroup) ||
	    !next_text(&table->app, &key->app))
		return false;
	key->fsid = fsid_in_replay(decoder->run, whole_number(fsid));
	return decoder->is_totals ||
	       (key->fsid != FSID_EXPIRED && !is_only_in_totals(key->cgroup) &&
		!is_only_in_totals(key->app));
}

static bool next_buckets(struct histogram *histogram, const char **digits, uint64_t *total)
{
	uint64_t first, count, difference, last = 0, bits = 0;

	histogram_clear(histogram);
	if (!digits_take(digits, &first) || !digits_take(digits, &count) || first > BUCKET_COUNT ||
	    count > BUCKET_COUNT - first)
		return false;

	uint64_t *counts = count ? histogram_room(histogram, first, first + count) : NULL;

	for (uint64_t i = 0; i < count; i++) {
		if (!digits_take(digits, &difference))
			return false;
		last += unzigzag(difference);
		counts[i] = last;
		bits |= last;
		*total += last;
	}
	return !(bits >> 48);
}

static bool take_row(struct decoder *decoder, struct table *table)
{
	struct series_table *series = &decoder->store->series;
	enum metric_kind kind = table->metric->kind;
	struct decoded row = { .offset = decoder->samples.length };
	struct sample sample = { 0 };
	struct series_key key;

	if (!next_key(decoder, table, &key) || !digits_take(&table->sums, &sample.sum) ||
	    !digits_take(&table->extras, &sample.extra) ||
	    (kind == METRIC_HISTOGRAM &&
	     !next_buckets(&decoder->histogram, &table->buckets, &sample.count)))
		return false;
	sample_write(&decoder->samples, sample,
		     kind == METRIC_HISTOGRAM ? &decoder->histogram : NULL);
	row.length = decoder->samples.length - row.offset;
	row.series = key.cgroup && decoder->with_who ? series_for_key(series, &key)
						     : series_total_for_key(series, &key);
	row.adds_to_total =
		row.series->total && kind != METRIC_GAUGE && row.series->is.cgroup != series->any;
	*BUFFER_PUSH(&decoder->decoded, struct decoded) = row;
	return BUFFER_COUNT(&decoder->decoded, struct decoded) <= MOST_SERIES;
}

static bool take_table(struct decoder *decoder, const struct metric *metric, const cJSON *record,
		       const cJSON *object)
{
	bool is_gauge = metric->kind == METRIC_GAUGE;
	struct table table = {
		metric,
		column_for(record, object, "fsid"),
		column_for(record, object, "cgroup"),
		column_for(record, object, "app"),
		.sums = json_text(object, is_gauge ? "last" : "sum"),
		.extras = json_text(object, is_gauge ? "max" : "unattributed"),
		.buckets = json_text(object, "buckets"),
	};
	bool sound =
		table.sums && table.extras && (table.buckets || metric->kind != METRIC_HISTOGRAM);

	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		table.own[i] = column_for(record, object, metric->labels[i].name);
	for (uint64_t left = whole_number(json_field(object, "series")); sound && left; left--)
		sound = take_row(decoder, &table);
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		free(table.own[i].values);
	free(table.fsid.values);
	free(table.cgroup.values);
	free(table.app.values);
	return sound;
}

/* Even of a step that is not sound, since only a segment lets go of the series that were made. */
static struct segment_pair finish(struct decoder *decoder)
{
	struct store *store = decoder->store;

	BUFFER_FOR_EACH (const struct decoded, row, &decoder->decoded) {
		const uint8_t *sample = (uint8_t *)decoder->samples.data + row->offset;
		struct series *total = row->series->total;

		builder_add(&store->builder, row->series, sample, row->length, false);
		if (row->adds_to_total)
			builder_add(&store->builder, total, sample, row->length, false);
	}
	/* A series with WHO is written by way of its total, which a gauge's record may lack. */
	BUFFER_FOR_EACH (const struct decoded, row, &decoder->decoded)
		if (row->series->total && !row->series->total->first_part)
			builder_add(&store->builder, row->series->total,
				    (uint8_t *)decoder->samples.data + row->offset, row->length,
				    false);

	struct segment_pair pair = builder_finish(&store->builder, &store->series);

	if (!decoder->with_who) {
		segment_release(pair.who, &store->series);
		pair.who = NULL;
	}
	buffer_release(&decoder->samples);
	buffer_release(&decoder->decoded);
	histogram_release(&decoder->histogram);
	return pair;
}

static bool take_times(const struct read_run *run, const cJSON *record, struct step *step)
{
	struct period own = { whole_ns(json_field(record, "start_ns")),
			      whole_ns(json_field(record, "end_ns")) };
	const cJSON *measured = json_field(record, "measured_ns");

	*step = (struct step){
		.start = MIN(whole_ns(json_field(record, "from")), LATEST_SECOND),
		.end = MIN(whole_ns(json_field(record, "to")), LATEST_SECOND),
		.start_ns = own.start_ns + run->run->shift_ns,
		.end_ns = own.end_ns + run->run->shift_ns,
	};
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		step->covered_ns[id] = MIN(whole_ns(json_field(measured, collector_names[id])),
					   own.end_ns - own.start_ns);
	return step->start <= step->end && own.start_ns <= own.end_ns &&
	       own.end_ns <= run->run->own.end_ns;
}

bool step_take(struct loading *loading, const struct read_run *run, const cJSON *record,
	       struct step *step)
{
	struct decoder decoder = { loading->recording->store, run,
				   .with_who = cJSON_IsTrue(json_field(record, "who")),
				   .is_totals = same_text(json_text(record, "kind"), "totals") };
	bool sound = take_times(run, record, step);
	const cJSON *object;

	cJSON_ArrayForEach (object, json_field(record, "metrics")) {
		const char *name = json_text(object, "name");
		const struct metric *metric =
			name ? metric_by_name(loading->recording->catalogue, name) : NULL;

		if (sound && metric && metric->kind != METRIC_RATIO)
			sound = take_table(&decoder, metric, record, object);
	}
	step->segments = finish(&decoder);
	if (!sound)
		step_release(decoder.store, step);
	return sound;
}
