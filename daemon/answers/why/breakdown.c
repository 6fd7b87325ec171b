/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/breakdown.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/collectors/collectors.h"
#include "proto/memory.h"

struct order {
	struct batch *batch;
	struct breakdown *breakdown;
	size_t label_count;
	struct comparison comparison;
};

static size_t prepare(struct query *query, const char *const *by)
{
	struct rpc_error error = { 0 };
	size_t count = 0;

	query_by(query, by);
	query_sort(query, "sum", BREAKDOWN_MAX_ROWS, &error);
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
	struct breakdown *breakdown = order->breakdown;

	if (!answer || answer->covered <= 0)
		return;
	*breakdown = (struct breakdown){
		.rows = xcalloc(answer->row_count + 1, sizeof(*breakdown->rows)),
		.count = answer->row_count,
		.measured = true,
		.covered = answer->covered,
		.lost = answer->lost,
		.unattributed = answer->unattributed,
	};
	for (size_t row = 0; row < breakdown->count; row++) {
		for (size_t label = 0; label < BREAKDOWN_LABELS; label++)
			breakdown->rows[row].labels[label] =
				xstrdup(label_at(query, order, row, label));
		breakdown->rows[row].now = query_row(query, row);
	}
}

void breakdown_ask(struct batch *batch, struct breakdown *breakdown, struct query *query,
		   const char *const *by)
{
	struct order order = { .breakdown = breakdown, .label_count = prepare(query, by) };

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
		struct breakdown_row *same = (struct breakdown_row *)breakdown_find(
			order->breakdown, label_at(query, order, row, 0),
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

void breakdown_compare(struct batch *batch, struct breakdown *breakdown,
		       const struct comparison *comparison)
{
	const struct metric *metric = metric_by_name(comparison->metric);

	if (!metric)
		return;
	breakdown_ask(batch, breakdown,
		      comparison->make(metric, comparison->now, comparison->subject),
		      comparison->by);
	ask_before(&(struct order){
		.batch = batch, .breakdown = breakdown, .comparison = *comparison });
}

const struct breakdown_row *breakdown_find(const struct breakdown *breakdown, const char *first,
					   const char *second)
{
	for (size_t i = 0; i < breakdown->count; i++)
		if (!strcmp(breakdown->rows[i].labels[0], first) &&
		    (!second || !strcmp(breakdown->rows[i].labels[1], second)))
			return &breakdown->rows[i];
	return NULL;
}

struct breakdown_row breakdown_first(const struct breakdown *breakdown)
{
	return breakdown->count ? breakdown->rows[0] : (struct breakdown_row){ 0 };
}

uint64_t breakdown_sum(const struct breakdown *breakdown)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < breakdown->count; i++)
		sum += breakdown->rows[i].now.sum;
	return sum;
}

void breakdown_clear(struct breakdown *breakdown)
{
	for (size_t i = 0; i < breakdown->count; i++)
		for (size_t label = 0; label < BREAKDOWN_LABELS; label++)
			free(breakdown->rows[i].labels[label]);
	free(breakdown->rows);
	*breakdown = (struct breakdown){ 0 };
}
