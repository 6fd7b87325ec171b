// SPDX-License-Identifier: MIT
/* A query's rows, and their order. A heap sorts them, since that can be done in pieces. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/query/execution.h"
#include "proto/memory.h"

#define ORDER_EFFORT 500
#define PICK_EFFORT 1000

static bool build_key(struct query *query, const struct series_key *key)
{
	struct buffer *labels = &query->exec.key;
	struct label_buffer buffer;

	labels->length = 0;
	buffer_room(labels, 1);
	for (size_t i = 0; i < query->by_count; i++) {
		const char *value = label_value_of(query->recording, key, query->by[i], &buffer);

		if (strcmp(value, NAME_EXPIRED) == 0)
			return false;
		buffer_append(labels, value, strlen(value) + 1);
	}
	return true;
}

int64_t rows_find(struct query *query, const struct series_key *key)
{
	struct execution *exec = &query->exec;

	if (!build_key(query, key))
		return -1;

	uint32_t hash =
		hash_bytes(query->recording->store->series.seed, exec->key.data, exec->key.length);

	for (struct hash_node *node = hash_chain(&exec->row_table, hash); node; node = node->next) {
		const struct row *row = (const struct row *)node;

		if (node->hash == hash && row->labels_length == exec->key.length &&
		    memcmp(row->labels, exec->key.data, exec->key.length) == 0)
			return row->index;
	}

	struct row *row = xcalloc(1, sizeof(*row) + exec->key.length);

	row->node.hash = hash;
	row->index = ROW_COUNT(&exec->rows);
	row->labels_length = exec->key.length;
	memcpy(row->labels, exec->key.data, exec->key.length);
	hash_insert(&exec->row_table, &row->node);
	*BUFFER_PUSH(&exec->rows, struct row *) = row;
	exec->memory_bytes += sizeof(*row) + exec->key.length + MALLOC_OVERHEAD;
	return row->index;
}

static bool comes_before(const struct row *a, const struct row *b)
{
	if (a->sort_key != b->sort_key)
		return a->sort_key > b->sort_key;
	return memcmp(a->labels, b->labels, MIN(a->labels_length, b->labels_length)) < 0;
}

static double sort_key(const struct query *query, const struct row *row)
{
	if (query->sort == FIELD_NONE)
		return 0;

	struct figures figures =
		tally_figures(&row->tally, query->metric, query->exec.extent, query->over_bucket);
	struct field_value value = field_of(&figures, query->metric->kind, query->sort);

	return value.known ? value.number : -INFINITY;
}

bool rows_order(struct query *query)
{
	struct execution *exec = &query->exec;

	for (size_t count; (count = ROW_COUNT(&exec->heap)) < ROW_COUNT(&exec->rows);) {
		struct row *row = ROW_AT(&exec->rows, count);

		if ((exec->effort -= ORDER_EFFORT) < 0)
			return false;
		row->sort_key = sort_key(query, row);
		buffer_extend(&exec->heap, sizeof(struct row *));
		for (; count && comes_before(row, ROW_AT(&exec->heap, (count - 1) / 2));
		     count = (count - 1) / 2)
			ROW_AT(&exec->heap, count) = ROW_AT(&exec->heap, (count - 1) / 2);
		ROW_AT(&exec->heap, count) = row;
	}
	return true;
}

static struct row *heap_pop(struct buffer *heap)
{
	size_t count = ROW_COUNT(heap) - 1;
	struct row *first = ROW_AT(heap, 0);
	struct row *last = ROW_AT(heap, count);
	size_t hole = 0;

	for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
		if (child + 1 < count && comes_before(ROW_AT(heap, child + 1), ROW_AT(heap, child)))
			child++;
		if (!comes_before(ROW_AT(heap, child), last))
			break;
		ROW_AT(heap, hole) = ROW_AT(heap, child);
	}
	ROW_AT(heap, hole) = last;
	heap->length -= sizeof(struct row *);
	return first;
}

bool rows_pick(struct query *query)
{
	struct execution *exec = &query->exec;

	while (ROW_COUNT(&exec->picked) < exec->answer.row_count) {
		if ((exec->effort -= PICK_EFFORT) < 0)
			return false;

		struct row *row = heap_pop(&exec->heap);

		if (query->step)
			row->points = xcalloc(1, sizeof(*row->points));
		*BUFFER_PUSH(&exec->picked, struct row *) = row;
	}
	return true;
}

void rows_release(struct execution *exec)
{
	for (size_t i = 0; i < ROW_COUNT(&exec->rows); i++) {
		struct row *row = ROW_AT(&exec->rows, i);

		if (row->points) {
			histogram_release(&row->points->tally.histogram);
			buffer_release(&row->points->done);
			free(row->points);
		}
		histogram_release(&row->tally.histogram);
		free(row);
	}
	hash_release(&exec->row_table);
	buffer_release(&exec->rows);
	buffer_release(&exec->heap);
	buffer_release(&exec->picked);
	buffer_release(&exec->key);
}
