/* SPDX-License-Identifier: MIT */
/* A naive model of the store: a list of every call, and of every tick. */
#ifndef IOLENS_TESTS_MODEL_H
#define IOLENS_TESTS_MODEL_H

#include <stdio.h>
#include <sys/param.h>

#include "proto/buffer.h"
#include "daemon/recording/store/histogram.h"
#include "tests/unit/answers.h"

#define FILESYSTEMS 3
#define CGROUPS 5
#define ANY (-1)
/* The store may move a tick's end by its jitter, and answers are to the millisecond. */
#define TIME_SLACK 0.004

struct call {
	double tick_end; /* monotonic seconds */
	uint64_t duration;
	int fs, cgroup;
};

static const char *const cgroups[CGROUPS] = { "/a", "/b", "/c", "/d", LABEL_OTHER };
static const char *const mounts[FILESYSTEMS] = { "/m0", "/m1", "/m2" };
static uint32_t fsids[FILESYSTEMS];
static struct buffer calls;
static uint64_t schedule_ns, started_ns;

static inline void start(uint64_t seed, uint64_t budget)
{
	host_start(seed, budget);
	for (int i = 0; i < FILESYSTEMS; i++)
		fsids[i] = host_mount(mounts[i], "ext4", FS_EXT4)->fsid;
	calls.length = 0;
	started_ns = host.now.mono_ns;
	schedule_ns = started_ns + 10 * NS_PER_MS + random_below(NS_PER_SECOND);
}

/* From 1 µs to an hour, evenly over the octaves. */
static inline uint64_t random_duration(void)
{
	uint64_t octave = 1ULL << (10 + random_below(31));

	return octave + random_below(octave);
}

/* Mostly a little late; now and then very late, or with the wall clock set meanwhile. */
static inline void random_tick(unsigned most_calls)
{
	uint64_t lateness = random_below(random_below(20) ? 1500 * NS_PER_US : 900 * NS_PER_MS);

	if (!random_below(300))
		schedule_ns += random_below(200) * NS_PER_SECOND;
	if (!random_below(200))
		host.now.unix_seconds += (double)random_below(20000) - 10000;
	for (uint64_t left = random_below(most_calls + 1); left; left--) {
		struct call call = { (double)(schedule_ns + lateness) / 1e9,
				     random_duration() >> (random_below(2) ? 0 : 8),
				     (int)random_below(FILESYSTEMS), (int)random_below(CGROUPS) };
		struct series_key key = { &fs_latency_metric,
					  fsids[call.fs],
					  cgroups[call.cgroup],
					  "app",
					  { fs_op_names[random_below(2)] } };

		call.duration = MAX(call.duration, 1000);
		record(key, call.duration);
		key.metric = &fs_bytes_metric;
		record(key, call.duration);
		*BUFFER_PUSH(&calls, struct call) = call;
	}
	host_tick_after(schedule_ns + lateness - host.now.mono_ns);
	schedule_ns += NS_PER_SECOND;
}

static inline double monotonic(double unix_seconds)
{
	return unix_seconds - host.now.unix_seconds + (double)host.now.mono_ns / 1e9;
}

static inline int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static inline struct buffer model_durations(double start, double end, int fs, int cgroup)
{
	const struct call *all = BUFFER_ITEMS(&calls, struct call);
	struct buffer found = { 0 };

	for (size_t i = 0; i < BUFFER_COUNT(&calls, struct call); i++)
		if (all[i].tick_end > start + TIME_SLACK && all[i].tick_end <= end + TIME_SLACK &&
		    (fs == ANY || all[i].fs == fs) && (cgroup == ANY || all[i].cgroup == cgroup))
			*BUFFER_PUSH(&found, uint64_t) = all[i].duration;
	return found;
}

static inline size_t model_count(double start, double end, int fs, int cgroup)
{
	struct buffer found = model_durations(start, end, fs, cgroup);
	size_t count = BUFFER_COUNT(&found, uint64_t);

	buffer_release(&found);
	return count;
}

static inline void check_figures(const cJSON *figures, double start, double end, int fs, int cgroup)
{
	static const struct {
		const char *name;
		size_t thousandths;
	} ranks[] = { { "p50", 500 }, { "p90", 900 },  { "p95", 950 },
		      { "p99", 990 }, { "p999", 999 }, { "max", 1000 } };
	struct buffer found = model_durations(start, end, fs, cgroup);
	uint64_t *durations = BUFFER_ITEMS(&found, uint64_t);
	size_t count = BUFFER_COUNT(&found, uint64_t);
	uint64_t sum = 0, over = 0;

	if (!count) {
		assert_false(json_number(figures, "count") > 0);
		assert_null(json_field(figures, "p50"));
		return;
	}
	qsort(durations, count, sizeof(*durations), ascending);
	for (size_t i = 0; i < count; i++) {
		sum += durations[i];
		over += (double)durations[i] > json_number(figures, "over_edge");
	}
	assert_field(figures, "count", count);
	assert_int_equal(strtoull(json_number_text(json_field(figures, "sum")), NULL, 10), sum);
	assert_field(figures, "over", over);
	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
		double truth = (double)durations[(count * ranks[i].thousandths + 999) / 1000 - 1];

		assert_near(json_number(figures, ranks[i].name), truth, 0.032 * truth);
	}
	buffer_release(&found);
}

/* `kept_from` is where the history that is left begins. */
static inline void check_row(const cJSON *answer, const cJSON *row, double kept_from, int fs,
			     int cgroup)
{
	double start = MAX(monotonic(json_number(answer, "start")), kept_from);
	const cJSON *point;

	check_figures(row, start, monotonic(json_number(answer, "end")), fs, cgroup);
	cJSON_ArrayForEach (point, json_field(row, "points")) {
		double end = monotonic(json_number(point, "time"));

		check_figures(point, start, end, fs, cgroup);
		assert_near(json_number(point, "covered"), MAX(end - start, 0), TIME_SLACK);
		start = MAX(start, end);
	}
	if (size_of(row, "points"))
		assert_near(sum_over(row, "points", "count"), json_number(row, "count"), 0);
}

static inline char *random_span(double *asked_start, double *asked_end)
{
	static const unsigned scales[] = { 20, 700, 9000, 90000 };
	unsigned scale = scales[random_below(ARRAY_SIZE(scales))];
	unsigned window = 1 + random_below(scale);
	unsigned step = window / 20 + 1 + random_below(window / 4 + 1);
	char step_text[32] = "";

	if (random_below(2))
		snprintf(step_text, sizeof(step_text), ",'step':%u", step);
	*asked_end = host.now.unix_seconds;
	*asked_start = *asked_end - window + 1;
	if (random_below(2))
		return xasprintf("'window':%u%s", window, step_text);
	*asked_end -= (double)random_below(scale * 1000ULL) / 1e3;
	*asked_start = *asked_end - window;
	return xasprintf("'start':%.3f,'end':%.3f%s", *asked_start, *asked_end, step_text);
}

static inline void check_random_query(bool who_is_kept)
{
	const cJSON *everything = ask("{'metric':'fs.bytes','window':1000000}");
	double kept_from =
		monotonic(json_number(everything, "end")) - json_number(everything, "covered");
	double asked_start, asked_end;
	char *span = random_span(&asked_start, &asked_end);
	const cJSON *answer = ask("{'metric':'fs.latency','by':['mount'],'over':5e6,%s}", span);
	double start = MAX(monotonic(json_number(answer, "start")), kept_from);
	double end = monotonic(json_number(answer, "end"));

	assert_true(start <= MAX(monotonic(asked_start), kept_from) + TIME_SLACK);
	assert_true(end >=
		    MIN(monotonic(asked_end), end < kept_from + TIME_SLACK ? end : INFINITY) -
			    TIME_SLACK);
	assert_near(json_number(answer, "covered"), MAX(end - start, 0), TIME_SLACK);
	for (int fs = 0; fs < FILESYSTEMS; fs++)
		check_row(answer, row_with(answer, "mount", mounts[fs]), kept_from, fs, ANY);

	answer = ask("{'metric':'fs.latency','by':['cgroup'],'over':5e6,%s}", span);
	start = MAX(monotonic(json_number(answer, "start")), kept_from);
	end = monotonic(json_number(answer, "end"));
	assert_near(sum_over(answer, "rows", "count"), model_count(start, end, ANY, ANY), 0);

	const cJSON *other = row_with(answer, "cgroup", LABEL_OTHER);

	assert_field(answer, "unattributed", other ? json_number(other, "count") : 0);
	for (int cgroup = 0; cgroup < CGROUPS; cgroup++) {
		const cJSON *row = row_with(answer, "cgroup", cgroups[cgroup]);

		if (who_is_kept)
			check_row(answer, row, kept_from, ANY, cgroup);
		else if (row && row != other)
			assert_true(json_number(row, "count") <=
				    model_count(start, end, ANY, cgroup));
	}
	free(span);
}

static inline void check_total(void)
{
	const cJSON *answer =
		ask("{'metric':'fs.latency','window':'total','by':'cgroup','over':1e6}");

	for (int cgroup = 0; cgroup < CGROUPS; cgroup++)
		check_figures(row_with(answer, "cgroup", cgroups[cgroup]), 0, INFINITY, ANY,
			      cgroup);
	assert_near(json_number(answer, "covered"), (double)(host.now.mono_ns - started_ns) / 1e9,
		    TIME_SLACK);
}

#endif
