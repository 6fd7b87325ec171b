// SPDX-License-Identifier: MIT
/* A query's answer as JSON. */
#include <stdio.h>

#include "daemon/answers/params.h"
#include "daemon/answers/query/execution.h"
#include "daemon/answers/query/unmeasured.h"
#include "proto/json_writer.h"

/* At the query's start, since filesystems may come and go between its pieces. */
void render_qualifiers(struct query *query, struct period period)
{
	struct buffer *out = &query->exec.qualifiers;
	struct subjects subjects =
		subjects_find(query->recording, query->metric, query->filter, period);
	const char *unnamed = NULL;

	for (size_t i = 0; i < query->by_count && !unnamed; i++)
		unnamed = label_shortfall(query->recording, query->by[i]);
	for (enum label_id label = LABEL_NAMESPACE; label <= LABEL_POD_NAME && !unnamed; label++)
		if (filter_uses(query->filter, label))
			unnamed = label_shortfall(query->recording, label);
	filter_put_picks(query->filter, query->exec.now, out);
	unmeasured_put(&subjects, unnamed, out);
	subjects_release(&subjects);
}

void render_head(struct query *query)
{
	struct execution *exec = &query->exec;
	const struct answer *answer = &exec->answer;
	struct buffer *out = &exec->json;
	char cursor[48];

	snprintf(cursor, sizeof(cursor), CURSOR_FORMAT, query->recording->store->start_ns,
		 exec->plan.end);
	json_open_object(out, NULL);
	json_put_text(out, "metric", query->metric->name);
	json_put_text(out, "kind", metric_kind_name(query->metric->kind));
	json_put_text(out, "unit", metric_unit_name(exec->unit));
	json_put_tree(out, "where", query->where ? query->where : &no_params);
	json_put_rounded(out, "start", unix_time_of((uint64_t)answer->start_ns, exec->now));
	json_put_rounded(out, "end", unix_time_of((uint64_t)answer->end_ns, exec->now));
	json_put_u64(out, "step", answer->step);
	json_put_rounded(out, "covered", answer->covered);
	json_put_u64(out, "lost", answer->lost);
	json_put_u64(out, "unattributed", answer->unattributed);
	json_put_bool(out, "truncated", answer->truncated);
	json_put_text(out, "cursor", cursor);
	json_put_u64(out, "gap", exec->plan.gap);
	json_put_bool(out, "restarted", exec->restarted);
	json_put_written(out, NULL, &exec->qualifiers);
	json_open_list(out, "rows");
}

static void put_buckets(struct buffer *out, const struct histogram *histogram)
{
	json_open_list(out, "buckets");
	for (uint32_t i = histogram_first_bucket(histogram); i < histogram_end_bucket(histogram);
	     i++) {
		if (!histogram_count(histogram, i))
			continue;
		json_open_list(out, NULL);
		json_put_u64(out, NULL, bucket_edge(i));
		json_put_u64(out, NULL, histogram_count(histogram, i));
		json_close_list(out);
	}
	json_close_list(out);
}

static void put_figures(struct buffer *out, const struct query *query,
			const struct figures *figures, const struct tally *tally)
{
	enum metric_kind kind = query->metric->kind;

	for (const enum field *field = kind_fields(kind, query->has_over); *field != FIELD_NONE;
	     field++) {
		struct field_value value = field_of(figures, kind, *field);

		if (value.known && !value.whole)
			json_put_fraction(out, field_names[*field], value.number);
		else
			json_put_u64_if(out, field_names[*field], value.known, value.integer);
	}
	if (query->has_over)
		json_put_u64(out, "over_edge", bucket_edge(query->over_bucket));
	if (query->buckets)
		put_buckets(out, &tally->histogram);
}

void render_point(struct query *query, struct row *row, const struct answer_point *point,
		  const struct figures *figures)
{
	struct buffer *out = &row->points->done;

	json_open_object(out, NULL);
	json_put_rounded(out, "time", unix_time_of(point->end_ns, query->exec.now));
	json_put_rounded(out, "covered", point->covered);
	put_figures(out, query, figures, &row->points->tally);
	json_close_object(out);
}

void render_row(struct query *query, struct row *row)
{
	struct buffer *out = &query->exec.json;
	struct figures figures =
		tally_figures(&row->tally, query->metric, query->exec.extent, query->over_bucket);
	const char *value = row->labels;

	json_open_object(out, NULL);
	json_open_object(out, "labels");
	for (size_t i = 0; i < query->by_count; i++, value += strlen(value) + 1)
		json_put_text(out, label_name(query->metric, query->by[i]), value);
	json_close_object(out);
	put_figures(out, query, &figures, &row->tally);
	if (row->points) {
		json_open_list(out, "points");
		json_put_written(out, NULL, &row->points->done);
		json_close_list(out);
		query->exec.points_bytes -= row->points->done.length;
		buffer_release(&row->points->done);
	}
	json_close_object(out);
}
