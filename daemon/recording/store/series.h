/* SPDX-License-Identifier: MIT */
/* The series that history mentions, each with a small number, and the strings that they share. */
#ifndef IOLENS_SERIES_H
#define IOLENS_SERIES_H

#include "proto/buffer.h"
#include "daemon/recording/store/hash.h"
#include "daemon/recording/store/store.h"

/* What malloc adds to an allocation, on average. */
#define MALLOC_OVERHEAD 16
/* Up to this size, the table of series by number is not worth shrinking. */
#define SMALL_ID_TABLE_BYTES 4096
/* In the running totals, these stand for a filesystem and a name that have been let go. */
#define FSID_EXPIRED UINT32_MAX
#define NAME_EXPIRED "\xff"
/*
 * There a pair that has been let go is counted twice: under its cgroup with this for an app, and
 * under its app with this for a cgroup. A query reads at most one of the two.
 */
#define NAME_ANY "\xfe"
/* A name or a series is brief until it has had data in this many seconds. */
#define LASTING_SECONDS 8
/* A name with more series than this is paired with many others. */
#define CROWDED_SERIES 64

struct activity {
	uint32_t last;    /* the last second with data */
	uint32_t seconds; /* how many had some */
};

struct name {
	struct hash_node node;
	uint32_t references;
	struct activity activity; /* as a cgroup or an app */
	char text[];
};

/* Has no padding, so that it can be compared as bytes. */
struct series_identity {
	uint32_t metric; /* see series_metric_index() */
	uint32_t fsid;
	struct name *labels[METRIC_OWN_LABELS];
	struct name *cgroup, *app; /* NULL in a total: the series that adds up every WHO */
};

struct series {
	struct hash_node node;
	struct series_identity is;
	struct series *total; /* NULL in a total */
	uint32_t id;
	uint32_t references;
	struct activity activity;
	uint32_t first_part, written_at; /* segment.c's, while it builds a step */
};

struct series_table {
	struct hash_table names, series;
	struct buffer metrics, by_id;
	uint32_t lowest_free_id;
	uint64_t seed;
	struct name *empty, *other, *expired, *any;
	struct series_identity last_key;
	uint64_t total_bytes; /* of the totals' series and segments */
	uint64_t name_bytes;  /* of the names, and of the series with a WHO */
	uint64_t who_bytes;   /* of the segments with a WHO */
	/* What is no longer referred to is kept for the queries that began before, outside the
	 * budget. */
	struct buffer retired;
	uint64_t generation;
};

void series_table_init(struct series_table *table, uint64_t seed);
/* After every segment has been released. */
void series_table_release(struct series_table *table);
uint64_t series_table_bytes(const struct series_table *table);

/* These make the series if it is new. It must then be put into a segment, which holds it. */
struct series *series_for_key(struct series_table *table, const struct series_key *key);
/* The total that the key's WHO is a part of. */
struct series *series_total_for_key(struct series_table *table, const struct series_key *key);
struct series *series_for(struct series_table *table, const struct series_identity *identity);
void series_drop(struct series_table *table, struct series *series);
struct series_key series_key_of(const struct series_table *table, const struct series *series);

/* UINT32_MAX for a metric that has never had data. */
uint32_t series_metric_index(const struct series_table *table, const struct metric *metric);

/* Frees memory once no query can still be reading it. */
void series_table_retire(struct series_table *table, void *memory);
/* Frees what was retired up to and in that generation. */
void series_table_sweep(struct series_table *table, uint64_t generation);

/* Among many series, a roll-up would spend most of its time waiting for memory. */
#define PREFETCH_DISTANCE 8

static inline void series_prefetch(const struct series *series)
{
	__builtin_prefetch(&series->is, 1);
	__builtin_prefetch(&series->written_at, 1);
}

static inline void activity_note(struct activity *activity, uint32_t second)
{
	activity->seconds += activity->last != second;
	activity->last = second;
}

/* False for NULL, and for what only stands in for a name. */
static inline bool name_is_real(const struct series_table *table, const struct name *name)
{
	return name && name != table->empty && name != table->other && name != table->expired &&
	       name != table->any;
}

static inline bool name_is_brief(const struct series_table *table, const struct name *name)
{
	return name_is_real(table, name) && name->activity.seconds < LASTING_SECONDS;
}

static inline bool name_is_crowded(const struct series_table *table, const struct name *name)
{
	return name_is_real(table, name) && name->references > CROWDED_SERIES;
}

static inline const struct metric *series_metric(const struct series_table *table, uint32_t index)
{
	return BUFFER_ITEMS(&table->metrics, const struct metric *)[index];
}

static inline uint32_t series_id_limit(const struct series_table *table)
{
	return BUFFER_COUNT(&table->by_id, struct series *);
}

static inline struct series *series_by_id(const struct series_table *table, uint32_t id)
{
	return BUFFER_ITEMS(&table->by_id, struct series *)[id];
}

#endif
