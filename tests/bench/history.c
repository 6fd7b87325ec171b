// SPDX-License-Identifier: MIT
/*
 * What the store and its queries cost with a day of history: bench_history [BUDGET]. Prints JSON.
 * Times are this thread's CPU time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/recording/store/history.h"
#include "proto/clock.h"
#include "tests/bench/sources.h"

#define TIMED_TICKS 720
#define QUERY_RUNS 300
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

		text = answer_text(params, &error);
		ns[run] = cpu_ns() - before;
		if (!text) {
			fprintf(stderr, "%s: %s\n", name, error.message);
			exit(EXIT_FAILURE);
		}
	}

	cJSON *answer = cJSON_Parse(text);

	printf(",\n  \"%s\":{", name);
	print_times(ns, QUERY_RUNS);
	printf(",\"rows\":%d,\"covered\":%.0f}", cJSON_GetArraySize(json_field(answer, "rows")),
	       json_number(answer, "covered"));
	cJSON_Delete(answer);
	free(text);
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
	printf("}");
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
