// SPDX-License-Identifier: MIT
#include "client/cli/sections.h"

#include "client/lib/answer.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>

struct asked_section {
	const struct section *section;
	const struct request *own, *joined[MOST_COLUMNS];
};

static const char *const spare_columns[] = { "rate", "size_p50", "p50", "max", NULL };

void stat_cell(struct table *table, const cJSON *result, const cJSON *labels, const char *stat)
{
	table_stat(table, result, next_row_like(result, labels, NULL), stat);
}

void count_cell(struct table *table, const cJSON *result, const cJSON *labels, const char *stat)
{
	table_value(table, amount_with(result, labels, NULL, NULL, stat), "count");
}

static double per_second(const cJSON *result, const cJSON *labels, const char *stat)
{
	return json_number(next_row_like(result, labels, NULL), stat) /
	       json_number(result, "covered");
}

void bandwidth_cell(struct table *table, const cJSON *result, const cJSON *labels, const char *stat)
{
	table_rate(table, per_second(result, labels, stat), "bytes");
}

void frequency_cell(struct table *table, const cJSON *result, const cJSON *labels, const char *stat)
{
	table_rate(table, per_second(result, labels, stat), "count");
}

void load_cell(struct table *table, const cJSON *result, const cJSON *labels, const char *stat)
{
	table_value(table, amount_with(result, labels, NULL, NULL, stat) / NS_PER_SECOND, "ratio");
}

void cause_cell(struct table *table, const cJSON *result, const cJSON *labels, const char *stat)
{
	const cJSON *largest = NULL;
	double total = 0;

	for (const cJSON *row = NULL; (row = next_row_like(result, labels, row));) {
		total += json_number(row, stat);
		if (!largest || json_number(row, stat) > json_number(largest, stat))
			largest = row;
	}
	if (total > 0)
		table_format(table, "%s %3.0f%%", row_label(largest, "cause"),
			     100 * json_number(largest, stat) / total);
	else
		table_text(table, NULL);
}

static const cJSON *result_of(const struct asked_section *asked, size_t column)
{
	return asked->joined[column] ? asked->joined[column]->result : asked->own->result;
}

static void add_row(struct table *table, const struct asked_section *asked, const cJSON *row)
{
	const struct column *columns = asked->section->columns;

	table_labels(table, asked->own->params, row);
	for (size_t i = 0; columns[i].heading; i++)
		columns[i].cell(table, result_of(asked, i), json_field(row, "labels"),
				columns[i].stat);
}

static void add_joined_rows(struct table *table, const struct asked_section *asked, size_t index)
{
	const struct column *column = &asked->section->columns[index];
	const cJSON *row;

	cJSON_ArrayForEach (row, json_field(result_of(asked, index), "rows"))
		if (json_number(row, column->stat) >= column->adds_rows_from &&
		    !next_row_like(asked->own->result, json_field(row, "labels"), NULL))
			add_row(table, asked, row);
}

static void note_partial_rows(const cJSON *result)
{
	cJSON *ops = cJSON_CreateArray();
	const cJSON *gap;

	cJSON_ArrayForEach (gap, json_field(result, "unmeasured"))
		if (row_label(gap, "op") && next_row_like(result, json_field(gap, "labels"), NULL))
			caveat_add(ops, "%s", row_label(gap, "op"));

	char *names = text_join(ops, ", ");

	if (*names)
		print_line(STYLE_DIM, "Counted in part: %s. `iolens status` says why.", names);
	free(names);
	cJSON_Delete(ops);
}

static void print_section(struct view *view, const struct asked_section *asked)
{
	const struct section *section = asked->section;
	const struct request *own = asked->own;
	struct table *table = table_new_as(view_is_csv(view));
	char *filters = with_filters(own->params);
	const cJSON *row;

	view_heading(view, own->result, "%s%s", section->title, filters);
	free(filters);
	table_label_columns(table, own->params);
	for (const struct column *column = section->columns; column->heading; column++)
		table_column(table, ALIGN_RIGHT, column->heading);
	cJSON_ArrayForEach (row, json_field(own->result, "rows"))
		add_row(table, asked, row);
	for (size_t i = 0; section->columns[i].heading; i++)
		if (section->columns[i].adds_rows_from > 0 &&
		    !invocation_option(view->invocation, "limit"))
			add_joined_rows(table, asked, i);
	if (!invocation_option(view->invocation, "sort"))
		table_shed_columns(table, spare_columns);
	table_finish(table, view_empty_text(own->result, section->idle));
	if (view->has_untimed_waits)
		note_partial_rows(own->result);
}

/* A filter on a label that it lacks, such as `disk` for a volume, means that it was not wanted. */
static void print_further_section(struct view *view, const struct asked_section *asked)
{
	const struct section *section = asked->section;
	const struct request *own = asked->own;

	if (!own->result) {
		if (own->failure.code != RPC_INVALID_PARAMS && !section->may_be_absent)
			caveat_add(view->caveats, "%s", own->failure.message);
		return;
	}
	if (first_row(own->result)) {
		print_section(view, asked);
		caveats_of_counting(view->caveats, own->params, own->result);
	}
	if (cJSON_IsTrue(json_field(own->result, "truncated")))
		caveat_add(view->caveats, "%s has more rows than --limit", section->metric);
	if (cJSON_GetArraySize(json_field(own->result, "unmeasured")) &&
	    (!view->has_untimed_waits ||
	     (section->has_own_ops && json_field(json_field(own->params, "where"), "op"))))
		caveat_add(view->caveats,
			   "\"%s\" are not all measured: `iolens query %s` says which, and why",
			   section->title, section->metric);
}

static bool is_foreign(const struct section *section, const cJSON *op)
{
	for (const char *const *name = section->foreign_ops; name && *name; name++)
		if (text_equal(*name, op->valuestring))
			return true;
	return false;
}

static bool is_filtered_out(const struct section *section, const struct invocation *invocation)
{
	const cJSON *wanted = json_field(invocation->where, "op"), *op;

	cJSON_ArrayForEach (op, wanted)
		if (!is_foreign(section, op))
			return false;
	return wanted;
}

static void drop_foreign_ops(const struct section *section, cJSON *filters)
{
	cJSON *ops = cJSON_GetObjectItemCaseSensitive(filters, "op");

	for (cJSON *op = ops ? ops->child : NULL, *next; op; op = next) {
		next = op->next;
		if (is_foreign(section, op))
			cJSON_Delete(cJSON_DetachItemViaPointer(ops, op));
	}
	if (ops && !ops->child)
		cJSON_DeleteItemFromObject(filters, "op");
}

static const struct request *add_query(struct view *view, const struct section *section,
				       const char *metric, const char *also_by)
{
	const char *asked_by = invocation_option(view->invocation, "by");
	const char *more = asked_by ? asked_by : section->default_by;
	char *by = xasprintf("%s,%s,%s", section->by ? section->by : "", more ? more : "",
			     also_by ? also_by : "");
	const struct request *query = view_query(view, metric, by);

	drop_foreign_ops(section, cJSON_GetObjectItemCaseSensitive(query->params, "where"));
	drop_foreign_ops(section, cJSON_GetObjectItemCaseSensitive(query->params, "not"));
	free(by);
	return query;
}

static int add_section(struct view *view, const struct section *section,
		       struct asked_section *asked)
{
	asked->section = section;
	asked->own = add_query(view, section, section->metric, NULL);
	if (section->sort) {
		cJSON_AddStringToObject(asked->own->params, "sort", section->sort);
		cJSON_AddNumberToObject(asked->own->params, "limit", section->limit);
	}
	for (size_t i = 0; section->columns[i].heading && !view->invocation->json; i++) {
		const struct column *column = &section->columns[i];

		if (column->metric)
			asked->joined[i] =
				add_query(view, section, column->metric, column->also_by);
	}
	return add_query_options(view->invocation, asked->own->params);
}

int sections_show(struct view *view, const struct section *const *sections)
{
	size_t most = view->invocation->json || view_is_csv(view) ? 1 : MOST_SECTIONS, count = 1;
	struct asked_section asked[MOST_SECTIONS] = { 0 };

	while (sections[1] && is_filtered_out(*sections, view->invocation))
		sections++;

	int status = add_section(view, *sections, asked);

	while (*++sections && count < most && !status)
		if (!is_filtered_out(*sections, view->invocation))
			status = add_section(view, *sections, &asked[count++]);

	const struct request *waits =
		asked->section->is_of_calls && most > 1 ? view_untimed_waits(view) : NULL;

	if (status || (status = view_ask(view, asked->own)))
		return status;
	if (view->invocation->json) {
		print_json(asked->own->result);
		return EXIT_ANSWERED;
	}
	print_section(view, asked);
	view_warn(view, asked->own);
	for (size_t i = 1; i < count; i++)
		print_further_section(view, &asked[i]);
	if (waits && !json_field(view->invocation->where, "op"))
		view_warn_untimed(view, asked->own, waits);
	return EXIT_ANSWERED;
}

int sections_run(struct invocation *invocation, const struct section *const *sections)
{
	struct view view;

	view_init(&view, invocation);
	return view_finish(&view, sections_show(&view, sections));
}
