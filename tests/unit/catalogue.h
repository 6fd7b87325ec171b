/* SPDX-License-Identifier: MIT */
/*
 * A small catalogue and a host to go with it, in place of the collectors, so that the store and the
 * queries run without a kernel and on simulated time. One file of a program includes it.
 */
#ifndef IOLENS_TEST_CATALOGUE_H
#define IOLENS_TEST_CATALOGUE_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/buckets.h"
#include "daemon/collectors/collectors.h"
#include "daemon/answers/query/query.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define EVERY_COLLECTOR ((1U << COLLECTOR_COUNT) - 1)
#define MIB (1ULL << 20)

static const struct label_value ops[] = { FS_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value stats[] = { { "handles", UNIT_COUNT, NULL },
					    { "journal_bytes", UNIT_BYTES, NULL },
					    { 0 } };

#define BY_CALL(metric_name, metric_kind, metric_unit, second_label)                               \
	{                                                                                          \
		.name = (metric_name), .kind = (metric_kind), .unit = (metric_unit),               \
		.collector = COLLECTOR_FS, .by_filesystem = true, .who = WHO_CGROUP_AND_APP,       \
		.labels = { { "op", ops, false }, { (second_label), NULL, false } },               \
	}

static const struct metric latency = BY_CALL("fs.latency", METRIC_HISTOGRAM, UNIT_NS, "io");
static const struct metric bytes = BY_CALL("fs.bytes", METRIC_COUNTER, UNIT_BYTES, "io");
static const struct metric spent = BY_CALL("fs.time", METRIC_COUNTER, UNIT_NS, "cause");
static const struct metric stuck = { .name = "fs.stuck",
				     .kind = METRIC_GAUGE,
				     .unit = UNIT_COUNT,
				     .by_filesystem = true,
				     .labels = { { "op", ops, false } } };
static const struct metric stuck_age = { .name = "fs.stuck_age",
					 .kind = METRIC_GAUGE,
					 .unit = UNIT_NS,
					 .by_filesystem = true,
					 .labels = { { "op", ops, false } } };
static const struct metric lookups = { .name = "dcache.lookups",
				       .kind = METRIC_COUNTER,
				       .unit = UNIT_COUNT,
				       .collector = COLLECTOR_DCACHE,
				       .by_filesystem = true,
				       .who = WHO_CGROUP_AND_APP,
				       .labels = { { .name = "result" } } };
static const char *const hits[] = { "hit", "hit_absent", NULL };
static const struct metric hit_ratio = { .name = "dcache.hit_ratio",
					 .kind = METRIC_RATIO,
					 .unit = UNIT_RATIO,
					 .collector = COLLECTOR_DCACHE,
					 .by_filesystem = true,
					 .who = WHO_CGROUP_AND_APP,
					 .numerator = { &lookups, hits },
					 .denominator = { &lookups, NULL } };
static const struct metric ext4_stats = { .name = "ext4.stats",
					  .kind = METRIC_COUNTER,
					  .unit = UNIT_COUNT,
					  .collector = COLLECTOR_EXT4,
					  .by_filesystem = true,
					  .labels = { { "stat", stats, true } } };
static const struct metric block_size = { .name = "block.size",
					  .kind = METRIC_HISTOGRAM,
					  .unit = UNIT_BYTES,
					  .collector = COLLECTOR_BLOCK,
					  .labels = { { .name = "disk" }, { .name = "op" } } };

#define BY_WHO(metric_name, metric_kind, metric_who)                                               \
	{                                                                                          \
		.name = (metric_name), .kind = (metric_kind), .unit = UNIT_NS,                     \
		.collector = COLLECTOR_SCHED, .who = (metric_who),                                 \
	}

static const struct metric run_queue = BY_WHO("runq.latency", METRIC_HISTOGRAM, WHO_CGROUP_AND_APP);
static const struct metric cpu_usage = BY_WHO("cpu.usage", METRIC_COUNTER, WHO_CGROUP_AND_APP);
static const struct metric throttled = BY_WHO("cpu.throttled", METRIC_COUNTER, WHO_CGROUP);
static const struct metric block_latency = { .name = "block.latency",
					     .kind = METRIC_HISTOGRAM,
					     .unit = UNIT_NS,
					     .collector = COLLECTOR_BLOCK,
					     .labels = { { .name = "disk" }, { .name = "op" } } };
static const struct metric lost = { .name = "self.lost",
				    .kind = METRIC_COUNTER,
				    .unit = UNIT_COUNT,
				    .collector = COLLECTOR_SELF,
				    .labels = { { .name = "collector" }, { .name = "reason" } } };

static const struct disk host_disks[] = { { .name = "sda" },
					  { .name = "sdb" },
					  { .name = "zram0", .untraced = "it has no requests" } };

static struct {
	struct store *store;
	struct moment now;
	uint64_t random;
	uint32_t collectors_off;
	bool attribution_off;
	bool rename_unseen;
} host;

const struct metric *metric_at(size_t index)
{
	static const struct metric *const all[] = {
		&latency,    &bytes,      &spent, &stuck,     &stuck_age, &lookups,   &hit_ratio,
		&ext4_stats, &block_size, &lost,  &run_queue, &cpu_usage, &throttled, &block_latency
	};

	return index < ARRAY_SIZE(all) ? all[index] : NULL;
}

const struct metric *metric_by_name(const char *name)
{
	size_t index = 0;

	while (metric_at(index) && strcmp(metric_at(index)->name, name) != 0)
		index++;
	return metric_at(index);
}

struct collector_status collector_status(enum collector_id id)
{
	return (struct collector_status){
		.state = host.collectors_off & 1U << id ? COLLECTOR_OFF : COLLECTOR_ON,
		.attribution = !host.attribution_off,
	};
}

struct coverage metric_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (host.collectors_off & 1U << metric->collector)
		return (struct coverage){ NOT_MEASURED, "its collector is off" };
	if (subject.fs && metric == &ext4_stats && subject.fs->type != FS_EXT4)
		return (struct coverage){ NOT_APPLICABLE, "it is not ext4" };
	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){ NOT_MEASURED, "its type has no hooks" };
	if (subject.value && host.rename_unseen && strcmp(subject.value, "rename") == 0)
		return (struct coverage){ NOT_MEASURED, "no hook sees it" };
	if (subject.value && strcmp(subject.value, "zram0") == 0)
		return (struct coverage){ NOT_MEASURED, host_disks[2].untraced };
	return (struct coverage){ MEASURED, NULL };
}

const struct disk *disks_all(size_t *count)
{
	*count = ARRAY_SIZE(host_disks);
	return host_disks;
}

static inline void host_stop(void)
{
	store_free(host.store);
	filesystems_clear();
	memset(&host, 0, sizeof(host));
}

static inline void host_start(uint64_t seed, uint64_t budget)
{
	host_stop();
	host.random = seed;
	host.now = (struct moment){ (500 + seed) * NS_PER_SECOND, 1798000000 };
	host.store = store_new(host.now.mono_ns, budget);
}

static inline struct filesystem *host_mount(const char *path, const char *fstype, enum fs_type type)
{
	struct filesystem *fs = filesystem_add(path, fstype, "/dev/test", 0, host.now.mono_ns);

	fs->type = type;
	fs->monitored_ns = type == FS_TYPE_NONE ? 0 : host.now.mono_ns;
	return fs;
}

static inline void host_wait(uint64_t ns)
{
	host.now.mono_ns += ns;
	host.now.unix_seconds += (double)ns / 1e9;
}

static inline void host_tick_after(uint64_t ns)
{
	host_wait(ns);
	store_commit(host.store, host.now.mono_ns, EVERY_COLLECTOR & ~host.collectors_off);
}

static inline void host_ticks(unsigned count)
{
	while (count--)
		host_tick_after(NS_PER_SECOND);
}

/* SplitMix64. */
static inline uint64_t random_below(uint64_t limit)
{
	uint64_t z = host.random += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return (z ^ z >> 31) % limit;
}

static inline void record(struct series_key key, uint64_t value)
{
	struct bucket_count bucket = { bucket_of(value), 1 };

	if (key.metric->kind == METRIC_HISTOGRAM)
		store_add_histogram(host.store, &key, value, &bucket, 1);
	else if (key.metric->kind == METRIC_GAUGE)
		store_set_gauge(host.store, &key, value);
	else
		store_add_counter(host.store, &key, value);
}

/* Parameters are JSON with ' for ". */
static inline struct query *parse_query(const char *params, struct rpc_error *error)
{
	char *text = xstrdup(params);

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';

	cJSON *json = json_parse_exact(text, strlen(text));

	if (!json)
		abort();

	struct query *query = query_parse(json, host.now, error);

	cJSON_Delete(json);
	free(text);
	return query;
}

static inline char *finish_query(struct query *query, struct rpc_error *error)
{
	while (query_work(query))
		continue;
	return query_take_json(query, NULL, error);
}

/* The answer's text, or NULL and the error. */
static inline char *answer_text(const char *params, struct rpc_error *error)
{
	struct query *query = parse_query(params, error);
	char *text = NULL;

	if (query && !query_start(query, host.store, host.now, 16 * MIB, error))
		text = finish_query(query, error);
	query_free(query);
	return text;
}

#endif
