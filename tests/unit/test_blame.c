// SPDX-License-Identifier: MIT
/* Whom `why` names: a neighbour, a quota, or nobody. */
#include "tests/unit/incidents.h"

static void a_neighbour_shares_a_disk_at_the_time(void **state)
{
	run(30, reads(300, 200 * US), bulk_writes("earlier", data));
	run(20, reads(20, 40 * MS), bulk_writes("elsewhere", apart));
	assert_near(size_of(only_finding(why(60), "threshold", "disk"), "neighbours"), 0, 0);

	run(20, reads(20, 40 * MS), bulk_writes("elsewhere", apart), bulk_writes("backup", logs));

	const cJSON *finding = only_finding(why(60), "threshold", "disk");
	const cJSON *neighbour = item_of(finding, "neighbours", 0);

	assert_near(size_of(finding, "neighbours"), 1, 0);
	assert_text(neighbour, "app", "backup");
	assert_text(neighbour, "resource", "disk");
	assert_text(neighbour, "mount", "/logs");
	assert_field(neighbour, "amount", 20 * 100 * MIB);
}

static void earlier_buffered_writes_count_while_they_are_written_back(void **state)
{
	struct series_key written = { .metric = &block_size_metric, .labels = { "sda", "write" } };

	run(2, (struct load){ "copy", logs, OP_WRITE, IO_BUFFERED, 500, 200 * US, MIB, CAUSE_CPU });
	run(10, reads(20, 40 * MS));
	assert_near(size_of(only_finding(why(10), "threshold", "disk"), "neighbours"), 0, 0);
	for (int second = 0; second < 10; second++) {
		add_many(written, 100, MIB);
		run(1, reads(20, 40 * MS));
	}
	const cJSON *neighbour =
		item_of(only_finding(why(20), "threshold", "disk"), "neighbours", 0);

	assert_text(neighbour, "app", "copy");
	assert_field(neighbour, "amount", 1000 * MIB);
}

static void writes_that_reached_the_disk_before_are_not_blamed(void **state)
{
	struct series_key written = { .metric = &block_size_metric, .labels = { "sda", "write" } };

	add_many(written, 1000, MIB);
	run(2, (struct load){ "copy", logs, OP_WRITE, IO_BUFFERED, 500, 200 * US, MIB, CAUSE_CPU });
	for (int second = 0; second < 10; second++) {
		add_many(written, 20, MIB);
		run(1, (struct load){ "db", data, OP_WRITE, IO_BUFFERED, 20, 40 * MS, MIB / 16,
				      CAUSE_DIRTY });
	}
	assert_near(size_of(only_finding(why(10), "threshold", "dirty"), "neighbours"), 0, 0);
}

static void direct_writes_are_no_sign_of_writeback(void **state)
{
	struct series_key written = { .metric = &block_size_metric, .labels = { "sda", "write" } };

	run(2, (struct load){ "copy", logs, OP_WRITE, IO_BUFFERED, 500, 200 * US, MIB, CAUSE_CPU });
	for (int second = 0; second < 10; second++) {
		add_many(written, 105, MIB);
		run(1, reads(20, 40 * MS), bulk_writes("backup", logs));
	}
	const cJSON *finding = only_finding(why(10), "threshold", "disk");

	assert_near(size_of(finding, "neighbours"), 1, 0);
	assert_text(item_of(finding, "neighbours", 0), "app", "backup");
}

static void half_of_a_very_slow_disk_is_a_real_load(void **state)
{
	struct series_key written = { .metric = &block_size_metric, .labels = { "sda", "write" } };

	for (int second = 0; second < 20; second++) {
		add_many(written, 1, MIB / 2);
		run(1, reads(1, 900 * MS),
		    (struct load){ "backup", data, OP_WRITE, IO_DIRECT, 1, 950 * MS, MIB / 2,
				   CAUSE_DISK });
	}
	const cJSON *finding = item_of(why(20), "findings", 0);

	assert_text(finding, "op", "read");
	assert_text(item_of(finding, "neighbours", 0), "app", "backup");
}

static void use_cpu(const char *cgroup, const char *app, uint64_t used_ns, uint64_t waited_ns)
{
	record((struct series_key){ &cpu_usage_metric, 0, cgroup, app, { 0 } }, used_ns);
	record((struct series_key){ &runq_latency_metric, 0, cgroup, app, { 0 } }, waited_ns);
}

static const cJSON *crowd_the_cpu(const char *throttled_cgroup, const char *cause)
{
	for (int second = 0; second < 20; second++) {
		use_cpu("/db", "db", 200 * MS, 800 * MS);
		use_cpu("/dbx", "crowd", 700 * MS, 300 * MS);
		use_cpu("/alone", "alone", 1000 * MS, 1 * MS);
		record((struct series_key){ &cpu_throttled_metric, 0, throttled_cgroup, "", { 0 } },
		       700 * MS);
		run(1,
		    (struct load){ "db", data, OP_READ, IO_CACHED, 200, 4 * MS, 4096, CAUSE_RUNQ });
	}
	return only_finding(why(20), "held", cause);
}

static void only_its_own_quota_excuses_the_neighbours(void **state)
{
	static const char *const others[] = { "/dbx", "/d", "/db/child" };
	const cJSON *finding;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		finding = crowd_the_cpu(others[i], "runq");
		assert_near(size_of(finding, "neighbours"), 1, 0);
		assert_text(item_of(finding, "neighbours", 0), "app", "crowd");
		assert_no_data(finding, "quota");
	}
	finding = crowd_the_cpu("/db", "quota");
	assert_near(size_of(finding, "neighbours"), 0, 0);
	assert_field(json_field(finding, "quota"), "throttled", 20 * 700 * MS);
}

static void the_recorder_is_no_neighbour(void **state)
{
	run(20, reads(20, 40 * MS), bulk_writes("iolens-record", logs));
	assert_near(size_of(only_finding(why(20), "threshold", "disk"), "neighbours"), 0, 0);
}

static void nobody_is_blamed_for_a_freeze(void **state)
{
	run(20, (struct load){ "db", data, OP_WRITE, IO_BUFFERED, 20, 40 * MS, 4096, CAUSE_FREEZE },
	    bulk_writes("backup", logs));
	assert_near(size_of(only_finding(why(20), "threshold", "freeze"), "neighbours"), 0, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop_host)
	const struct CMUnitTest tests[] = {
		TEST(a_neighbour_shares_a_disk_at_the_time),
		TEST(earlier_buffered_writes_count_while_they_are_written_back),
		TEST(writes_that_reached_the_disk_before_are_not_blamed),
		TEST(direct_writes_are_no_sign_of_writeback),
		TEST(half_of_a_very_slow_disk_is_a_real_load),
		TEST(only_its_own_quota_excuses_the_neighbours),
		TEST(the_recorder_is_no_neighbour),
		TEST(nobody_is_blamed_for_a_freeze),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
