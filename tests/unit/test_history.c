// SPDX-License-Identifier: MIT
/* Holds the store and its queries to a naive model: a list of every call, and of every tick. */
#include <stdio.h>
#include <sys/param.h>

#include "daemon/store/buffer.h"
#include "daemon/store/histogram.h"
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

static void start(uint64_t seed, uint64_t budget)
{
	host_start(seed, budget);
	for (int i = 0; i < FILESYSTEMS; i++)
		fsids[i] = host_mount(mounts[i], "ext4", FS_EXT4)->fsid;
	calls.length = 0;
	started_ns = host.now.mono_ns;
	schedule_ns = started_ns + 10 * NS_PER_MS + random_below(NS_PER_SECOND);
}

/* From 1 µs to an hour, evenly over the octaves. */
static uint64_t random_duration(void)
{
	uint64_t octave = 1ULL << (10 + random_below(31));

	return octave + random_below(octave);
}

/* Mostly a little late; now and then very late, or with the wall clock set meanwhile. */
static void random_tick(unsigned most_calls)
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
		struct series_key key = { &latency,
					  fsids[call.fs],
					  cgroups[call.cgroup],
					  "app",
					  { fs_op_names[random_below(2)] } };

		call.duration = MAX(call.duration, 1000);
		record(key, call.duration);
		key.metric = &bytes;
		record(key, call.duration);
		*BUFFER_PUSH(&calls, struct call) = call;
	}
	host_tick_after(schedule_ns + lateness - host.now.mono_ns);
	schedule_ns += NS_PER_SECOND;
}

static double monotonic(double unix_seconds)
{
	return unix_seconds - host.now.unix_seconds + (double)host.now.mono_ns / 1e9;
}

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static struct buffer model_durations(double start, double end, int fs, int cgroup)
{
	const struct call *all = BUFFER_ITEMS(&calls, struct call);
	struct buffer found = { 0 };

	for (size_t i = 0; i < BUFFER_COUNT(&calls, struct call); i++)
		if (all[i].tick_end > start + TIME_SLACK && all[i].tick_end <= end + TIME_SLACK &&
		    (fs == ANY || all[i].fs == fs) && (cgroup == ANY || all[i].cgroup == cgroup))
			*BUFFER_PUSH(&found, uint64_t) = all[i].duration;
	return found;
}

static size_t model_count(double start, double end, int fs, int cgroup)
{
	struct buffer found = model_durations(start, end, fs, cgroup);
	size_t count = BUFFER_COUNT(&found, uint64_t);

	buffer_release(&found);
	return count;
}

static void check_figures(const cJSON *figures, double start, double end, int fs, int cgroup)
{
	static const struct {
		const char *name;
		size_t thousandths;
	} ranks[] = {
		{ "p50", 500 }, { "p90", 900 }, { "p99", 990 }, { "p999", 999 }, { "max", 1000 }
	};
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
static void check_row(const cJSON *answer, const cJSON *row, double kept_from, int fs, int cgroup)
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

static char *random_span(double *asked_start, double *asked_end)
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

static void check_random_query(bool who_is_kept)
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

static void check_total(void)
{
	const cJSON *answer =
		ask("{'metric':'fs.latency','window':'total','by':'cgroup','over':1e6}");

	for (int cgroup = 0; cgroup < CGROUPS; cgroup++)
		check_figures(row_with(answer, "cgroup", cgroups[cgroup]), 0, INFINITY, ANY,
			      cgroup);
	assert_near(json_number(answer, "covered"), (double)(host.now.mono_ns - started_ns) / 1e9,
		    TIME_SLACK);
}

static void answers_match_the_model(void **state)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		start(seed, 64 * MIB);
		for (unsigned tick = 0; tick < 7000; tick++) {
			random_tick(5);
			if (tick < 15 || !random_below(60))
				check_random_query(true);
		}
		check_total();
	}
}

static void a_day_is_kept_and_no_more(void **state)
{
	start(5, 64 * MIB);
	while (host.now.mono_ns - started_ns < 100000 * NS_PER_SECOND)
		random_tick(1);
	for (int i = 0; i < 40; i++)
		check_random_query(true);
	assert_in_range(json_number(ask("{'metric':'fs.bytes','window':999999}"), "covered"), 86400,
			86400 + 600);
	check_total();
}

static void a_small_budget_keeps_the_day_in_hours(void **state)
{
	start(6, 200000);
	for (unsigned tick = 0; host.now.mono_ns - started_ns < 100000 * NS_PER_SECOND; tick++) {
		random_tick(1);
		if (tick % 1000 == 0)
			check_random_query(false);
	}
	assert_true(json_number(ask("{'metric':'fs.bytes','window':86400}"), "covered") >= 86400);
	assert_field(last_answer, "step", 3600);
}

static void sums_survive_any_budget(void **state)
{
	static const uint64_t budgets[] = { 600000, 200000, 90000, 30000, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(budgets); i++) {
		start(10 + i, budgets[i]);
		for (unsigned tick = 0; tick < 2500; tick++) {
			random_tick(8);
			assert_true(budgets[i] == 1 || store_bytes(host.store) <= budgets[i]);
			if (!random_below(30))
				check_random_query(false);
		}
		assert_field(only_row(ask("{'metric':'fs.latency','window':'total'}")), "count",
			     BUFFER_COUNT(&calls, struct call));
	}
}

static void who_goes_before_totals(void **state)
{
	char cgroup[32];

	start(20, MIB);
	for (unsigned tick = 0; tick < 9000; tick++) {
		for (unsigned i = 0; i < 250; i++) {
			snprintf(cgroup, sizeof(cgroup), "/%u", i);
			record((struct series_key){ &latency, fsids[0], cgroup, "app", { "read" } },
			       1000 + random_below(100000));
		}
		host_ticks(1);
	}

	const cJSON *answer = ask("{'metric':'fs.latency','window':9000,'by':['cgroup']}");

	assert_near(sum_over(answer, "rows", "count"), 2250000, 0);
	assert_in_range(json_number(answer, "unattributed"), 1, 2249999);
	assert_field(ask("{'metric':'fs.latency','window':60,'by':['cgroup']}"), "unattributed", 0);
	assert_field(ask("{'metric':'fs.latency','window':600,'step':1}"), "step", 1);

	/* One cgroup's rate is right, since the time without WHO is not counted as covered. */
	answer = ask("{'metric':'fs.latency','window':9000,'where':{'cgroup':'/7'}}");
	assert_field(only_row(answer), "rate", 1);
	assert_true(json_number(answer, "covered") < 9000);
}

static void a_minute_is_sixty_ticks(void **state)
{
	start(21, MIB);
	for (unsigned tick = 1; tick <= 900; tick++) {
		record((struct series_key){ &bytes, fsids[0], "/", "app", { "read" } }, 1);
		host_tick_after(schedule_ns +
				random_below(tick > 300 ? 400 * NS_PER_MS : NS_PER_MS) -
				host.now.mono_ns);
		schedule_ns += NS_PER_SECOND;

		const cJSON *answer = ask("{'metric':'fs.bytes'}");

		assert_field(only_row(answer), "sum", MIN(tick, 60));
		if (tick > 60 && tick <= 300)
			assert_field(answer, "covered", 60);
	}
}

static void a_cursor_gives_every_tick_once_or_says_what_is_missing(void **state)
{
	for (uint64_t seed = 30; seed < 34; seed++) {
		start(seed, seed % 2 ? 60000 : 64 * MIB);
		random_tick(0);

		char *cursor = xstrdup(json_text(ask("{'metric':'fs.latency'}"), "cursor"));
		double last_end = (double)host.now.mono_ns / 1e9;

		for (unsigned poll = 0; poll < 120; poll++) {
			for (uint64_t left = random_below(poll % 20 ? 5 : 1500); left; left--)
				random_tick(5);

			const cJSON *answer =
				ask("{'metric':'fs.latency','after':'%s','over':1e6%s}", cursor,
				    poll % 3 ? "" : ",'step':30");
			double gap = json_number(answer, "gap");

			assert_near(monotonic(json_number(answer, "start")) - last_end, gap,
				    gap ? 1 : TIME_SLACK);
			check_row(answer, only_row(answer), 0, ANY, ANY);
			last_end = (double)host.now.mono_ns / 1e9;
			assert_near(monotonic(json_number(answer, "end")), last_end, TIME_SLACK);
			free(cursor);
			cursor = xstrdup(json_text(answer, "cursor"));
		}
		free(cursor);
	}
}

static void a_subscription_gets_every_tick_once(void **state)
{
	struct rpc_error error = { 0 };
	double seen = 0;
	unsigned ticks = 0, notifications = 0;

	start(40, 64 * MIB);
	random_tick(0);

	struct query *query = parse_query("{'metric':'fs.latency'}", &error);

	assert_int_equal(query_follow(query, host.store, host.now, &error), 0);
	while (ticks < 500) {
		for (uint64_t left = random_below(4); left; left--, ticks++)
			random_tick(5);
		for (; query_is_behind(query); notifications++) {
			assert_int_equal(query_start_next(query, host.now, MIB, &error), 0);
			seen += json_number(
				only_row(read_answer(finish_query(query, &error), &error)),
				"count");
		}
	}
	assert_int_equal(notifications, ticks);
	assert_near(seen, BUFFER_COUNT(&calls, struct call), 0);
	query_free(query);
}

/* Each call is by a new app, in a cgroup that five of them share. */
static void churn(unsigned *serial, unsigned count)
{
	char cgroup[64], app[32];

	for (; count; count--, ++*serial) {
		snprintf(cgroup, sizeof(cgroup), "/system.slice/run-%u.scope", *serial / 5);
		snprintf(app, sizeof(app), "job%u", *serial);
		record((struct series_key){ &latency, fsids[0], cgroup, app, { "read" } }, 5000);
		record((struct series_key){ &bytes, fsids[0], cgroup, app, { "read" } }, 3);
	}
	host_ticks(1);
}

static void pieces_read_history_as_it_was(void **state)
{
	static const char *const questions[] = {
		"{'metric':'fs.latency','by':['app','unit'],'step':5,'limit':3000,'buckets':true}",
		"{'metric':'fs.bytes','by':['cgroup','app'],'window':'total','sort':'sum'}",
	};
	struct rpc_error error = { 0 };
	unsigned serial = 0;

	start(50, 4 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++) {
		for (int tick = 0; tick < 30; tick++)
			churn(&serial, 300);

		char *at_once = answer_text(questions[i], &error);
		struct query *query = parse_query(questions[i], &error);
		unsigned pieces = 0;

		assert_int_equal(query_start(query, host.store, host.now, 16 * MIB, &error), 0);
		do {
			churn(&serial, 3000);
			host_tick_after(pieces == 1 ? 100000 * NS_PER_SECOND : NS_PER_SECOND);
			assert_true(store_bytes(host.store) <= 4 * MIB);
		} while (query_work(query) && ++pieces);

		char *in_pieces = query_take_json(query, NULL, &error);

		assert_true(pieces > 2);
		assert_non_null(at_once);
		assert_string_equal(in_pieces, at_once);
		free(in_pieces);
		free(at_once);
		query_free(query);
	}
}

static void short_lived_names_leave_totals_exact_and_memory_level(void **state)
{
	struct series_key steady = { &bytes, 0, "/steady", "db", { "write" } };
	unsigned serial = 0;

	start(60, 8 * MIB);
	steady.fsid = fsids[1];
	for (unsigned tick = 1; tick <= 200; tick++) {
		record(steady, 1);
		churn(&serial, 500);
		assert_true(store_bytes(host.store) <= 8 * MIB);
		if (tick % 10 == 0)
			assert_field(only_row(ask("{'metric':'fs.bytes','window':'total',"
						  "'where':{'cgroup':'/steady'}}")),
				     "sum", tick);
	}
	assert_field(only_row(ask("{'metric':'fs.latency','window':'total'}")), "count", 100000);
	assert_near(
		sum_over(ask("{'metric':'fs.latency','window':200,'by':['app']}"), "rows", "count"),
		100000, 0);

	steady.cgroup = "/afterwards";
	record(steady, 7);
	host_ticks(30);
	assert_field(
		row_with(ask("{'metric':'fs.bytes','by':['cgroup']}"), "cgroup", "/afterwards"),
		"sum", 7);

	host_ticks(90000);
	assert_true(store_series_count(host.store) < 10);
	assert_true(store_bytes(host.store) < MIB);
	assert_field(only_row(ask("{'metric':'fs.latency','window':'total'}")), "count", 100000);
}

static void a_total_never_falls(void **state)
{
	const char *by_cgroup = "{'metric':'fs.bytes','window':'total','by':['cgroup']}";

	start(70, MIB);
	record((struct series_key){ &bytes, fsids[0], "/db", "backup", { "read" } }, 1000);
	record((struct series_key){ &bytes, fsids[0], "/gone", "db", { "read" } }, 50000);
	record((struct series_key){ &bytes, fsids[1], "/db", "db", { "read" } }, 200000);
	for (unsigned tick = 0; tick < 400; tick++) {
		record((struct series_key){ &bytes, fsids[0], "/db", "db", { "write" } }, 1);
		host_ticks(10);
		if (tick == 5) {
			filesystem_remove(filesystem_by_fsid(fsids[1]));
			store_forget_filesystem(host.store, fsids[1]);
		}
		if (tick >= 5)
			only_row(ask("{'metric':'fs.bytes','window':'total','by':['mount']}"));
	}
	assert_field(only_row(ask("%s", by_cgroup)), "sum", 201400);
	assert_field(only_row(ask("{'metric':'fs.bytes','window':'total','by':['app']}")), "sum",
		     250400);
	assert_field(only_row(ask("{'metric':'fs.bytes','window':'total'}")), "sum", 251400);

	record((struct series_key){ &bytes, fsids[0], "/gone", "db", { "read" } }, 3);
	host_ticks(1);
	assert_field(row_with(ask("%s", by_cgroup), "cgroup", "/gone"), "sum", 3);
}

static void counts_outgrow_32_bits_and_sums_never_wrap(void **state)
{
	struct bucket_count full[] = { { 300, UINT32_MAX }, { 20, UINT32_MAX }, { 300, 1 } };
	struct series_key key = { &latency, 0, "/", "app", { "read" } };

	start(80, MIB);
	key.fsid = fsids[0];
	for (unsigned tick = 0; tick < 250; tick++) {
		store_add_histogram(host.store, &key, (1ULL << 55) + 1, full, ARRAY_SIZE(full));
		record((struct series_key){ &bytes, fsids[0], "/", "app", { "read" } }, 1ULL << 60);
		host_ticks(1);
	}

	const cJSON *row = only_row(ask("{'metric':'fs.latency','window':'total','buckets':true}"));

	assert_field(row, "count", 250 * ((1ULL << 33) - 1));
	assert_string_equal(json_number_text(json_field(row, "sum")), "9007199254740992250");
	assert_near(cJSON_GetArrayItem(item_of(row, "buckets", 1), 1)->valuedouble, 250ULL << 32,
		    0);
	row = only_row(ask("{'metric':'fs.bytes','window':'total'}"));
	assert_string_equal(json_number_text(json_field(row, "sum")), "18446744073709551615");
}

static void packing_keeps_counts_of_every_width(void **state)
{
	uint64_t counts[BUCKET_COUNT];
	uint8_t packed[PACKED_MAX] = { 0 };

	start(90, MIB);
	for (unsigned round = 0; round < 300; round++) {
		struct histogram source = { counts, 0, OCTAVE_COUNT, random_below(20), 0 };
		struct histogram copy = { 0 };

		source.end = source.first + 1 + random_below(OCTAVE_COUNT - source.first);
		for (unsigned i = 0; i < BUCKET_COUNT; i++)
			counts[i] = random_below(1ULL << (round + i / 16 * 7) % (WIDEST_COUNT + 1));
		histogram_pack(&source, packed);
		histogram_add_packed(&copy, packed);
		histogram_add_packed(&copy, packed);
		for (uint32_t i = histogram_first_bucket(&source);
		     i < histogram_end_bucket(&source); i++)
			assert_int_equal(histogram_count(&copy, i), 2 * counts[i]);
		histogram_release(&copy);
	}
}

static void both_ends_of_every_bucket_are_within_the_bound(void **state)
{
	start(91, MIB);
	for (uint32_t bucket = bucket_of(1000); bucket < BUCKET_COUNT; bucket++) {
		uint64_t ends[] = { bucket_edge(bucket - 1) + 1, bucket_edge(bucket) };

		for (int i = 0; i < 2; i++) {
			assert_int_equal(bucket_of(ends[i]), bucket);
			record((struct series_key){ &latency, fsids[0], "/", "", { "read" } },
			       ends[i]);
		}
		host_ticks(1);

		const cJSON *row = only_row(ask("{'metric':'fs.latency','window':1}"));

		assert_near(json_number(row, "p50"), ends[0], 0.032 * (double)ends[0]);
		assert_near(json_number(row, "max"), ends[1], 0.032 * (double)ends[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packing_keeps_counts_of_every_width),
		cmocka_unit_test(both_ends_of_every_bucket_are_within_the_bound),
		cmocka_unit_test(answers_match_the_model),
		cmocka_unit_test(a_day_is_kept_and_no_more),
		cmocka_unit_test(a_small_budget_keeps_the_day_in_hours),
		cmocka_unit_test(sums_survive_any_budget),
		cmocka_unit_test(who_goes_before_totals),
		cmocka_unit_test(a_minute_is_sixty_ticks),
		cmocka_unit_test(a_cursor_gives_every_tick_once_or_says_what_is_missing),
		cmocka_unit_test(a_subscription_gets_every_tick_once),
		cmocka_unit_test(pieces_read_history_as_it_was),
		cmocka_unit_test(short_lived_names_leave_totals_exact_and_memory_level),
		cmocka_unit_test(a_total_never_falls),
		cmocka_unit_test(counts_outgrow_32_bits_and_sums_never_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
