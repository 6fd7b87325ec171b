/* SPDX-License-Identifier: MIT */
/*
 * Busy series on the simulated host. A series here is one of fs.latency, and brings a series of
 * fs.bytes and three of fs.time with it. Each mount has four: two cgroups that read, and one of
 * them writes and syncs. Every one is active in every second.
 */
#ifndef IOLENS_BENCH_SOURCES_H
#define IOLENS_BENCH_SOURCES_H

#include "tests/unit/host.h"

#define SERIES_PER_MOUNT 4
/* A call of a second is a finding whatever the thresholds. */
#define LONGEST_CALL_NS (900 * NS_PER_MS)

struct source {
	struct series_key key;
	char cgroup[64];
	float calls_per_second[BUCKET_COUNT];
	struct bucket_count buckets[BUCKET_COUNT];
	size_t bucket_count;
	uint64_t sum;
};

static double random_share(void)
{
	return (double)random_below(1ULL << 30) / (1ULL << 30);
}

static double bell(double x, double middle, double width)
{
	return exp(-0.5 * pow((x - middle) / width, 2)) / (width * sqrt(2 * M_PI));
}

/* From 3 to 10,000 calls a second: log-normal, with one call in fifty in a slow tail. */
static void source_init(struct source *source, size_t index, uint32_t fsid, size_t cgroup_count)
{
	static const char *const op[SERIES_PER_MOUNT] = { "read", "read", "write", "fsync" };
	static const char *const io[SERIES_PER_MOUNT] = { "cached", "cached", "buffered", "" };
	static const uint64_t usual_ns[SERIES_PER_MOUNT] = { 2000, 4000, 15000, 2000000 };
	size_t kind = index % SERIES_PER_MOUNT;
	double middle = bucket_of(usual_ns[kind]) + 16 * random_share();
	double rate = pow(10, 0.5 + 3.5 * random_share());

	snprintf(source->cgroup, sizeof(source->cgroup), "/system.slice/service-%zu.service",
		 (index / SERIES_PER_MOUNT + (kind == 1)) % cgroup_count);
	source->key = (struct series_key){
		&fs_latency_metric, fsid, source->cgroup, "postgres", { op[kind], io[kind] }
	};
	for (uint32_t i = 0; i < bucket_of(LONGEST_CALL_NS); i++)
		source->calls_per_second[i] = (float)(rate * (0.98 * bell(i, middle, 9) +
							      0.02 * bell(i, middle + 50, 20)));
}

static void source_draw(struct source *source, unsigned seconds)
{
	source->bucket_count = 0;
	source->sum = 0;
	for (uint32_t i = 0; i < BUCKET_COUNT; i++) {
		double expected = source->calls_per_second[i] * (double)seconds;
		uint32_t count = expected < 1e-4 ? 0 : (uint32_t)(expected + random_share());

		if (count)
			source->buckets[source->bucket_count++] = (struct bucket_count){ i, count };
		source->sum += count * bucket_edge(i);
	}
}

static void source_add(const struct source *source)
{
	static const char *const causes[] = { "cpu", "runq", "disk" };
	struct series_key key = source->key;

	store_add_histogram(host.recording->store, &key, source->sum, source->buckets,
			    source->bucket_count);
	key.metric = &fs_bytes_metric;
	store_add_counter(host.recording->store, &key, source->sum / 3);
	key.metric = &fs_time_metric;
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		key.labels[1] = causes[i];
		store_add_counter(host.recording->store, &key, source->sum >> (i + 1));
	}
}

/* Mounts their filesystems too. Release with free(). */
static struct source *sources_new(size_t count)
{
	struct source *sources = xcalloc(count, sizeof(*sources));
	char path[48];

	for (size_t i = 0, fsid = 0; i < count; i++) {
		snprintf(path, sizeof(path), "/srv/volume%zu", i / SERIES_PER_MOUNT);
		if (i % SERIES_PER_MOUNT == 0)
			fsid = host_mount(path, "ext4", FS_EXT4)->fsid;
		source_init(&sources[i], i, fsid, count / 10);
	}
	return sources;
}

#endif
