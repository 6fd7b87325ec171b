/* SPDX-License-Identifier: MIT */
#include "daemon/why/table.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/collectors/table.h"
#include "proto/memory.h"

struct order {
	struct batch *batch;
	struct table *table;
	size_t label_count;
	struct comparison comparison;
};

static size_t prepare(struct query *query, const char *const *by)
{
	struct rpc_error error = { 0 };
	size_t count = 0;

	query_by(query, by);
	query_sort(query, "sum", TABLE_MAX_ROWS, &error);
	rpc_error_clear(&error);
	while (by[count])
		count++;
	return count;
}

static const char *label_at(const struct query *query, const struct order *order, size_t row,
			    size_t label)
{
	return label < order->label_count ? query_row_label(query, row, label) : "";
}

static void take_now(const struct query *query, const struct answer *answer,
		     const struct rpc_error *error, void *context)
{
	const struct order *order = context;
	struct table *table = order->table;

	if (!answer || answer->covered <= 0)
		return;
	*table = (struct table){
		.rows = xcalloc(answer->row_count + 1, sizeof(*table->rows)),
		.count = answer->row_count,
		.measured = true,
		.covered = answer->covered,
		.lost = answer->lost,
		.unattributed = answer->unattributed,
	};
	for (size_t row = 0; row < table->count; row++) {
		for (size_t label = 0; label < TABLE_LABELS; label++)
			table->rows[row].labels[label] =
				xstrdup(label_at(query, order, row, label));
		table->rows[row].now = query_row(query, row);
	}
}

void table_ask(struct batch *batch, struct table *table, struct query *query, const char *const *by)
{
	struct order order = { .table = table, .label_count = prepare(query, by) };

	batch_add(batch, query, take_now, &order, sizeof(order));
}

static void ask_before(struct order *order);

static void take_before(const struct query *query, const struct answer *answer,
			const struct rpc_error *error, void *context)
{
	struct order *order = context;

	if (!answer)
		return;
	/* Widened to whole steps, it would take in the start of what it is compared with. */
	if (answer->end_ns > order->comparison.now.start_ns) {
		order->comparison.before.end_ns -= (int64_t)(answer->step * NS_PER_SECOND);
		ask_before(order);
		return;
	}
	for (size_t row = 0; row < answer->row_count; row++) {
		struct table_row *same =
			(struct table_row *)table_find(order->table, label_at(query, order, row, 0),
						       label_at(query, order, row, 1));

		if (same)
			same->before = query_row(query, row);
	}
}

static void ask_before(struct order *order)
{
	const struct comparison *comparison = &order->comparison;

	if (comparison->before.end_ns <= comparison->before.start_ns)
		return;
	struct query *query = comparison->make(metric_by_name(comparison->metric),
					       comparison->before, comparison->subject);

	order->label_count = prepare(query, comparison->by);
	batch_add(order->batch, query, take_before, order, sizeof(*order));
}

void table_compare(struct batch *batch, struct table *table, const struct comparison *comparison)
{
	const struct metric *metric = metric_by_name(comparison->metric);

	if (!metric)
		return;
	table_ask(batch, table, comparison->make(metric, comparison->now, comparison->subject),
		  comparison->by);
	ask_before(&(struct order){ .batch = batch, .table = table, .comparison = *comparison });
}

const struct table_row *table_find(const struct table *table, const char *first, const char *second)
{
	for (size_t i = 0; i < table->count; i++)
		if (!strcmp(table->rows[i].labels[0], first) &&
		    (!second || !strcmp(table->rows[i].labels[1], second)))
			return &table->rows[i];
	return NULL;
}

struct table_row table_first(const struct table *table)
{
	return table->count ? table->rows[0] : (struct table_row){ 0 };
}

uint64_t table_sum(const struct table *table)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < table->count; i++)
		sum += table->rows[i].now.sum;
	return sum;
}

void table_clear(struct table *table)
{
	for (size_t i = 0; i < table->count; i++)
		for (size_t label = 0; label < TABLE_LABELS; label++)
			free(table->rows[i].labels[label]);
	free(table->rows);
	*table = (struct table){ 0 };
}
