// SPDX-License-Identifier: MIT
/*
 * The latest indexes are kept, so that callers need hold nothing but the answers. A list's address
 * may be used again, so an indexed list is also given a serial, in a member that cJSON's arrays
 * leave at 0.
 */
#include "client/lib/join.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define SHORTEST_INDEXED 16
/* More than any view has in use at once. */
#define KEPT_INDEXES 32

struct indexed_item {
	const cJSON *item;
	const char **values; /* in `all_values`, and so in the order of the list */
};

struct list_index {
	const cJSON *list;
	int serial;
	char *within, *names[MOST_JOIN_FIELDS];
	size_t field_count, item_count;
	struct indexed_item *items;
	const char **all_values;
};

/* A ring. Only programs with one thread join answers. */
static struct list_index kept[KEPT_INDEXES];
static size_t next_kept;
static int last_serial;

static void read_values(const char **values, const cJSON *item, const struct join_key *key)
{
	const cJSON *fields = key->within ? json_field(item, key->within) : item;

	for (size_t i = 0; i < key->count; i++)
		values[i] = json_text(fields, key->names[i]);
}

static int compare_values(const char *const *a, const char *const *b, size_t count)
{
	int order = 0;

	for (size_t i = 0; i < count && !order; i++)
		order = a[i] && b[i] ? strcmp(a[i], b[i]) : !b[i] - !a[i];
	return order;
}

static int compare_items(const void *left, const void *right, void *index)
{
	const struct indexed_item *a = left, *b = right;
	int order = compare_values(a->values, b->values, ((struct list_index *)index)->field_count);

	return order ? order : (a->values > b->values) - (a->values < b->values);
}

static void index_release(struct list_index *index)
{
	for (size_t i = 0; i < index->field_count; i++)
		free(index->names[i]);
	free(index->within);
	free(index->items);
	free(index->all_values);
}

static void index_build(struct list_index *index, const cJSON *list, const struct join_key *key)
{
	size_t count = (size_t)cJSON_GetArraySize(list);
	const cJSON *item;

	if (!list->valueint)
		((cJSON *)list)->valueint = last_serial = last_serial % (INT_MAX - 1) + 1;
	*index = (struct list_index){
		list,
		list->valueint,
		xstrdup(key->within ? key->within : ""),
		.field_count = key->count,
		.items = xcalloc(count, sizeof(struct indexed_item)),
		.all_values = xcalloc(count * key->count, sizeof(const char *)),
	};
	for (size_t i = 0; i < key->count; i++)
		index->names[i] = xstrdup(key->names[i]);
	cJSON_ArrayForEach (item, list) {
		const char **values = index->all_values + index->item_count * key->count;

		read_values(values, item, key);
		index->items[index->item_count++] = (struct indexed_item){ item, values };
	}
	qsort_r(index->items, count, sizeof(struct indexed_item), compare_items, index);
}

static const struct list_index *index_for(const cJSON *list, const struct join_key *key)
{
	for (const struct list_index *index = kept; index < kept + KEPT_INDEXES; index++)
		if (index->list == list && index->serial == list->valueint &&
		    index->field_count == key->count &&
		    text_equal(index->within, key->within ? key->within : "") &&
		    !compare_values((const char *const *)index->names, key->names, key->count))
			return index;

	struct list_index *index = &kept[next_kept++ % KEPT_INDEXES];

	index_release(index);
	index_build(index, list, key);
	return index;
}

static const cJSON *search_index(const struct list_index *index, const struct join_key *key,
				 const cJSON *after)
{
	size_t at = 0;

	for (size_t high = index->item_count; at < high;) {
		size_t middle = (at + high) / 2;

		if (compare_values(index->items[middle].values, key->values, key->count) < 0)
			at = middle + 1;
		else
			high = middle;
	}
	while (after && at < index->item_count && index->items[at++].item != after)
		continue;
	return at < index->item_count &&
			       !compare_values(index->items[at].values, key->values, key->count)
		       ? index->items[at].item
		       : NULL;
}

const cJSON *join_next(const cJSON *list, const struct join_key *key, const cJSON *after)
{
	const char *values[MOST_JOIN_FIELDS];

	if (!cJSON_IsArray(list))
		return NULL;
	if (key->count && cJSON_GetArrayItem(list, SHORTEST_INDEXED - 1))
		return search_index(index_for(list, key), key, after);
	for (const cJSON *item = after ? after->next : list->child; item; item = item->next) {
		read_values(values, item, key);
		if (!compare_values(values, key->values, key->count))
			return item;
	}
	return NULL;
}
