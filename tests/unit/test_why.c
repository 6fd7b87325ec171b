// SPDX-License-Identifier: MIT
/* The judgements of `why` that need hours of history, or a host that does exactly one thing. */
#include <stdio.h>

#include "daemon/events/stuck_list.h"
#include "daemon/server/method.h"
#include "tests/unit/answers.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define assert_text(object, name, text) assert_string_equal(json_text(object, name), text)
#define assert_flag(object, name, value)                                                           \
	assert_int_equal(cJSON_IsTrue(json_field(object, name)), value)

static struct filesystem *data, *logs, *apart;

bool cause_is_told_apart(enum cause cause)
{
	return true;
}

static struct filesystem *mount_on(const char *path, size_t disk)
{
	struct filesystem *fs = host_mount(path, "btrfs", FS_BTRFS);

	fs->disks = xcalloc(1, sizeof(*fs->disks));
	fs->disks[fs->disk_count++].disk = host_disks[disk];
	return fs;
}

static int start(void **state)
{
	static uint64_t days;

	/* The slow log outlives a test, so each has a time of its own. */
	host_start(200000 * ++days, 32 * MIB);
	stuck_list_clear();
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

static void add_many(struct series_key key, uint32_t count, uint64_t each)
{
	struct bucket_count bucket = { bucket_of(each), count };

	store_add_histogram(host.store, &key, count * each, &bucket, 1);
}

static void make_calls(struct load load)
{
	char cgroup[32];
	struct series_key key = { &latency,
				  load.fs->fsid,
				  cgroup,
				  load.app,
				  { fs_op_names[load.op], fs_io_names[load.io] } };
	struct slow_call slow = {
		.call = { .fsid = key.fsid, .op = load.op, .cgroup = cgroup, .app = load.app },
		.io = load.io,
		.end_ns = host.now.mono_ns + 500 * MS,
		.duration_ns = load.each_ns,
		.bytes = load.size,
	};

	snprintf(cgroup, sizeof(cgroup), "/%s", load.app);
	add_many(key, load.count, load.each_ns);
	key.metric = &bytes;
	record(key, load.count * load.size);
	key.metric = &spent;
	key.labels[1] = cause_names[load.cause];
	record(key, load.count * load.each_ns);
	if (load.cause == CAUSE_DISK)
		add_many((struct series_key){ .metric = &block_latency,
					      .labels = { load.fs->disks[0].disk.name, "read" } },
			 load.count, load.each_ns);
	slow.cause_ns[load.cause] = load.each_ns;
	for (uint32_t i = 0; load.each_ns > 10 * MS && i < load.count; i++)
		slow_log_add(&slow);
}

static void run_loads(unsigned seconds, const struct load *loads, size_t count)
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

static struct load reads(uint32_t count, uint64_t each_ns)
{
	return (struct load){ "db", data, OP_READ, IO_DIRECT, count, each_ns, 4096, CAUSE_DISK };
}

static struct load bulk_writes(const char *app, const struct filesystem *fs)
{
	return (struct load){ app, fs, OP_WRITE, IO_DIRECT, 100, 5 * MS, MIB, CAUSE_DISK };
}

static const cJSON *why_between(double start, double end)
{
	struct config config = { 0 };
	struct rpc_error error = { 0 };
	struct reply reply = { 0 };
	cJSON *params = cJSON_CreateObject(), *result = NULL;
	struct request request = {
		.params = params, .now = host.now, .store = host.store, .config = &config
	};

	for (enum fs_op op = 0; op < OP_COUNT; op++)
		config.slow_ns[op] = 10 * MS;
	cJSON_AddNumberToObject(params, "start", start);
	cJSON_AddNumberToObject(params, "end", end);
	free(last_params);
	last_params = xstrdup("why");
	assert_int_equal(why_method.call(&request, &reply, &error), 0);
	while (reply.job.step(reply.job.state, &result, &error) > 0)
		continue;
	reply.job.release(reply.job.state);
	cJSON_Delete(params);

	char *text = result ? json_print_exact(result) : NULL;

	cJSON_Delete(result);
	if (text) {
		free(last_params);
		last_params = xstrdup(text);
	}
	return read_answer(text, &error);
}

static const cJSON *why(double seconds)
{
	return why_between(host.now.unix_seconds - seconds, host.now.unix_seconds);
}

static const cJSON *only_finding(const cJSON *answer, const char *symptom, const char *cause)
{
	const cJSON *finding = item_of(answer, "findings", 0);

	assert_near(size_of(answer, "findings"), 1, 0);
	assert_text(finding, "symptom", symptom);
	assert_text(finding, "cause", cause);
	return finding;
}

static void assert_healthy(const cJSON *answer)
{
	assert_near(size_of(answer, "findings"), 0, 0);
	assert_text(answer, "verdict", "healthy");
}

static const cJSON *side(const cJSON *comparison, const char *name)
{
	return json_field(comparison, name);
}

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
		"backup", data, OP_READ, IO_DIRECT, 20, 40 * MS, 16 * MIB, CAUSE_DISK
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
	assert_non_null(strstr(item_of(answer, "summary", 1)->valuestring, "60 calls over"));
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
	assert_no_data(finding, "usual_mean");
	assert_no_data(finding, "milder_since");
	assert_near(json_number(finding, "since"), host.now.unix_seconds - 300, 0.01);
	assert_no_data(json_field(finding, "calls"), "before");
}

static void since_is_when_it_got_this_bad(void **state)
{
	run(900, reads(50, 15 * MS));
	double began = host.now.unix_seconds;

	run(30, reads(3, 300 * MS));
	assert_near(json_number(only_finding(why(60), "threshold", "disk"), "since"), began, 0.01);

	assert_near(json_number(item_of(last_answer, "findings", 0), "milder_since"), began - 900,
		    0.01);

	/* The milder trouble that goes on is not hidden by the worse one that is over. */
	run(20, reads(50, 15 * MS));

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
		assert_non_null(strstr(item_of(answer, "summary", 0)->valuestring, "for up to"));
		assert_field(json_field(json_field(finding, "slow"), "longest"), "duration",
			     90 * MS);
	}
}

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
	struct series_key written = { .metric = &block_size, .labels = { "sda", "write" } };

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

static void direct_writes_are_no_sign_of_writeback(void **state)
{
	struct series_key written = { .metric = &block_size, .labels = { "sda", "write" } };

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
	struct series_key written = { .metric = &block_size, .labels = { "sda", "write" } };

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

static void the_cause_is_that_of_the_time_lost(void **state)
{
	struct load cached = { "web", data, OP_READ, IO_CACHED, 900000, 2 * US, 4096, CAUSE_CPU };

	run(20, cached, reads(10, 50 * MS));
	assert_text(item_of(only_finding(why(20), "threshold", "disk"), "waiters", 0), "app", "db");
}

static void a_few_slow_calls_have_their_own_cause(void **state)
{
	struct load locked = reads(10, 50 * MS);

	locked.cause = CAUSE_OTHER;
	run(20, reads(5000, 200 * US), locked);
	only_finding(why(20), "threshold", "other");
}

static void use_cpu(const char *cgroup, const char *app, uint64_t used_ns, uint64_t waited_ns)
{
	record((struct series_key){ &cpu_usage, 0, cgroup, app, { 0 } }, used_ns);
	record((struct series_key){ &run_queue, 0, cgroup, app, { 0 } }, waited_ns);
}

static const cJSON *crowd_the_cpu(const char *throttled_cgroup, const char *cause)
{
	for (int second = 0; second < 20; second++) {
		use_cpu("/db", "db", 200 * MS, 800 * MS);
		use_cpu("/dbx", "crowd", 700 * MS, 300 * MS);
		use_cpu("/alone", "alone", 1000 * MS, 1 * MS);
		record((struct series_key){ &throttled, 0, throttled_cgroup, "", { 0 } }, 700 * MS);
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
		stuck_list_update(&hung, 1, false, host.now.mono_ns);
	}
	assert_near(json_number(only_finding(why(60), "stuck", "journal"), "since"), began, 0.01);
	host_ticks(100);
	stuck_list_update(NULL, 0, false, host.now.mono_ns);
	assert_healthy(why(60));
	assert_flag(only_finding(why_between(began, began + 60), "stuck", "journal"), "ongoing",
		    true);
	assert_flag(only_finding(why(600), "stuck", "journal"), "ongoing", false);
}

static void what_was_not_measured_is_not_called_healthy(void **state)
{
	run(30, reads(300, 200 * US));
	host.collectors_off = 1U << COLLECTOR_FS;
	host_ticks(100);
	host.collectors_off = 0;
	run(30, reads(300, 200 * US));
	assert_text(why_between(host.now.unix_seconds - 100, host.now.unix_seconds - 50), "verdict",
		    "unknown");
	host.rename_unseen = true;

	const cJSON *answer = why(60);

	assert_field(answer, "covered", 30);
	assert_non_null(strstr(item_of(answer, "summary", 1)->valuestring, "Only 30s"));
	assert_text(item_of(answer, "unmeasured", 0), "what", "rename on btrfs");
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
		TEST(a_neighbour_shares_a_disk_at_the_time),
		TEST(earlier_buffered_writes_count_while_they_are_written_back),
		TEST(direct_writes_are_no_sign_of_writeback),
		TEST(half_of_a_very_slow_disk_is_a_real_load),
		TEST(the_cause_is_that_of_the_time_lost),
		TEST(a_few_slow_calls_have_their_own_cause),
		TEST(only_its_own_quota_excuses_the_neighbours),
		TEST(a_hang_is_found_before_any_call_returns),
		TEST(what_was_not_measured_is_not_called_healthy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
