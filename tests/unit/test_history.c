// SPDX-License-Identifier: MIT
/* Holds the store and its queries to the model, at any budget. */
#include "tests/unit/model.h"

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
			assert_true(budgets[i] == 1 ||
				    store_bytes(host.recording->store) <= budgets[i]);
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
			record(
				(struct series_key){
					&fs_latency_metric, fsids[0], cgroup, "app", { "read" } },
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
		record((struct series_key){ &fs_bytes_metric, fsids[0], "/", "app", { "read" } },
		       1);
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

	assert_int_equal(query_follow(query, &error), 0);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answers_match_the_model),
		cmocka_unit_test(a_day_is_kept_and_no_more),
		cmocka_unit_test(a_small_budget_keeps_the_day_in_hours),
		cmocka_unit_test(sums_survive_any_budget),
		cmocka_unit_test(who_goes_before_totals),
		cmocka_unit_test(a_minute_is_sixty_ticks),
		cmocka_unit_test(a_cursor_gives_every_tick_once_or_says_what_is_missing),
		cmocka_unit_test(a_subscription_gets_every_tick_once),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
