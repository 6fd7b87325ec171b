// SPDX-License-Identifier: MIT
/* Whom `why` names: a neighbour, a holder, a limit, a device, or nobody. */
#include "tests/unit/incidents.h"

static void be_well(void)
{
	run(30, reads(20, 200 * US));
}

static const cJSON *only_neighbour(const cJSON *finding, const char *app)
{
	assert_near(size_of(finding, "neighbours"), 1, 0);
	assert_text(item_of(finding, "neighbours", 0), "app", app);
	assert_no_data(finding, "slow_device");
	return item_of(finding, "neighbours", 0);
}

static void a_neighbour_shares_a_disk_at_the_time(void **state)
{
	run(30, reads(20, 200 * US), bulk_writes("earlier", data));
	run(20, reads(20, 40 * MS), bulk_writes("elsewhere", apart));
	assert_blames_nobody(only_finding(why(60), "threshold", "disk"));

	run(100, reads(20, 200 * US));
	run(20, reads(20, 40 * MS), bulk_writes("elsewhere", apart), bulk_writes("backup", logs));

	const cJSON *neighbour =
		only_neighbour(only_finding(why(60), "threshold", "disk"), "backup");

	assert_text(neighbour, "resource", "disk");
	assert_text(neighbour, "mount", "/logs");
	assert_field(neighbour, "amount", 20 * 100 * MIB);
}

static void a_load_that_has_not_grown_is_not_to_blame(void **state)
{
	run(30, reads(20, 200 * US), bulk_writes("logger", logs));
	run(20, reads(20, 40 * MS), bulk_writes("logger", logs));

	const cJSON *finding = only_finding(why(60), "threshold", "disk");

	assert_blames_nobody(finding);
	assert_text(finding, "slow_device", "sda");
}

static void own_load_must_have_grown(void **state)
{
	be_well();
	run(20, reads(20, 40 * MS));
	assert_blames_nobody(only_finding(why(60), "threshold", "disk"));
	assert_says(last_answer, 0, "because the disk sda is slow");
	run(100, reads(20, 200 * US));
	run(20, reads(400, 40 * MS));
	assert_text(json_field(only_finding(why(60), "threshold", "disk"), "own_load"), "app",
		    "db");
}

static void a_newcomer_on_a_disk_that_slowed_is_innocent(void **state)
{
	run(30, reads(500, 200 * US));
	run(20, reads(4, 100 * MS), done_by("cron", reads(9, 100 * MS)));
	assert_blames_nobody(only_finding(why(60), "threshold", "disk"));
}

static void run_beside(struct requests requests)
{
	for (int second = 0; second < 10; second++) {
		make_requests(requests);
		run(1, reads(20, 40 * MS));
	}
}

static void copy_quickly(void)
{
	run(2, reads(20, 200 * US),
	    (struct load){
		    .app = "copy", logs, OP_WRITE, IO_BUFFERED, 500, 200 * US, MIB, CAUSE_CPU });
}

static void write_back_is_traced_to_its_writer(void **state)
{
	be_well();
	copy_quickly();
	run_beside((struct requests){ "sda", "write", "writeback", NULL, 90, 40 * MS, MIB });

	const cJSON *neighbour = only_neighbour(only_finding(why(20), "threshold", "disk"), "copy");

	assert_text(neighbour, "origin", "writeback");
	assert_field(neighbour, "amount", 900 * MIB);
}

static void writes_that_reached_the_disk_before_are_not_blamed(void **state)
{
	copy_quickly();
	make_requests((struct requests){ "sda", "write", "writeback", NULL, 1000, MS, MIB });
	run(15, reads(20, 200 * US));
	run_beside((struct requests){ "sda", "write", "writeback", NULL, 90, 40 * MS, MIB });

	const cJSON *finding = only_finding(why(10), "threshold", "disk");

	assert_blames_nobody(finding);
	assert_text(item_of(finding, "unowned", 0), "origin", "writeback");
}

static void load_without_an_owner_is_named_by_its_origin(void **state)
{
	be_well();
	run_beside((struct requests){ "sda", "read", "raid", NULL, 200, 40 * MS, MIB });

	const cJSON *finding = only_finding(why(20), "threshold", "disk");

	assert_blames_nobody(finding);
	assert_text(item_of(finding, "unowned", 0), "origin", "raid");
	assert_says(last_answer, 0, "the RAID array's own I/O keeps the disk sda busy");
}

static void one_incident_is_one_finding(void **state)
{
	struct load bulk = bulk_writes("backup", logs);

	bulk.each_ns = 120 * MS;
	run(30, reads(20, 200 * US), done_by("queue", commits(20, 2 * MS)));
	run(20, reads(10, 40 * MS), done_by("queue", commits(10, 90 * MS)), bulk);

	const cJSON *finding = only_finding(why(60), "threshold", "journal");

	only_neighbour(finding, "backup");
	assert_text(finding, "root_cause", "disk");
	assert_near(size_of(finding, "waiters"), 2, 0);
	assert_text(item_of(finding, "waiters", 1), "app", "db");
	assert_text(item_of(finding, "also", 0), "op", "read");
}

static void set(const char *cgroup, const char *file, const char *value)
{
	record((struct series_key){ &host_settings_metric, 0, cgroup, "", { file, value } }, 1);
}

static void a_holder_that_is_throttled_is_named_with_its_limit(void **state)
{
	struct load locked = waiting_for(CAUSE_LOCK, reads(5, 180 * MS));
	struct load writes = waiting_for(CAUSE_THROTTLE, bulk_writes("loader", data));

	locked.holder = "loader";
	writes.count = 5;
	writes.each_ns = 190 * MS;
	be_well();
	for (int second = 0; second < 10; second++) {
		set("/other", "/sys/fs/cgroup/other/io.max", "rbps=max wiops=1");
		set("/loader", "/sys/fs/cgroup/loader/io.max", "rbps=max wiops=5");
		make_requests((struct requests){ "sda", "write", "task", "loader", 5, MS, MIB });
		run(1, locked, writes);
	}
	const cJSON *finding = only_finding(why(20), "threshold", "lock");

	assert_text(item_of(finding, "holders", 0), "app", "loader");
	assert_text(finding, "root_cause", "throttle");
	assert_text(json_field(finding, "limit"), "cgroup", "/loader");
	assert_text(
		finding, "advice",
		"Next: loosen the limit: /sys/fs/cgroup/loader/io.max was \"rbps=max wiops=5\".");
}

static const cJSON *lack_memory(const char *cgroup_at_limit)
{
	run(100, reads(20, 200 * US));
	for (int second = 0; second < 10; second++) {
		record((struct series_key){ &memory_limit_hits_metric, 0, cgroup_at_limit, "",
					    .labels = { "high" } },
		       40);
		set(cgroup_at_limit, "/sys/fs/cgroup/any/memory.high", "8388608");
		run(1, waiting_for(CAUSE_MEMORY, reads(20, 40 * MS)));
	}
	return only_finding(why(20), "held", "memory");
}

static void memory_is_the_cgroups_or_else_the_hosts(void **state)
{
	assert_no_data(lack_memory("/other"), "limit");
	assert_text(json_field(lack_memory("/db"), "limit"), "value", "8388608");
}

/* Its reads were cached, and now each takes the 4 ms that the disk has always taken. */
static const cJSON *read_evicted_pages(const char *limited_cgroup)
{
	struct load cached = reads(200, 2 * US);

	cached.io = IO_CACHED;
	cached.cause = CAUSE_CPU;
	run(30, cached);
	for (int second = 0; second < 20; second++) {
		struct load missing = reads(200, 4 * MS);

		missing.io = IO_UNCACHED;
		record((struct series_key){ &memory_refaults_metric, 0, "/db", "", { 0 } },
		       missing.count * missing.size);
		record(
			(struct series_key){
				&memory_limit_hits_metric, 0, limited_cgroup, "", { "max" } },
			9);
		run(1, missing);
	}
	return why(40);
}

static void ordinary_reads_of_evicted_pages_are_the_limits_doing(void **state)
{
	assert_int_equal(size_of(read_evicted_pages("/other"), "findings"), 0);

	const cJSON *finding = only_finding(read_evicted_pages("/db"), "held", "disk");

	assert_text(finding, "root_cause", "memory");
	assert_text(json_field(finding, "limit"), "cgroup", "/db");
	assert_near(json_number(finding, "since"), host.now.unix_seconds - 20, 1);
	assert_flag(finding, "has_better_past", true);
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
		    (struct load){
			    .app = "db", data, OP_READ, IO_CACHED, 200, 4 * MS, 4096, CAUSE_RUNQ });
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

static void slower_calls_of_an_earlier_program_excuse_no_crowded_cpu(void **state)
{
	run(30, (struct load){
			.app = "copy", data, OP_READ, IO_CACHED, 9, 18 * MS, 8 * MIB, CAUSE_CPU });
	assert_flag(crowd_the_cpu("/d", "runq"), "has_better_past", false);
}

static const cJSON *wait_for_a_cpu_between_calls(const char *app, uint64_t used_ns)
{
	for (int second = 0; second < 20; second++) {
		use_cpu("/db", app, used_ns, 700 * MS);
		run(1,
		    (struct load){
			    .app = "db", data, OP_READ, IO_CACHED, 5, 20 * US, 4096, CAUSE_CPU });
	}
	return why(19);
}

static void an_all_clear_owns_up_to_a_starved_caller(void **state)
{
	const cJSON *answer = wait_for_a_cpu_between_calls("db", 20 * MS);

	assert_near(size_of(answer, "findings"), 0, 0);
	assert_non_null(strstr(json_text(item_of(answer, "unmeasured", 0), "what"),
			       "waiting for a CPU slowed the calls of db"));
	assert_near(size_of(wait_for_a_cpu_between_calls("db", 300 * MS), "unmeasured"), 0, 0);
	assert_near(size_of(wait_for_a_cpu_between_calls("no_calls", 20 * MS), "unmeasured"), 0, 0);
}

static void the_recorder_is_no_neighbour(void **state)
{
	be_well();
	run(20, reads(20, 40 * MS), bulk_writes("iolens-record", logs));
	assert_blames_nobody(only_finding(why(20), "threshold", "disk"));
}

static void nobody_is_blamed_for_a_freeze(void **state)
{
	be_well();
	run(20, waiting_for(CAUSE_FREEZE, reads(20, 40 * MS)), bulk_writes("backup", logs));
	assert_blames_nobody(only_finding(why(20), "held", "freeze"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop_host)
	const struct CMUnitTest tests[] = {
		TEST(a_neighbour_shares_a_disk_at_the_time),
		TEST(a_load_that_has_not_grown_is_not_to_blame),
		TEST(own_load_must_have_grown),
		TEST(a_newcomer_on_a_disk_that_slowed_is_innocent),
		TEST(write_back_is_traced_to_its_writer),
		TEST(writes_that_reached_the_disk_before_are_not_blamed),
		TEST(load_without_an_owner_is_named_by_its_origin),
		TEST(one_incident_is_one_finding),
		TEST(a_holder_that_is_throttled_is_named_with_its_limit),
		TEST(memory_is_the_cgroups_or_else_the_hosts),
		TEST(ordinary_reads_of_evicted_pages_are_the_limits_doing),
		TEST(only_its_own_quota_excuses_the_neighbours),
		TEST(slower_calls_of_an_earlier_program_excuse_no_crowded_cpu),
		TEST(an_all_clear_owns_up_to_a_starved_caller),
		TEST(the_recorder_is_no_neighbour),
		TEST(nobody_is_blamed_for_a_freeze),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
