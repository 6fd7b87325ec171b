/* SPDX-License-Identifier: MIT */
#include "daemon/answers/query/batch.h"

#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

struct batch_item {
	struct batch_item *next;
	struct query *query;
	struct batch_taker taker;
	bool started;
	max_align_t context[];
};

void batch_add(struct batch *batch, struct query *query, struct batch_taker taker,
	       const void *context, size_t context_bytes)
{
	struct batch_item *item = xcalloc(1, sizeof(*item) + context_bytes);

	item->query = query;
	item->taker = taker;
	memcpy(item->context, context, context_bytes);
	*(batch->first ? &batch->last->next : &batch->first) = item;
	batch->last = item;
}

static void drop_first(struct batch *batch)
{
	struct batch_item *item = batch->first;

	batch->first = item->next;
	query_free(item->query);
	free(item);
}

int batch_work(struct batch *batch, struct moment now, struct rpc_error *error)
{
	struct batch_item *item = batch->first;
	const struct answer *answer = NULL;

	if (!item)
		return 0;
	if (!item->started)
		item->started = query_start_plain(item->query, now, error) == 0;
	if (item->started) {
		if (query_work(item->query))
			return 1;
		answer = query_answer(item->query, error);
	}
	if (answer)
		item->taker.take(item->query, answer, item->context);
	else if (!item->taker.excuse || !item->taker.excuse(error, item->context))
		return -1;
	rpc_error_clear(error);
	drop_first(batch);
	return 1;
}

size_t batch_bytes(const struct batch *batch)
{
	size_t bytes = 0;

	for (const struct batch_item *item = batch->first; item; item = item->next)
		bytes += query_bytes(item->query);
	return bytes;
}

void batch_clear(struct batch *batch)
{
	while (batch->first)
		drop_first(batch);
}
