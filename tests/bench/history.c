// SPDX-License-Identifier: MIT
/*
 * What the store and its queries cost with a day of history: bench_history [BUDGET]. Prints JSON.
 * Times are this thread's CPU time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/answers/watch/watcher.h"
#include "daemon/recording/store/history.h"
#include "proto/clock.h"
#include "tests/bench/sources.h"

#define TIMED_TICKS 720
#define QUERY_RUNS 300
#define WHY_RUNS 20
/* Before these have passed, the watcher does not know what is usual. */
#define LEARNING_TICKS 120
#define CALM_LONGEST_NS (40 * NS_PER_MS)
/* A real tick finds nothing of the last one in the processor's own caches. */
#define CACHE_BYTES (8 * MIB)

static uint64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void evict_caches(void)
{
	static volatile char ballast[CACHE_BYTES];

	for (size_t i = 0; i < sizeof(ballast); i += 64)
		ballast[i]++;
}

static uint64_t tick(struct source *sources, size_t count, unsigned seconds)
{
	for (size_t i = 0; i < count; i++)
		source_draw(&sources[i], seconds);
	if (seconds == 1)
		evict_caches();

	uint64_t before = cpu_ns();

	for (size_t i = 0; i < count; i++)
		source_add(&sources[i]);
	host_tick_after(seconds * NS_PER_SECOND);
	return cpu_ns() - before;
}

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void print_times(uint64_t *ns, size_t count)
{
	uint64_t sum = 0;

	qsort(ns, count, sizeof(*ns), ascending);
	for (size_t i = 0; i < count; i++)
		sum += ns[i];
	printf("\"mean_us\":%llu,\"p99_us\":%llu", sum / count / NS_PER_US,
	       ns[count * 99 / 100] / NS_PER_US);
}

static char *require_answer(const char *name, char *text, const struct rpc_error *error)
{
	if (!text) {
		fprintf(stderr, "%s: %s\n", name, error->message);
		exit(EXIT_FAILURE);
	}
	return text;
}

/* From the request's text to the reply's, with a tick before every tenth run. */
static void time_query(const char *name, const char *params, struct source *sources, size_t count)
{
	struct rpc_error error = { 0 };
	uint64_t ns[QUERY_RUNS];
	char *text = NULL;

	for (size_t run = 0; run < QUERY_RUNS; run++) {
		free(text);
		if (run % 10 == 0)
			tick(sources, count, 1);

		uint64_t before = cpu_ns();

		text = require_answer(name, answer_text(params, &error), &error);
		ns[run] = cpu_ns() - before;
	}

	cJSON *answer = cJSON_Parse(text);

	printf(",\n  \"%s\":{", name);
	print_times(ns, QUERY_RUNS);
	printf(",\"rows\":%d,\"covered\":%.0f}", cJSON_GetArraySize(json_field(answer, "rows")),
	       json_number(answer, "covered"));
	cJSON_Delete(answer);
	free(text);
}

static void time_why(const char *name, const char *params)
{
	struct rpc_error error = { 0 };
	uint64_t ns[WHY_RUNS];
	char *text = NULL;

	for (size_t run = 0; run < WHY_RUNS; run++) {
		free(text);
		evict_caches();

		uint64_t before = cpu_ns();

		text = require_answer(name, call_method(&why_method, params, &error), &error);
		ns[run] = cpu_ns() - before;
	}

	cJSON *answer = cJSON_Parse(text);

	printf(",\n  \"%s\":{", name);
	print_times(ns, WHY_RUNS);
	printf(",\"findings\":%d}", cJSON_GetArraySize(json_field(answer, "findings")));
	cJSON_Delete(answer);
	free(text);
}

/* A reader whose calls take 100 ms each. */
static void add_trouble(uint32_t fsid)
{
	struct series_key key = { &fs_latency_metric, fsid, "/victim", "db", { "read", "direct" } };

	for (int call = 0; call < 10; call++)
		record(key, 100 * NS_PER_MS);
	key.metric = &fs_time_metric;
	key.labels[1] = "disk";
	record(key, NS_PER_SECOND);
}

/* The busiest sources' slow tails reach seconds, which is a finding. */
static void calm_down(struct source *sources, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (uint32_t bucket = bucket_of(CALM_LONGEST_NS); bucket < BUCKET_COUNT; bucket++)
			sources[i].calls_per_second[bucket] = 0;
}

static void time_watching(const char *name, struct source *sources, size_t count, bool trouble)
{
	struct watcher *watcher = watcher_new(host.recording);
	uint64_t gate_ns = 0, looks_ns = 0, looks = 0;

	for (unsigned i = 0; i < LEARNING_TICKS + TIMED_TICKS; i++) {
		if (i == LEARNING_TICKS)
			gate_ns = looks_ns = looks = 0;
		if (trouble)
			add_trouble(sources->key.fsid);
		tick(sources, count, 1);

		uint64_t before = cpu_ns();

		looks += watcher_tick(watcher, host.now);

		uint64_t between = cpu_ns();

		while (watcher_work(watcher))
			continue;
		gate_ns += between - before;
		looks_ns += cpu_ns() - between;
	}
	printf(",\n  \"%s\":{\"percent\":%.4f,\"gate_us\":%llu,\"looks\":%" PRIu64 ",\"open\":%zu}",
	       name, 100 * (double)(gate_ns + looks_ns) / TIMED_TICKS / 1e9,
	       gate_ns / TIMED_TICKS / NS_PER_US, looks,
	       board_open_count(&host.recording->findings));
	watcher_free(watcher);
	board_clear(&host.recording->findings);
}

static void print_reach(const char *name, bool with_who)
{
	printf(",\n  \"%s\":{", name);
	for (size_t i = 0; i < LEVEL_COUNT; i++) {
		const struct level *level = &host.recording->store->levels[i];
		int64_t horizon = level_horizon(level, with_who);

		printf("%s\"%u\":%" PRId64, i ? "," : "", level->resolution,
		       horizon == INT64_MAX ? 0 : host.recording->store->now - horizon);
	}
	printf("}");
}

static void measure(size_t count, uint64_t budget)
{
	uint64_t ns[TIMED_TICKS];

	host_start(1, budget);

	struct source *sources = sources_new(count);

	/* Hours that only the coarser levels will keep are given in ticks of their size. */
	for (unsigned i = 0; i < 22 * 30; i++)
		tick(sources, count, 120);
	for (unsigned i = 0; i < 2 * 360; i++)
		tick(sources, count, 10);
	for (unsigned i = 0; i < TIMED_TICKS; i++)
		ns[i] = tick(sources, count, 1);

	printf(" {\"series\":%zu,\"mounts\":%zu,\"budget\":%" PRIu64 ",\"bytes\":%" PRIu64
	       ",\"stored_series\":%zu,\n  \"add_and_commit\":{",
	       count, host.recording->filesystems.count, budget, store_bytes(host.recording->store),
	       store_series_count(host.recording->store));
	print_times(ns, TIMED_TICKS);
	printf("}");
	print_reach("seconds_kept_by_step", false);
	print_reach("seconds_with_who_by_step", true);
	time_query("by_mount_and_op_60s", "{'metric':'fs.latency','by':['mount','op']}", sources,
		   count);
	time_query("by_mount_and_op_24h",
		   "{'metric':'fs.latency','by':['mount','op'],'window':86400}", sources, count);
	time_query("by_cgroup_60s", "{'metric':'fs.latency','by':['cgroup']}", sources, count);
	time_why("why_60s", "{}");
	time_why("why_24h", "{'window':86400}");
	calm_down(sources, count);
	time_watching("watching", sources, count, false);
	time_watching("watching_a_finding", sources, count, true);
	time_why("why_24h_with_a_finding", "{'window':86400}");
	printf("}");
	fflush(stdout);
	host_stop();
	free(sources);
}

int main(int argc, char **argv)
{
	uint64_t budget = 32 * MIB;

	if (argc > 2 || (argc == 2 && !parse_size(argv[1], &budget))) {
		fprintf(stderr, "usage: bench_history [BUDGET, such as 32MiB]\n");
		return 2;
	}
	printf("[\n");
	measure(200, budget);
	printf(",\n");
	measure(2000, budget);
	printf(",\n");
	measure(2000, 10 * budget);
	printf("\n]\n");
	return 0;
}
