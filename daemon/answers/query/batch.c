/* SPDX-License-Identifier: MIT */
#include "daemon/answers/query/batch.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

struct batch_item {
	struct batch_item *next;
	struct query *query;
	batch_taker *take;
	bool started;
	max_align_t context[];
};

void batch_add(struct batch *batch, struct query *query, batch_taker *take, const void *context,
	       size_t context_bytes)
{
	struct batch_item *item = xcalloc(1, sizeof(*item) + context_bytes);

	item->query = query;
	item->take = take;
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

bool batch_work(struct batch *batch, struct moment now)
{
	struct batch_item *item = batch->first;
	const struct answer *answer = NULL;
	struct rpc_error error = { 0 };

	if (!item)
		return false;
	if (!item->started)
		item->started = query_start_plain(item->query, batch->store, now, &error) == 0;
	if (item->started) {
		if (query_work(item->query))
			return true;
		answer = query_answer(item->query, &error);
	}
	item->take(item->query, answer, &error, item->context);
	rpc_error_clear(&error);
	drop_first(batch);
	return true;
}

void batch_clear(struct batch *batch)
{
	while (batch->first)
		drop_first(batch);
}

void query_where(struct query *query, const char *label, const char *value)
{
	struct rpc_error error = { 0 };
	char *pattern = xcalloc(2 * strlen(value) + 1, 1);

	for (char *out = pattern; *value; value++) {
		if (*value == '*')
			*out++ = '\\';
		*out++ = *value;
	}
	filter_add(query_filter(query), label, pattern, false, &error);
	rpc_error_clear(&error);
	free(pattern);
}

void query_where_fsid(struct query *query, uint32_t fsid)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", fsid);
	query_where(query, "fsid", text);
}

void query_by(struct query *query, const char *const *labels)
{
	struct rpc_error error = { 0 };

	while (*labels)
		query_group_by(query, *labels++, &error);
	assert(!error.code);
}
