/* SPDX-License-Identifier: MIT */
/* A simulated host that does exactly one thing, and what `why` says of it. */
#ifndef IOLENS_TESTS_INCIDENTS_H
#define IOLENS_TESTS_INCIDENTS_H

#include <stdio.h>

#include "proto/label.h"
#include "tests/unit/answers.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define assert_text(object, name, text) assert_string_equal(json_text(object, name), text)
#define assert_flag(object, name, value)                                                           \
	assert_int_equal(cJSON_IsTrue(json_field(object, name)), value)

static struct filesystem *data, *logs, *apart;

static inline struct filesystem *mount_on(const char *path, size_t disk)
{
	struct filesystem *fs = host_mount(path, "btrfs", FS_BTRFS);

	put_on_disk(fs, disk);
	return fs;
}

static inline void start_with_seed(uint64_t seed)
{
	host_start(seed, 32 * MIB);
	data = mount_on("/data", 0);
	logs = mount_on("/logs", 0);
	apart = mount_on("/apart", 1);
}

static inline int start(void **state)
{
	start_with_seed(1);
	return 0;
}

/* What one app does in each second. */
struct load {
	const char *app; /* its cgroup is /APP */
	const struct filesystem *fs;
	enum fs_op op;
	enum fs_io io;
	uint32_t count;
	uint64_t each_ns, size;
	enum cause cause;
	const char *holder; /* of the lock that it waits for */
};

static inline void add_many(struct series_key key, uint32_t count, uint64_t each)
{
	struct bucket_count bucket = { bucket_of(each), count };

	store_add_histogram(host.recording->store, &key, count * each, &bucket, 1);
}

/* Requests that a disk completed, for an owner whose cgroup is /OWNER. */
struct requests {
	const char *disk, *op, *origin, *owner;
	uint32_t count;
	uint64_t each_ns, size;
};

static inline void make_requests(struct requests requests)
{
	bool is_named = !strcmp(requests.origin, "task");
	char cgroup[32] = "(unknown)";
	struct series_key key = { .metric = &block_latency_metric,
				  .labels = { requests.disk, requests.op } };

	add_many(key, requests.count, requests.each_ns);
	key.metric = &block_size_metric;
	add_many(key, requests.count, requests.size);
	if (requests.owner)
		snprintf(cgroup, sizeof(cgroup), "/%s", requests.owner);
	key = (struct series_key){ &block_requests_metric,
				   0,
				   cgroup,
				   is_named ? requests.owner : "(unknown)",
				   { requests.disk, requests.op, requests.origin } };
	record(key, requests.count);
	key.metric = &block_bytes_metric;
	record(key, requests.count * requests.size);
}

static inline void log_slow_calls(struct load load, const char *cgroup)
{
	char holders_cgroup[32];
	struct call_record slow = {
		.call = { .fsid = load.fs->fsid,
			  .op = load.op,
			  .io = load.io,
			  .cgroup = cgroup,
			  .app = load.app },
		.end_ns = host.now.mono_ns + 500 * MS,
		.duration_ns = load.each_ns,
		.bytes = load.size,
	};

	if (load.holder) {
		snprintf(holders_cgroup, sizeof(holders_cgroup), "/%s", load.holder);
		slow.call.holder = (struct lock_holder){ .pid = 9,
							 .cgroup = holders_cgroup,
							 .app = load.holder };
	}
	slow.cause_ns[load.cause] = load.each_ns;
	for (uint32_t i = 0; load.each_ns > 10 * MS && i < load.count; i++)
		recording_add_slow_call(host.recording, &slow);
}

static inline void make_calls(struct load load)
{
	char cgroup[32];
	bool is_other = load.op >= FIRST_OTHER_OP;
	bool is_read = load.op == OP_READ || load.op == OP_FAULT;
	struct series_key key = { is_other ? &fs_other_latency_metric : &fs_latency_metric,
				  load.fs->fsid,
				  cgroup,
				  load.app,
				  { fs_op_names[load.op], fs_io_names[load.io] } };

	snprintf(cgroup, sizeof(cgroup), "/%s", load.app);
	add_many(key, load.count, load.each_ns);
	key.metric = &fs_bytes_metric;
	if (!is_other)
		record(key, load.count * load.size);
	key.metric = is_other ? &fs_other_time_metric : &fs_time_metric;
	key.labels[1] = cause_names[load.cause];
	record(key, load.count * load.each_ns);
	if (load.cause == CAUSE_DISK || load.cause == CAUSE_JOURNAL)
		make_requests((struct requests){ load.fs->disks[0].disk.name,
						 is_read ? "read" : "write",
						 load.cause == CAUSE_DISK ? "task" : "journal",
						 load.app, load.count, load.each_ns, load.size });
	log_slow_calls(load, cgroup);
}

static inline void run_loads(unsigned seconds, const struct load *loads, size_t count)
{
	while (seconds--) {
		for (size_t i = 0; i < count; i++)
			make_calls(loads[i]);
		host_ticks(1);
	}
}

#define run(seconds, ...)                                                                          \
	run_loads(seconds, (struct load[]){ __VA_ARGS__ },                                         \
		  ARRAY_SIZE(((struct load[]){ __VA_ARGS__ })))

static inline struct load reads(uint32_t count, uint64_t each_ns)
{
	return (struct load){
		.app = "db", data, OP_READ, IO_DIRECT, count, each_ns, 4096, CAUSE_DISK
	};
}

static inline struct load bulk_writes(const char *app, const struct filesystem *fs)
{
	return (struct load){ .app = app, fs, OP_WRITE, IO_DIRECT, 100, 5 * MS, MIB, CAUSE_DISK };
}

static inline struct load commits(uint32_t count, uint64_t each_ns)
{
	return (struct load){
		.app = "db", data, OP_FSYNC, IO_NONE, count, each_ns, 0, CAUSE_JOURNAL
	};
}

static inline struct load waiting_for(enum cause cause, struct load load)
{
	load.cause = cause;
	return load;
}

static inline struct load done_by(const char *app, struct load load)
{
	load.app = app;
	return load;
}

static inline const cJSON *why_between(double start, double end)
{
	return ask_method(&why_method, "{'start':%.6f,'end':%.6f}", start, end);
}

static inline const cJSON *why(double seconds)
{
	return why_between(host.now.unix_seconds - seconds, host.now.unix_seconds);
}

static inline const cJSON *only_finding(const cJSON *answer, const char *symptom, const char *cause)
{
	const cJSON *finding = item_of(answer, "findings", 0);

	assert_near(size_of(answer, "findings"), 1, 0);
	assert_text(finding, "symptom", symptom);
	assert_text(finding, "cause", cause);
	return finding;
}

static inline void assert_healthy(const cJSON *answer)
{
	assert_near(size_of(answer, "findings"), 0, 0);
	assert_text(answer, "verdict", "healthy");
}

static inline void assert_says(const cJSON *answer, int sentence, const char *words)
{
	const char *said = item_of(answer, "summary", sentence)->valuestring;

	if (!strstr(said, words))
		fail_msg("\"%s\" is not in \"%s\"", words, said);
}

static inline void assert_blames_nobody(const cJSON *finding)
{
	assert_near(size_of(finding, "neighbours") + size_of(finding, "holders"), 0, 0);
	assert_no_data(finding, "own_load");
}

static inline const cJSON *side(const cJSON *comparison, const char *name)
{
	return json_field(comparison, name);
}

#endif
