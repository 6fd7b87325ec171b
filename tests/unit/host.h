/* SPDX-License-Identifier: MIT */
/*
 * A recording of a simulated host, in place of the collectors, so that the answers run without a
 * kernel and on simulated time. One file of a program includes it.
 */
#ifndef IOLENS_TEST_HOST_H
#define IOLENS_TEST_HOST_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/method.h"
#include "daemon/answers/query/query.h"
#include "proto/buckets.h"
#include "proto/memory.h"

#define MIB (1ULL << 20)

static const struct disk host_disks[] = { { .name = "sda" },
					  { .name = "sdb" },
					  { .name = "zram0", .untraced = "it has no requests" } };

static struct simulated_host {
	struct recording *recording;
	struct moment now;
	uint64_t random;
	/* Call host_publish() after changing these. */
	bool rename_unseen;
	bool type_is_off[FS_TYPE_COUNT];
} host;

static inline struct coverage host_coverage(const struct metric *metric,
					    struct coverage_subject subject)
{
	if (subject.fs && metric->collector == COLLECTOR_EXT4 && subject.fs->type != FS_EXT4)
		return (struct coverage){ NOT_APPLICABLE, .reason = "it is not ext4" };
	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){ NOT_MEASURED, .reason = "its type has no hooks" };
	if (subject.fs && metric->collector == COLLECTOR_FS && host.type_is_off[subject.fs->type])
		return (struct coverage){ NOT_MEASURED, .reason = "its type is off",
					  .past_reason = "its type was off" };
	if (host.rename_unseen && same_text(subject.value, "rename"))
		return (struct coverage){ NOT_MEASURED, .reason = "no hook sees it" };
	if (subject.disk && subject.disk->disk.untraced)
		return (struct coverage){ NOT_MEASURED, .reason = subject.disk->disk.untraced };
	return (struct coverage){ .level = MEASURED };
}

static inline void host_publish_of(struct coverage_subject subject)
{
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		coverage_publish(host.recording, id, subject, host_coverage, host.now.mono_ns);
}

static inline void host_publish(void)
{
	host_publish_of((struct coverage_subject){ 0 });
	BUFFER_FOR_EACH (const struct known_disk, known, &host.recording->disks.known)
		host_publish_of((struct coverage_subject){ .disk = known });
	FOR_EACH_FILESYSTEM (fs, &host.recording->filesystems)
		if (!fs->unmounted_ns)
			host_publish_of((struct coverage_subject){ .fs = fs });
}

static inline void host_switch(enum collector_id id, bool on)
{
	struct coverage off = { NOT_MEASURED, .reason = "its collector is off",
				.past_reason = "its collector was off" };

	host.recording->status.collectors[id].state = on ? COLLECTOR_ON : COLLECTOR_OFF;
	coverage_publish_running(host.recording, id, on ? (struct coverage){ 0 } : off,
				 host.now.mono_ns);
}

static inline void host_stop(void)
{
	recording_free(host.recording);
	memset(&host, 0, sizeof(host));
}

static inline void host_start_at(uint64_t mono_ns, uint64_t budget)
{
	host_stop();
	host.now = (struct moment){ mono_ns, 1798000000 };
	host.recording = recording_new(host.now.mono_ns, budget);

	struct status *status = &host.recording->status;

	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++) {
		host_switch(id, true);
		status->collectors[id].attribution = true;
	}
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		status->tells_apart[cause] = true;
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		status->slow_ns[op] = 10 * NS_PER_MS;
	for (size_t i = 0; i < ARRAY_SIZE(host_disks); i++)
		disks_add(&host.recording->disks, &host_disks[i], 0);
	host_publish();
}

static inline void host_start(uint64_t seed, uint64_t budget)
{
	host_start_at((500 + seed) * NS_PER_SECOND, budget);
	host.random = seed;
}

/* Each is a filesystem of its own, unless it is given another's uuid. */
static inline struct filesystem *host_mount(const char *path, const char *fstype, enum fs_type type)
{
	struct filesystem *fs = filesystem_add(&host.recording->filesystems, path, fstype,
					       "/dev/test", 0, host.now.mono_ns);

	snprintf(fs->uuid, sizeof(fs->uuid), "uuid-%u", fs->fsid);
	fs->type = type;
	fs->monitored_ns = type == FS_TYPE_NONE ? 0 : host.now.mono_ns;
	host_publish_of((struct coverage_subject){ .fs = fs });
	return fs;
}

static inline void host_unmount(struct filesystem *fs)
{
	fs->unmounted_ns = host.now.mono_ns;
	for (size_t i = 0; i < fs->point_count; i++)
		if (!fs->points[i].gone_ns)
			fs->points[i].gone_ns = host.now.mono_ns;
}

static inline void put_on_disk(struct filesystem *fs, size_t disk)
{
	fs->disks = xcalloc(1, sizeof(*fs->disks));
	fs->disks[fs->disk_count++].disk = host_disks[disk];
}

static inline void host_wait(uint64_t ns)
{
	host.now.mono_ns += ns;
	host.now.unix_seconds += (double)ns / 1e9;
}

static inline void host_tick_after(uint64_t ns)
{
	host_wait(ns);
	recording_commit(host.recording, host.now.mono_ns);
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
		store_add_histogram(host.recording->store, &key, value, &bucket, 1);
	else if (key.metric->kind == METRIC_GAUGE)
		store_set_gauge(host.recording->store, &key, value);
	else
		store_add_counter(host.recording->store, &key, value);
}

/* Parameters are JSON with ' for ". */
static inline cJSON *parse_params(const char *params)
{
	char *text = xstrdup(params);

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';

	cJSON *json = json_parse_exact(text, strlen(text));

	if (!json)
		abort();
	free(text);
	return json;
}

static inline struct query *parse_query(const char *params, struct rpc_error *error)
{
	cJSON *json = parse_params(params);
	struct query *query = query_parse(host.recording, json, host.now, error);

	cJSON_Delete(json);
	return query;
}

static inline char *finish_query(struct query *query, struct rpc_error *error)
{
	struct buffer result = { 0 };

	while (query_work(query))
		continue;
	return query_take_json(query, &result, error) ? NULL : buffer_take_text(&result);
}

/* The result's text, or NULL and the error. */
static inline char *call_method(const struct method *method, const char *params,
				struct rpc_error *error)
{
	cJSON *json = parse_params(params);
	struct request request = { .params = json,
				   .now = host.now,
				   .recording = host.recording,
				   .max_reply_bytes = 16 * MIB };
	struct reply reply = { 0 };
	int status = method->call(&request, &reply, error);

	cJSON_Delete(json);
	while (!status && reply.job.step &&
	       reply.job.step(reply.job.state, &reply.result, error) > 0)
		continue;
	if (reply.job.release)
		reply.job.release(reply.job.state);
	if (!error->code)
		return buffer_take_text(&reply.result);
	buffer_release(&reply.result);
	return NULL;
}

static inline char *answer_text(const char *params, struct rpc_error *error)
{
	return call_method(&query_method, params, error);
}

#endif
