/* SPDX-License-Identifier: MIT */
/* A simulated host that does exactly one thing, and what `why` says of it. */
#ifndef IOLENS_TESTS_INCIDENTS_H
#define IOLENS_TESTS_INCIDENTS_H

#include <stdio.h>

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

static inline int start(void **state)
{
	host_start(1, 32 * MIB);
	data = mount_on("/data", 0);
	logs = mount_on("/logs", 0);
	apart = mount_on("/apart", 1);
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
};

static inline void add_many(struct series_key key, uint32_t count, uint64_t each)
{
	struct bucket_count bucket = { bucket_of(each), count };

	store_add_histogram(host.recording->store, &key, count * each, &bucket, 1);
}

static inline void make_calls(struct load load)
{
	char cgroup[32];
	bool is_other = load.op >= FIRST_OTHER_OP;
	struct series_key key = { is_other ? &fs_other_latency_metric : &fs_latency_metric,
				  load.fs->fsid,
				  cgroup,
				  load.app,
				  { fs_op_names[load.op], fs_io_names[load.io] } };
	struct call_record slow = {
		.call = { .fsid = key.fsid,
			  .op = load.op,
			  .io = load.io,
			  .cgroup = cgroup,
			  .app = load.app },
		.end_ns = host.now.mono_ns + 500 * MS,
		.duration_ns = load.each_ns,
		.bytes = load.size,
	};

	snprintf(cgroup, sizeof(cgroup), "/%s", load.app);
	add_many(key, load.count, load.each_ns);
	key.metric = &fs_bytes_metric;
	if (!is_other)
		record(key, load.count * load.size);
	key.metric = is_other ? &fs_other_time_metric : &fs_time_metric;
	key.labels[1] = cause_names[load.cause];
	record(key, load.count * load.each_ns);
	if (load.cause == CAUSE_DISK)
		add_many((struct series_key){ .metric = &block_latency_metric,
					      .labels = { load.fs->disks[0].disk.name, "read" } },
			 load.count, load.each_ns);
	slow.cause_ns[load.cause] = load.each_ns;
	for (uint32_t i = 0; load.each_ns > 10 * MS && i < load.count; i++)
		recording_add_slow_call(host.recording, &slow);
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
	return (struct load){ "db", data, OP_READ, IO_DIRECT, count, each_ns, 4096, CAUSE_DISK };
}

static inline struct load bulk_writes(const char *app, const struct filesystem *fs)
{
	return (struct load){ app, fs, OP_WRITE, IO_DIRECT, 100, 5 * MS, MIB, CAUSE_DISK };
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

static inline const cJSON *side(const cJSON *comparison, const char *name)
{
	return json_field(comparison, name);
}

#endif
