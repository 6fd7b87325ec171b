/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/breakdown.h"

#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

struct order {
	struct batch *batch;
	struct breakdown *breakdown;
	size_t label_count;
	struct comparison comparison;
};

static size_t prepare(struct query *query, const char *const *by)
{
	size_t count = 0;

	query_by(query, by);
	query_keep_largest(query, BREAKDOWN_MAX_ROWS);
	while (by[count])
		count++;
	return count;
}

static const char *label_at(const struct query *query, const struct order *order, size_t row,
			    size_t label)
{
	return label < order->label_count ? query_row_label(query, row, label) : "";
}

static void take_now(const struct query *query, const struct answer *answer, void *context)
{
	const struct order *order = context;
	struct breakdown *breakdown = order->breakdown;

	breakdown->seconds = (double)(answer->end_ns - answer->start_ns) / 1e9;
	if (answer->covered <= 0)
		return;
	*breakdown = (struct breakdown){
		.metric = breakdown->metric,
		.rows = xcalloc(answer->row_count + 1, sizeof(*breakdown->rows)),
		.count = answer->row_count,
		.measured = true,
		.covered = answer->covered,
		.seconds = breakdown->seconds,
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

static bool keep_failure(struct rpc_error *error, void *context)
{
	struct breakdown *breakdown = ((struct order *)context)->breakdown;

	if (!breakdown->failure.code)
		rpc_error_move(&breakdown->failure, error);
	return true;
}

static bool keep_unmeasured(struct rpc_error *error, void *context)
{
	return error->code == RPC_NOT_MEASURED && keep_failure(error, context);
}

/* There need be nothing to compare with. */
static bool excuse_before(struct rpc_error *error, void *context)
{
	return error->code == RPC_NOT_MEASURED || keep_failure(error, context);
}

void breakdown_ask(struct batch *batch, struct breakdown *breakdown, struct query *query,
		   const char *const *by)
{
	struct order order = { .breakdown = breakdown, .label_count = prepare(query, by) };

	batch_add(batch, query, (struct batch_taker){ take_now, keep_unmeasured }, &order,
		  sizeof(order));
}

static void ask_before(struct order *order);

static void take_before(const struct query *query, const struct answer *answer, void *context)
{
	struct order *order = context;

	/* Widened to whole steps, it would take in the start of what it is compared with. */
	if (answer->end_ns > order->comparison.now.start_ns) {
		struct span *before = &order->comparison.before;
		int64_t step_ns = (int64_t)(answer->step * NS_PER_SECOND);

		before->end_ns -= step_ns;
		before->start_ns -= order->comparison.only_before ? step_ns : 0;
		ask_before(order);
		return;
	}
	if (order->comparison.only_before) {
		take_now(query, answer, context);
		return;
	}
	for (size_t row = 0; row < answer->row_count; row++) {
		struct breakdown_row earlier = { 0 };

		for (size_t label = 0; label < BREAKDOWN_LABELS; label++)
			earlier.labels[label] = (char *)label_at(query, order, row, label);

		struct breakdown_row *same =
			(struct breakdown_row *)breakdown_match(order->breakdown, &earlier);

		if (same)
			same->before = query_row(query, row);
	}
}

static void ask_before(struct order *order)
{
	const struct comparison *comparison = &order->comparison;

	if (comparison->before.end_ns <= comparison->before.start_ns)
		return;
	struct query *query =
		comparison->make(comparison->metric, comparison->before, comparison->subject);

	order->label_count = prepare(query, comparison->by);
	batch_add(order->batch, query, (struct batch_taker){ take_before, excuse_before }, order,
		  sizeof(*order));
}

void breakdown_compare(struct batch *batch, struct breakdown *breakdown,
		       const struct comparison *comparison)
{
	struct order order = { batch, breakdown, 0, *comparison };

	breakdown->metric = comparison->metric;
	if (!comparison->only_before) {
		struct query *query =
			comparison->make(comparison->metric, comparison->now, comparison->subject);

		order.label_count = prepare(query, comparison->by);
		batch_add(batch, query, (struct batch_taker){ take_now, keep_failure }, &order,
			  sizeof(order));
	}
	ask_before(&order);
}

const struct breakdown_row *breakdown_match(const struct breakdown *breakdown,
					    const struct breakdown_row *row)
{
	for (size_t i = 0; i < breakdown->count; i++) {
		size_t label = 0;

		while (label < BREAKDOWN_LABELS &&
		       !strcmp(breakdown->rows[i].labels[label], row->labels[label]))
			label++;
		if (label == BREAKDOWN_LABELS)
			return &breakdown->rows[i];
	}
	return NULL;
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

struct figures breakdown_figures(const struct breakdown *breakdown, const char *first,
				 const char *second)
{
	const struct breakdown_row *row = breakdown_find(breakdown, first, second);

	return row ? row->now : (struct figures){ 0 };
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

bool breakdown_went_wrong(const struct breakdown *breakdown)
{
	return breakdown->failure.code && breakdown->failure.code != RPC_NOT_MEASURED;
}

void breakdown_clear(struct breakdown *breakdown)
{
	for (size_t i = 0; i < breakdown->count; i++)
		for (size_t label = 0; label < BREAKDOWN_LABELS; label++)
			free(breakdown->rows[i].labels[label]);
	free(breakdown->rows);
	rpc_error_clear(&breakdown->failure);
	*breakdown = (struct breakdown){ 0 };
}
