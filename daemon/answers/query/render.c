// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "daemon/answers/query/execution.h"
#include "daemon/answers/query/text.h"

static void put_string(struct buffer *out, const char *name, const char *text)
{
	text_key(out, name);
	text_string(out, text);
}

static void put_integer(struct buffer *out, const char *name, uint64_t value)
{
	text_key(out, name);
	text_integer(out, value);
}

static void put_seconds(struct buffer *out, const char *name, double seconds)
{
	text_key(out, name);
	text_seconds(out, seconds);
}

static void put_json(struct buffer *out, const char *name, const char *json)
{
	text_key(out, name);
	text_raw(out, json);
}

void render_head(struct query *query)
{
	struct execution *exec = &query->exec;
	const struct answer *answer = &exec->answer;
	struct buffer *out = &exec->json;
	char cursor[48];

	snprintf(cursor, sizeof(cursor), CURSOR_FORMAT, query->store->start_ns, exec->plan.end);
	text_raw(out, "{");
	put_string(out, "metric", query->metric->name);
	put_string(out, "kind", metric_kind_name(query->metric->kind));
	put_string(out, "unit", metric_unit_name(exec->unit));
	put_json(out, "where", query->where_json ? query->where_json : "{}");
	put_seconds(out, "start", unix_time_of((uint64_t)answer->start_ns, exec->now));
	put_seconds(out, "end", unix_time_of((uint64_t)answer->end_ns, exec->now));
	put_integer(out, "step", answer->step);
	put_seconds(out, "covered", answer->covered);
	put_integer(out, "lost", answer->lost);
	put_integer(out, "unattributed", answer->unattributed);
	put_json(out, "truncated", answer->truncated ? "true" : "false");
	put_string(out, "cursor", cursor);
	put_integer(out, "gap", exec->plan.gap);
	put_json(out, "restarted", exec->restarted ? "true" : "false");
	text_key(out, "unmeasured");
	buffer_append(out, exec->unmeasured.data, exec->unmeasured.length);
	put_json(out, "rows", "[");
}

static void put_buckets(struct buffer *out, const struct histogram *histogram)
{
	put_json(out, "buckets", "[");
	for (uint32_t i = histogram_first_bucket(histogram); i < histogram_end_bucket(histogram);
	     i++) {
		if (!histogram_count(histogram, i))
			continue;
		text_separate(out);
		text_raw(out, "[");
		text_integer(out, bucket_edge(i));
		text_raw(out, ",");
		text_integer(out, histogram_count(histogram, i));
		text_raw(out, "]");
	}
	text_raw(out, "]");
}

static void put_figures(struct buffer *out, const struct query *query,
			const struct figures *figures, const struct tally *tally)
{
	enum metric_kind kind = query->metric->kind;

	for (const enum field *field = kind_fields(kind, query->has_over); *field != FIELD_NONE;
	     field++) {
		struct field_value value = field_of(figures, kind, *field);

		text_key(out, field_names[*field]);
		if (!value.known)
			text_raw(out, "null");
		else if (value.whole)
			text_integer(out, value.integer);
		else
			text_fraction(out, value.number);
	}
	if (query->has_over)
		put_integer(out, "over_edge", bucket_edge(query->over_bucket));
	if (query->buckets)
		put_buckets(out, &tally->histogram);
}

void render_point(struct query *query, struct row *row, const struct answer_point *point,
		  const struct figures *figures)
{
	struct buffer *out = &row->points->done;

	text_separate(out);
	text_raw(out, "{");
	put_seconds(out, "time", unix_time_of(point->end_ns, query->exec.now));
	put_seconds(out, "covered", point->covered);
	put_figures(out, query, figures, &row->points->tally);
	text_raw(out, "}");
}

void render_row(struct query *query, struct row *row)
{
	struct buffer *out = &query->exec.json;
	struct figures figures =
		tally_figures(&row->tally, query->metric, query->exec.extent, query->over_bucket);
	const char *value = row->labels;

	text_separate(out);
	text_raw(out, "{\"labels\":{");
	for (size_t i = 0; i < query->by_count; i++, value += strlen(value) + 1)
		put_string(out, label_name(query->metric, query->by[i]), value);
	text_raw(out, "}");
	put_figures(out, query, &figures, &row->tally);
	if (row->points) {
		put_json(out, "points", "[");
		buffer_append(out, row->points->done.data, row->points->done.length);
		buffer_release(&row->points->done);
		text_raw(out, "]");
	}
	text_raw(out, "}");
}
