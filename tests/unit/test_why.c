// SPDX-License-Identifier: MIT
/* What `why` calls slow, since when, and for which cause. */
#include "tests/unit/incidents.h"

static void more_calls_are_not_slow(void **state)
{
	run(60, reads(1000, 200 * US));
	/* A deep queue: each call takes longer, and far more get done. */
	run(60, reads(20000, 1500 * US));
	assert_healthy(why(60));
}

static void larger_calls_are_not_slow(void **state)
{
	struct load large = {
		.app = "backup", data, OP_READ, IO_DIRECT, 20, 40 * MS, 16 * MIB, CAUSE_DISK
	};
	struct load larger = reads(1000, 1600 * US);

	run(60, reads(1000, 200 * US));
	larger.size = 256 * 1024;
	run(60, larger);
	assert_healthy(why(60));
	run(60, large);
	assert_healthy(why(60));
	run(60, large, reads(2000, 200 * US));
	assert_healthy(why(60));
}

static void a_few_long_calls_are_mentioned_and_no_more(void **state)
{
	run(60, reads(5000, 200 * US), reads(1, 30 * MS));

	const cJSON *answer = why(60);

	assert_healthy(answer);
	assert_field(json_field(answer, "slow"), "count", 60);
	assert_says(answer, 1, "60 calls over");
}

static void a_filesystem_is_held_to_its_own_baseline(void **state)
{
	run(3600, reads(300, 200 * US));
	double began = host.now.unix_seconds;

	run(40, reads(300, 3 * MS));

	const cJSON *finding = only_finding(why(60), "baseline", "disk");
	const cJSON *disk = item_of(finding, "disks", 0);

	assert_near(json_number(finding, "since"), began, 0.01);
	assert_flag(finding, "ongoing", true);
	assert_flag(finding, "may_be_older", false);
	assert_field(side(json_field(finding, "calls"), "during"), "count", 40 * 300);
	assert_field(side(disk, "during"), "mean", 3 * MS);
	assert_field(side(disk, "before"), "mean", 200 * US);

	/* Further back, the steps are longer, and the earlier figures must stay clean. */
	for (unsigned i = 0; i < 3; i++) {
		run(i == 2 ? 7200 : 400, reads(300, 3 * MS));
		finding = only_finding(why(60), "baseline", "disk");
		assert_near(json_number(finding, "since"), began,
			    json_number(finding, "since_step"));
		assert_field(side(json_field(finding, "calls"), "before"), "mean", 200 * US);
	}
	/* After four times as long as the baseline lasted, it is the new normal. */
	run(9000, reads(300, 3 * MS));
	assert_healthy(why(60));
}

static void since_takes_in_the_step_in_which_it_began(void **state)
{
	run(10, reads(300, 200 * US));
	double began = host.now.unix_seconds;

	run(1, reads(200, 200 * US), reads(1, 200 * MS));
	run(5, reads(5, 200 * MS));
	assert_near(json_number(only_finding(why(60), "threshold", "disk"), "since"), began, 0.01);
}

static void slow_from_the_start_may_be_older(void **state)
{
	run(300, reads(20, 40 * MS));

	const cJSON *finding = only_finding(why(60), "threshold", "disk");

	assert_flag(finding, "may_be_older", true);
	assert_says(last_answer, 0, "for as long as measured (5m00s)");
	assert_no_data(finding, "usual_mean");
	assert_no_data(finding, "milder_since");
	assert_near(json_number(finding, "since"), host.now.unix_seconds - 300, 0.01);
	assert_no_data(json_field(finding, "calls"), "before");
}

static void since_is_when_it_got_this_bad(void **state)
{
	run(900, reads(30, 25 * MS));
	double began = host.now.unix_seconds;

	run(30, reads(3, 300 * MS));
	assert_near(json_number(only_finding(why(60), "threshold", "disk"), "since"), began, 0.01);

	assert_near(json_number(item_of(last_answer, "findings", 0), "milder_since"), began - 900,
		    0.01);

	/* The milder trouble that goes on is not hidden by the worse one that is over. */
	run(20, reads(30, 25 * MS));

	const cJSON *answer = why(60);

	assert_near(size_of(answer, "findings"), 2, 0);
	assert_flag(item_of(answer, "findings", 0), "ongoing", false);
	assert_flag(item_of(answer, "findings", 1), "ongoing", true);
}

static void it_is_over_when_its_next_turn_does_not_come(void **state)
{
	for (int turn = 0; turn < 5; turn++) {
		run(1, reads(2, 400 * MS));
		run(7, reads(300, 200 * US));
	}
	assert_flag(only_finding(why(60), "threshold", "disk"), "ongoing", true);
	run(60, reads(300, 200 * US));
	run(1, reads(20, 40 * MS));
	run(6, reads(300, 200 * US));
	run(15, reads(20, 40 * MS));
	run(4, reads(300, 200 * US));
	assert_flag(only_finding(why(60), "threshold", "disk"), "ongoing", false);
}

static void last_night_is_still_there(void **state)
{
	run(3600, reads(300, 200 * US));
	double began = host.now.unix_seconds;

	run(600, reads(10, 90 * MS), bulk_writes("backup", logs));
	run(8 * 3600, reads(300, 200 * US));
	assert_healthy(why(60));
	assert_healthy(why_between(began - 1800, began - 600));
	for (int whole_day = 0; whole_day < 2; whole_day++) {
		const cJSON *answer =
			whole_day ? why(86400) : why_between(began - 300, began + 900);
		const cJSON *finding = only_finding(answer, "threshold", "disk");

		assert_near(json_number(finding, "since"), began,
			    json_number(finding, "since_step"));
		assert_flag(finding, "ongoing", false);
		assert_text(item_of(finding, "neighbours", 0), "app", "backup");
		assert_field(finding, "since_step", 120);
		assert_says(answer, 0, "for up to");
		assert_field(json_field(json_field(finding, "slow"), "longest"), "duration",
			     90 * MS);
	}
}

static void the_cause_is_that_of_the_time_lost(void **state)
{
	struct load cached = {
		.app = "web", data, OP_READ, IO_CACHED, 900000, 2 * US, 4096, CAUSE_CPU
	};

	run(20, cached, reads(10, 50 * MS));
	assert_text(item_of(only_finding(why(20), "threshold", "disk"), "waiters", 0), "app", "db");
}

static void a_few_slow_calls_have_their_own_cause(void **state)
{
	struct load locked = reads(10, 50 * MS);

	locked.cause = CAUSE_OTHER;
	run(10, reads(5000, 200 * US));
	run(20, reads(5000, 200 * US), locked);
	only_finding(why(20), "threshold", "other");
}

static void a_hang_is_found_before_any_call_returns(void **state)
{
	struct stuck_call hung = { .call = { .fsid = data->fsid,
					     .op = OP_FSYNC,
					     .tid = 7,
					     .cgroup = "/db",
					     .app = "db" },
				   .waiting = CAUSE_JOURNAL };

	host_ticks(100);
	hung.since_ns = host.now.mono_ns;
	double began = host.now.unix_seconds;

	for (int second = 0; second < 200; second++) {
		host_ticks(1);
		recording_set_stuck(host.recording, &hung, 1, false, host.now.mono_ns);
	}
	assert_near(json_number(only_finding(why(60), "stuck", "journal"), "since"), began, 0.01);
	host_ticks(100);
	recording_set_stuck(host.recording, NULL, 0, false, host.now.mono_ns);
	assert_healthy(why(60));
	assert_flag(only_finding(why_between(began, began + 60), "stuck", "journal"), "ongoing",
		    true);
	assert_flag(only_finding(why(600), "stuck", "journal"), "ongoing", false);
}

static void what_was_not_measured_is_not_called_healthy(void **state)
{
	run(30, reads(300, 200 * US));
	host_switch(COLLECTOR_FS, false);
	host_switch(COLLECTOR_WAITS, false);
	host_ticks(100);
	host_switch(COLLECTOR_FS, true);
	host_switch(COLLECTOR_WAITS, true);
	host.rename_unseen = true;
	host_publish();
	run(30, reads(300, 200 * US));
	assert_text(why_between(host.now.unix_seconds - 100, host.now.unix_seconds - 50), "verdict",
		    "unknown");
	assert_says(last_answer, 0, "was off");

	const cJSON *answer = why(60);

	assert_field(answer, "covered", 30);
	assert_says(answer, 1, "Only 30s");
	assert_text(item_of(answer, "unmeasured", 0), "what", "rename on btrfs");
	assert_says(why(100), 0, "Only 30s of this window was measured. Nothing is wrong in");

	/* The waits would have shown a slow rename, so that gap has no bearing. */
	assert_text(item_of(why(20), "unmeasured", 0), "what", "rename on btrfs");
	assert_near(size_of(last_answer, "summary"), 1, 0);
	assert_says(last_answer, 0, "Nothing is wrong: ");
}

static struct load faults(uint32_t count, uint64_t each_ns)
{
	return (struct load){
		.app = "search", data, OP_FAULT, IO_UNCACHED, count, each_ns, 0, CAUSE_DISK
	};
}

static void other_operations_are_judged_and_totalled_apart(void **state)
{
	run(30, reads(300, 200 * US), faults(100, MS));
	assert_text(why(30), "verdict", "healthy");
	assert_field(json_field(last_answer, "calls"), "count", 9000);
	assert_field(json_field(last_answer, "other_calls"), "count", 3000);
	assert_says(last_answer, 0, "fault on /data");

	run(10, reads(300, 200 * US), faults(18, 50 * MS));

	const cJSON *finding = only_finding(why(30), "threshold", "disk");

	assert_text(finding, "op", "fault");
	assert_text(item_of(finding, "waiters", 0), "app", "search");
	assert_field(json_field(json_field(finding, "calls"), "during"), "count", 180);
}

static void a_steady_state_is_no_incident(void **state)
{
	for (int second = 0; second < 300; second++)
		run(1, commits(10, (second % 7 ? 38 : 56) * MS), reads(20, 15 * MS));
	assert_healthy(why(300));

	host.recording->status.slow_ns[OP_FSYNC] = 30 * MS;
	host.recording->status.slow_is_set[OP_FSYNC] = true;
	only_finding(why(300), "threshold", "journal");
}

static void a_threshold_that_is_set_replaces_the_line(void **state)
{
	run(60, commits(10, 77 * MS));
	assert_text(only_finding(why(60), "threshold", "journal"), "slow_device", "sda");
	assert_says(last_answer, 0, "waiting for the journal, because the disk sda is slow");

	host.recording->status.slow_ns[OP_FSYNC] = 200 * MS;
	host.recording->status.slow_is_set[OP_FSYNC] = true;
	assert_healthy(why(60));
}

static void a_slow_state_does_not_hide_a_worse_one(void **state)
{
	for (int has_better_past = 0; has_better_past < 2; has_better_past++) {
		run(has_better_past ? 3600 : 0, commits(10, 2 * MS));
		double milder = host.now.unix_seconds;

		run(660, commits(10, 77 * MS));
		double began = host.now.unix_seconds;

		run(30, commits(4, 231 * MS));

		const cJSON *finding = only_finding(why(900), "threshold", "journal");

		assert_near(json_number(finding, "since"), began, 0.01);
		assert_near(json_number(finding, "milder_since"), milder, 10);
		assert_field(side(json_field(finding, "calls"), "before"), "mean", 77 * MS);
	}
}

static void a_long_stall_does_not_become_its_own_baseline(void **state)
{
	run(1800, commits(10, 2 * MS));
	run(4 * 3600, commits(10, 35 * MS));
	assert_flag(only_finding(why(60), "baseline", "journal"), "ongoing", true);
}

static void an_odd_step_does_not_move_the_onset(void **state)
{
	run(30, reads(100, 200 * US));
	run(1, reads(100, MS));
	run(7, reads(100, 200 * US));
	double began = host.now.unix_seconds;

	run(10, reads(20, 40 * MS));
	assert_near(json_number(only_finding(why(60), "threshold", "disk"), "since"), began, 0.01);
}

static void it_keeps_its_meaning_as_history_coarsens(void **state)
{
	char id[32];

	run(70, reads(100, 200 * US));
	run(26, reads(20, 40 * MS));
	run(4, reads(100, 200 * US));
	double end = host.now.unix_seconds;

	assert_flag(only_finding(why(60), "threshold", "disk"), "ongoing", false);
	snprintf(id, sizeof(id), "%s", json_text(item_of(last_answer, "findings", 0), "id"));
	/* A long window has long steps, but its end is read in seconds. */
	assert_flag(only_finding(why(86400), "threshold", "disk"), "ongoing", false);
	run(900, reads(100, 200 * US));

	const cJSON *finding = only_finding(why_between(end - 60, end), "threshold", "disk");

	assert_flag(finding, "ongoing", false);
	assert_field(finding, "until_step", 10);
	assert_text(finding, "id", id);
	assert_says(last_answer, 0, "until 15m00s ago or up to 10s before");
	assert_flag(only_finding(why_between(end - 60, end - 10), "threshold", "disk"), "ongoing",
		    true);
}

static void one_programs_fast_calls_do_not_hide_anothers(void **state)
{
	struct load many = done_by("web", reads(20000, 200 * US));

	run(20, many, waiting_for(CAUSE_OTHER, reads(100, 200 * US)));
	run(20, many, waiting_for(CAUSE_OTHER, reads(100, 5 * MS)));
	assert_text(item_of(only_finding(why(40), "baseline", "other"), "waiters", 0), "app", "db");
}

static void run_with(struct series_key key, unsigned each_second, uint64_t duration_ns)
{
	for (unsigned second = 0; second < 60; second++) {
		add_many(key, each_second, duration_ns);
		make_requests((struct requests){ "sda", "read", "task", key.app, each_second,
						 duration_ns, 4096 });
		host_ticks(1);
	}
}

static void waits_are_judged_without_timed_calls(void **state)
{
	struct series_key wait = { &wait_latency_metric, data->fsid, "/search", "search",
				   .labels = { "sendfile", "disk" } };

	host_switch(COLLECTOR_FS, false);
	run_with(wait, 10, MS);
	assert_healthy(why(60));
	assert_says(last_answer, 1, "Not measured: filesystem calls, their errors and their waits");
	run_with(wait, 10, 80 * MS);

	const cJSON *finding = only_finding(why(60), "threshold", "disk");

	assert_text(finding, "source", "waits");
	assert_text(finding, "call", "sendfile");
	assert_text(finding, "op", "read");
	assert_field(item_of(finding, "waiters", 0), "waited", 600 * 80 * MS);
	assert_healthy(ask_method(&why_method, "{'where':{'op':'fsync'}}"));
}

static void asynchronous_requests_are_judged(void **state)
{
	struct series_key request = { &fs_async_metric, data->fsid, "/db", "db",
				      .labels = { "read", "direct" } };

	run_with(request, 1000, 100 * US);
	assert_healthy(why(60));
	run_with(request, 10, 57 * MS);

	const cJSON *finding = only_finding(why(60), "threshold", "disk");

	assert_text(finding, "source", "async");
	assert_text(finding, "share_of", "inferred");
	assert_text(finding, "slow_device", "sda");
}

static void fail_calls(const char *op, const char *error)
{
	for (int second = 0; second < 10; second++) {
		record((struct series_key){ &fs_errors_metric, data->fsid, "/db", "db",
					    .labels = { op, error } },
		       7);
		host_ticks(1);
	}
}

static void the_storages_errors_are_a_finding_and_a_programs_are_not(void **state)
{
	fail_calls("open", "ENOENT");
	fail_calls("open", "EROFS");
	assert_healthy(why(60));
	fail_calls("write", "ENOSPC");

	const cJSON *failure = item_of(only_finding(why(60), "errors", "errors"), "errors", 0);

	assert_text(failure, "error", "ENOSPC");
	assert_text(failure, "app", "db");
	assert_field(failure, "count", 70);
	assert_says(last_answer, 0,
		    "write on /data has been failing for 10s: 70 calls ended in ENOSPC");
}

static void a_disk_without_a_filesystem_is_judged_too(void **state)
{
	host_unmount(apart);
	host_ticks(100);
	for (int second = 0; second < 20; second++) {
		make_requests((struct requests){ "sdb", "write", "task", "vm", 10,
						 second < 10 ? MS : 90 * MS, 4096 });
		host_ticks(1);
	}
	const cJSON *finding = only_finding(why(60), "threshold", "disk");

	assert_no_data(finding, "mount");
	assert_text(finding, "disk", "sdb");
	assert_text(item_of(finding, "waiters", 0), "app", "vm");
	assert_healthy(ask_method(&why_method, "{'where':{'mount':'/data'}}"));

	host_ticks(100);
	for (uint64_t second = 1; second <= 10; second++) {
		record((struct series_key){ &block_stuck_age_metric, .labels = { "sdb" } },
		       second * 1000 * MS);
		host_ticks(1);
	}
	assert_text(only_finding(why(60), "stuck", "disk"), "slow_device", "sdb");
	assert_says(last_answer, 0, "The disk sdb has been hung for 1");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop_host)
	const struct CMUnitTest tests[] = {
		TEST(more_calls_are_not_slow),
		TEST(larger_calls_are_not_slow),
		TEST(a_few_long_calls_are_mentioned_and_no_more),
		TEST(a_filesystem_is_held_to_its_own_baseline),
		TEST(since_takes_in_the_step_in_which_it_began),
		TEST(slow_from_the_start_may_be_older),
		TEST(since_is_when_it_got_this_bad),
		TEST(it_is_over_when_its_next_turn_does_not_come),
		TEST(last_night_is_still_there),
		TEST(the_cause_is_that_of_the_time_lost),
		TEST(a_few_slow_calls_have_their_own_cause),
		TEST(a_hang_is_found_before_any_call_returns),
		TEST(what_was_not_measured_is_not_called_healthy),
		TEST(other_operations_are_judged_and_totalled_apart),
		TEST(a_steady_state_is_no_incident),
		TEST(a_threshold_that_is_set_replaces_the_line),
		TEST(a_slow_state_does_not_hide_a_worse_one),
		TEST(a_long_stall_does_not_become_its_own_baseline),
		TEST(an_odd_step_does_not_move_the_onset),
		TEST(it_keeps_its_meaning_as_history_coarsens),
		TEST(one_programs_fast_calls_do_not_hide_anothers),
		TEST(waits_are_judged_without_timed_calls),
		TEST(asynchronous_requests_are_judged),
		TEST(the_storages_errors_are_a_finding_and_a_programs_are_not),
		TEST(a_disk_without_a_filesystem_is_judged_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
