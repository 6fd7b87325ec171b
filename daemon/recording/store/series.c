// SPDX-License-Identifier: MIT
#include "daemon/recording/store/series.h"

#include <stdlib.h>
#include <sys/param.h>

#include "proto/label.h"
#include "proto/memory.h"

#define NO_ID UINT32_MAX
#define SERIES_BYTES (sizeof(struct series) + MALLOC_OVERHEAD)

struct retiree {
	void *memory;
	uint64_t generation;
	uint32_t series_id;
};

static void retire(struct series_table *table, void *memory, uint32_t series_id)
{
	*BUFFER_PUSH(&table->retired, struct retiree) =
		(struct retiree){ memory, table->generation, series_id };
}

void series_table_retire(struct series_table *table, void *memory)
{
	retire(table, memory, NO_ID);
}

static void shrink_ids(struct series_table *table)
{
	struct buffer *ids = &table->by_id;

	while (ids->length && !series_by_id(table, series_id_limit(table) - 1))
		ids->length -= sizeof(struct series *);
	if (ids->size > 2 * ids->length + SMALL_ID_TABLE_BYTES)
		buffer_grow(ids, 0);
}

void series_table_sweep(struct series_table *table, uint64_t generation)
{
	struct retiree *retired = BUFFER_ITEMS(&table->retired, struct retiree);
	size_t count = BUFFER_COUNT(&table->retired, struct retiree);
	size_t swept = 0;

	for (; swept < count && retired[swept].generation <= generation; swept++) {
		uint32_t id = retired[swept].series_id;

		free(retired[swept].memory);
		if (id != NO_ID) {
			BUFFER_ITEMS(&table->by_id, struct series *)[id] = NULL;
			table->lowest_free_id = MIN(table->lowest_free_id, id);
		}
	}
	if (!swept)
		return;
	table->retired.length = (count - swept) * sizeof(*retired);
	memmove(retired, retired + swept, table->retired.length);
	if (swept == count)
		buffer_reset(&table->retired);
	shrink_ids(table);
}

static size_t name_bytes(size_t length)
{
	return sizeof(struct name) + length + 1 + MALLOC_OVERHEAD;
}

static struct name *name_for(struct series_table *table, const char *text)
{
	if (!text || !*text)
		return table->empty;

	size_t length = strlen(text);
	uint32_t hash = hash_bytes(table->seed, text, length);

	for (struct hash_node *node = hash_chain(&table->names, hash); node; node = node->next)
		if (node->hash == hash && strcmp(((struct name *)node)->text, text) == 0)
			return (struct name *)node;

	struct name *name = xcalloc(1, sizeof(*name) + length + 1);

	memcpy(name->text, text, length + 1);
	name->node.hash = hash;
	hash_insert(&table->names, &name->node);
	table->name_bytes += name_bytes(length);
	return name;
}

static struct name *name_hold(struct name *name)
{
	if (name)
		name->references++;
	return name;
}

static void name_drop(struct series_table *table, struct name *name)
{
	if (!name || --name->references)
		return;
	table->last_key = (struct series_identity){ 0 };
	hash_remove(&table->names, &name->node);
	table->name_bytes -= name_bytes(strlen(name->text));
	series_table_retire(table, name);
}

void series_table_init(struct series_table *table, uint64_t seed)
{
	*table = (struct series_table){ .seed = seed };
	table->empty = name_hold(xcalloc(1, sizeof(struct name) + 1));
	table->other = name_hold(name_for(table, LABEL_OTHER));
	table->expired = name_hold(name_for(table, NAME_EXPIRED));
	table->any = name_hold(name_for(table, NAME_ANY));
}

void series_table_release(struct series_table *table)
{
	name_drop(table, table->other);
	name_drop(table, table->expired);
	name_drop(table, table->any);
	free(table->empty);
	series_table_sweep(table, UINT64_MAX);
	hash_release(&table->names);
	hash_release(&table->series);
	buffer_release(&table->metrics);
	buffer_release(&table->by_id);
	buffer_release(&table->retired);
}

uint64_t series_table_bytes(const struct series_table *table)
{
	return table->total_bytes + table->name_bytes + table->who_bytes + table->by_id.size +
	       ((uint64_t)table->names.size + table->series.size) * sizeof(struct hash_node *);
}

uint32_t series_metric_index(const struct series_table *table, const struct metric *metric)
{
	for (uint32_t i = 0; i < BUFFER_COUNT(&table->metrics, const struct metric *); i++)
		if (series_metric(table, i) == metric)
			return i;
	return UINT32_MAX;
}

/* The lowest free number, since low numbers take fewer bytes in a segment. */
static void assign_id(struct series_table *table, struct series *series)
{
	uint32_t id = table->lowest_free_id;

	while (id < series_id_limit(table) && series_by_id(table, id))
		id++;
	if (id >= series_id_limit(table)) {
		id = series_id_limit(table);
		buffer_extend(&table->by_id, sizeof(struct series *));
	}
	BUFFER_ITEMS(&table->by_id, struct series *)[id] = series;
	series->id = id;
	table->lowest_free_id = id + 1;
}

/* Each name has a hash already. */
static uint32_t identity_hash(const struct series_identity *identity)
{
	uint64_t hash = (uint64_t)identity->metric << 32 | identity->fsid;

	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		hash = hash_mix(hash, identity->labels[i]->node.hash);
	if (identity->cgroup)
		hash = hash_mix(hash, (uint64_t)identity->cgroup->node.hash << 32 |
					      identity->app->node.hash);
	return (uint32_t)hash;
}

static struct series *find_or_add(struct series_table *table,
				  const struct series_identity *identity)
{
	uint32_t hash = identity_hash(identity);

	for (struct hash_node *node = hash_chain(&table->series, hash); node; node = node->next)
		if (node->hash == hash &&
		    memcmp(&((struct series *)node)->is, identity, sizeof(*identity)) == 0)
			return (struct series *)node;

	struct series *series = xcalloc(1, sizeof(*series));

	series->node.hash = hash;
	series->is = *identity;
	hash_insert(&table->series, &series->node);
	assign_id(table, series);
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		name_hold(identity->labels[i]);
	name_hold(identity->cgroup);
	name_hold(identity->app);
	*(identity->cgroup ? &table->name_bytes : &table->total_bytes) += SERIES_BYTES;
	return series;
}

struct series *series_for(struct series_table *table, const struct series_identity *identity)
{
	struct series *series = find_or_add(table, identity);

	if (identity->cgroup && !series->total) {
		struct series_identity total = *identity;

		total.cgroup = total.app = NULL;
		series->total = find_or_add(table, &total);
		series->total->references++;
	}
	return series;
}

/* A collector gives the series of one row together, so most names are those of the last key. */
static struct name *name_like(struct series_table *table, struct name *last, const char *text)
{
	return last && text && *text && strcmp(last->text, text) == 0 ? last
								      : name_for(table, text);
}

static struct series *series_for_names(struct series_table *table, const struct series_key *key,
				       bool with_who)
{
	const struct metric *metric = key->metric;
	struct series_identity *last = &table->last_key;
	struct series_identity identity = {
		.metric = series_metric_index(table, metric),
		.fsid = metric->by_filesystem ? key->fsid : 0,
	};

	if (identity.metric == UINT32_MAX) {
		identity.metric = BUFFER_COUNT(&table->metrics, const struct metric *);
		*BUFFER_PUSH(&table->metrics, const struct metric *) = metric;
	}
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		identity.labels[i] = name_like(table, last->labels[i],
					       metric->labels[i].name ? key->labels[i] : "");
	if (with_who) {
		identity.cgroup = name_like(table, last->cgroup, key->cgroup);
		identity.app =
			name_like(table, last->app, metric->who == WHO_CGROUP ? "" : key->app);
	}
	*last = identity;
	return series_for(table, &identity);
}

struct series *series_for_key(struct series_table *table, const struct series_key *key)
{
	return series_for_names(table, key, key->metric->who != WHO_NONE);
}

struct series *series_total_for_key(struct series_table *table, const struct series_key *key)
{
	return series_for_names(table, key, false);
}

void series_drop(struct series_table *table, struct series *series)
{
	/* The last series with a WHO may take its total with it. */
	for (; series && !--series->references; series = series->total) {
		hash_remove(&table->series, &series->node);
		for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
			name_drop(table, series->is.labels[i]);
		name_drop(table, series->is.cgroup);
		name_drop(table, series->is.app);
		*(series->total ? &table->name_bytes : &table->total_bytes) -= SERIES_BYTES;
		retire(table, series, series->id);
	}
}

struct series_key series_key_of(const struct series_table *table, const struct series *series)
{
	struct series_key key = {
		.metric = series_metric(table, series->is.metric),
		.fsid = series->is.fsid,
		.cgroup = series->total ? series->is.cgroup->text : LABEL_OTHER,
		.app = series->total ? series->is.app->text : LABEL_OTHER,
	};

	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		key.labels[i] = series->is.labels[i]->text;
	return key;
}
