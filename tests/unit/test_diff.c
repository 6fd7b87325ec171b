// SPDX-License-Identifier: MIT
/* `profile` and `diff`, on simulated hosts whose load and latency waver. */
#include "tests/unit/answers.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define SEEDS 150
#define assert_text(object, name, text) assert_string_equal(json_text(object, name), text)

static struct filesystem *data, *logs;
static char *earlier;

/* What an app does in an average second. */
struct stream {
	struct filesystem *const *fs;
	enum fs_op op;
	double rate;
	uint64_t mean_ns;
	enum cause cause;
	double wobble; /* how far a whole second's rate and latency stray, as a log-normal's sigma
			*/
};

static void start_host(uint64_t seed)
{
	host_start(seed, 32 * MIB);
	data = host_mount("/data", "xfs", FS_XFS);
	logs = host_mount("/logs", "btrfs", FS_BTRFS);
}

static int start(void **state)
{
	start_host(1);
	return 0;
}

static int stop(void **state)
{
	free(earlier);
	earlier = NULL;
	return stop_host(state);
}

static double uniform(void)
{
	return ((double)random_below(1 << 30) + 0.5) / (1 << 30);
}

/* With a mean of 1. */
static double log_normal(double sigma)
{
	double normal = sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform());

	return exp(sigma * normal - sigma * sigma / 2);
}

static void add_call(const struct stream *stream, uint64_t ns)
{
	bool other = stream->op >= FIRST_OTHER_OP;
	struct series_key key = { other ? &fs_other_latency_metric : &fs_latency_metric,
				  (*stream->fs)->fsid,
				  "/db",
				  "db",
				  { fs_op_names[stream->op], "" } };

	record(key, ns);
	key.metric = other ? &fs_other_time_metric : &fs_time_metric;
	key.labels[1] = cause_names[stream->cause];
	record(key, ns);
}

static void run_streams(unsigned seconds, const struct stream *streams, size_t count)
{
	for (; seconds--; host_ticks(1))
		for (const struct stream *stream = streams; stream < streams + count; stream++) {
			double rate = stream->rate * log_normal(stream->wobble);
			double mean = (double)stream->mean_ns * log_normal(stream->wobble);

			for (double at = -log(uniform()); at < rate; at -= log(uniform()))
				add_call(stream, (uint64_t)(mean * log_normal(1)) + 1);
		}
}

#define run(seconds, ...)                                                                          \
	run_streams(seconds, (struct stream[]){ __VA_ARGS__ },                                     \
		    ARRAY_SIZE(((struct stream[]){ __VA_ARGS__ })))

static struct stream fsyncs(double rate, uint64_t mean_ns, enum cause cause)
{
	return (struct stream){ &data, OP_FSYNC, rate, mean_ns, cause, 0.2 };
}

static void remember(const char *params)
{
	struct rpc_error error = { 0 };

	free(earlier);
	earlier = call_method(&profile_method, params, &error);
	assert_non_null(earlier);
}

static const cJSON *diff_with(const char *params)
{
	return ask_method(&diff_method, "{%s,'against':%s}", params, earlier);
}

static const cJSON *diff(void)
{
	return diff_with("'window':60");
}

static const cJSON *only_change(const cJSON *answer, const char *latency, const char *load)
{
	const cJSON *change = item_of(answer, "changes", 0);

	assert_text(answer, "verdict", "changed");
	assert_near(size_of(answer, "changes"), 1, 0);
	assert_text(change, "latency", latency);
	assert_text(change, "load", load);
	return change;
}

static void like_periods_show_no_change(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		start_host(seed);

		double wobble = 0.1 * (double)random_below(7);
		const struct stream streams[] = {
			{ &data, OP_FSYNC, 1 + (double)random_below(30), 8 * MS, CAUSE_JOURNAL,
			  wobble },
			{ &data, OP_READ, 40, 500 * US, CAUSE_DISK, wobble },
			{ &logs, OP_WRITE, 0.1, 30 * MS, CAUSE_DIRTY, wobble },
			{ &logs, OP_MKDIR, 3, 5 * MS, CAUSE_LOCK, wobble },
		};
		unsigned length = seed % 3 ? 60 : 200;

		run_streams(length, streams, ARRAY_SIZE(streams));
		remember("{'window':'total'}");
		run_streams(60, streams, ARRAY_SIZE(streams));
		if (strcmp(json_text(diff(), "verdict"), "same") != 0)
			fail_msg("seed %d: %s", (int)seed, json_print_exact(last_answer));
		assert_true(json_number(last_answer, "compared") >= 3);
	}
}

static void latency_and_load_are_told_apart(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS / 3; seed++) {
		start_host(seed);
		run(60, fsyncs(30, 5 * MS, CAUSE_DISK));
		remember("{}");
		run(60, fsyncs(30, 10 * MS, CAUSE_DISK));
		assert_near(json_number(only_change(diff(), "up", "same"), "delay"), 9e9, 4e9);
		run(60, fsyncs(60, 5 * MS, CAUSE_DISK));
		assert_near(json_number(only_change(diff(), "same", "up"), "delay"), 9e9, 4e9);
		run(60, fsyncs(30, 2 * MS, CAUSE_DISK));
		assert_true(json_number(only_change(diff(), "down", "same"), "delay") < 0);
	}
}

static void the_cause_that_grew_is_named_and_not_the_largest(void **state)
{
	run(60, fsyncs(50, 10 * MS, CAUSE_DISK), fsyncs(50, 100 * US, CAUSE_JOURNAL));
	remember("{}");
	run(60, fsyncs(50, 10 * MS, CAUSE_DISK), fsyncs(50, 8 * MS, CAUSE_JOURNAL));
	assert_text(only_change(diff(), "up", "same"), "cause", "journal");

	host.recording->status.tells_apart[CAUSE_JOURNAL] = false;
	assert_no_data(only_change(diff(), "up", "same"), "cause");
}

static void a_caller_that_is_held_up_has_lost_time(void **state)
{
	run(60, fsyncs(200, 5 * MS, CAUSE_DISK));
	remember("{}");
	run(60, fsyncs(20, 50 * MS, CAUSE_DISK));
	assert_near(json_number(only_change(diff(), "up", "down"), "delay"), 54e9, 10e9);
}

static void one_stall_is_not_its_own_noise(void **state)
{
	struct stream usual = fsyncs(30, MS, CAUSE_DISK), stall = fsyncs(1, 0, CAUSE_FREEZE);

	run(60, usual);
	remember("{}");
	run(30, usual);
	add_call(&stall, 5 * NS_PER_SECOND);
	run(30, usual);
	assert_text(only_change(diff(), "up", "same"), "cause", "freeze");
}

static void a_hang_is_not_a_fall_in_the_load(void **state)
{
	run(60, fsyncs(30, MS, CAUSE_DISK));
	remember("{}");

	struct stuck_call call = {
		.call = { .fsid = data->fsid, .op = OP_FSYNC, .cgroup = "/db", .app = "db" },
		.since_ns = host.now.mono_ns,
	};

	for (int second = 0; second < 60; second++) {
		recording_set_stuck(host.recording, &call, 1, false,
				    host.now.mono_ns + NS_PER_SECOND);
		host_ticks(1);
	}

	const cJSON *change = item_of(diff(), "changes", 0);

	assert_true(cJSON_IsTrue(json_field(change, "stuck")));
	assert_field(change, "delay", 60e9);
}

static void changes_are_ranked_by_time_lost_across_both_metrics(void **state)
{
	run(60, fsyncs(30, MS, CAUSE_DISK), { &logs, OP_MKDIR, 30, 10 * MS, CAUSE_LOCK, 0.2 },
	    { &logs, OP_READ, 30, 90 * MS, CAUSE_DISK, 0.2 });
	remember("{}");
	run(60, fsyncs(30, 10 * MS, CAUSE_DISK), { &logs, OP_MKDIR, 30, 30 * MS, CAUSE_LOCK, 0.2 },
	    { &logs, OP_READ, 30, MS, CAUSE_DISK, 0.2 });

	const char *const order[] = { "mkdir", "fsync", "read" };

	assert_near(size_of(diff(), "changes"), 3, 0);
	for (int i = 0; i < 3; i++)
		assert_text(item_of(last_answer, "changes", i), "op", order[i]);
	assert_text(item_of(last_answer, "changes", 0), "cause", "lock");

	remember("{'where':{'op':'mkdir'},'window':60,'end':1798000060}");
	assert_text(only_change(diff_with("'where':{'op':'mkdir'}"), "up", "same"), "op", "mkdir");
	assert_near(size_of(last_answer, "uncompared"), 0, 0);
}

static void the_earlier_side_may_be_another_host(void **state)
{
	run(60, fsyncs(30, MS, CAUSE_DISK));
	remember("{}");
	host_start(2, 32 * MIB);
	logs = host_mount("/logs", "btrfs", FS_BTRFS);
	data = host_mount("/data", "ext4", FS_EXT4);
	run(60, fsyncs(30, 10 * MS, CAUSE_DISK));
	assert_text(only_change(diff(), "up", "same"), "mount", "/data");
}

static void assert_not_compared(const cJSON *answer, const char *verdict, const char *words)
{
	assert_text(answer, "verdict", verdict);
	assert_near(size_of(answer, "uncompared"), 1, 0);
	assert_non_null(strstr(json_text(item_of(answer, "uncompared", 0), "reason"), words));
}

static void what_was_not_measured_is_not_zero(void **state)
{
	struct stream renames = { &data, OP_RENAME, 30, 10 * MS, CAUSE_LOCK, 0.2 };

	host.rename_unseen = true;
	host_publish();
	run(60, fsyncs(30, MS, CAUSE_DISK));
	remember("{}");
	host.rename_unseen = false;
	host_publish();
	run(60, fsyncs(30, MS, CAUSE_DISK), renames);
	assert_not_compared(diff(), "same", "earlier side");
	assert_text(item_of(json_field(last_answer, "before"), "unmeasured", 0), "reason",
		    "no hook sees it");

	run(60, renames);
	remember("{}");
	host.rename_unseen = true;
	host_publish();
	host_ticks(60);
	assert_not_compared(diff(), "unknown", "this window");
}

static void a_side_without_a_recording_gives_no_verdict(void **state)
{
	run(60, fsyncs(30, 10 * MS, CAUSE_DISK));
	remember("{'end':1797990000}");
	assert_not_compared(diff(), "unknown", "earlier side");

	remember("{}");
	host_switch(COLLECTOR_FS, false);
	host_ticks(60);
	assert_not_compared(diff(), "unknown", "this window");
}

static void rates_are_of_the_time_that_was_measured(void **state)
{
	run(60, fsyncs(50, 5 * MS, CAUSE_DISK));
	remember("{}");
	host.type_is_off[FS_XFS] = true;
	host_publish();
	host_ticks(40);
	host.type_is_off[FS_XFS] = false;
	host_publish();
	run(20, fsyncs(50, 5 * MS, CAUSE_DISK));
	assert_text(diff(), "verdict", "same");
	assert_field(last_answer, "compared", 1);

	host_start(3, 32 * MIB);
	host_ticks(59);
	host_wait(900 * MS);
	data = host_mount("/data", "xfs", FS_XFS);
	host_tick_after(100 * MS);
	assert_not_compared(diff(), "unknown", "only a moment");
}

static void a_large_host_s_profile_fits_in_a_request(void **state)
{
	for (int i = 0; i < 100; i++) {
		char path[80];

		snprintf(path, sizeof(path), "/var/lib/volumes/%060d", i);
		data = host_mount(path, "xfs", FS_XFS);
		for (enum fs_op op = 0; op < OP_COUNT; op++)
			for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
				add_call(&(struct stream){ &data, op, .cause = cause },
					 (op + 1) * NS_PER_SECOND * 100);
	}
	host_ticks(60);
	remember("{}");
	assert_in_range(strlen(earlier), 10000, 63000);
	assert_text(diff(), "verdict", "same");
	assert_true(cJSON_IsTrue(json_field(json_field(last_answer, "before"), "truncated")));
}

static void a_wrong_profile_is_refused(void **state)
{
	assert_method_refused(&diff_method, "{}", RPC_INVALID_PARAMS, "`filesystems`");
	assert_method_refused(&diff_method, "{'against':{'filesystems':[],'start':1,'end':-1}}",
			      RPC_INVALID_PARAMS, "`end`");
	assert_method_refused(&diff_method,
			      "{'against':{'start':1,'end':2,'covered':1,'lost':0,'filesystems':"
			      "[{'mount':'/','operations':[{'op':'read','covered':1e999}]}]}}",
			      RPC_INVALID_PARAMS, "`covered`");
	assert_method_refused(&profile_method, "{'where':{'io':'direct'}}", RPC_INVALID_PARAMS,
			      "`io`");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(like_periods_show_no_change),
		TEST(latency_and_load_are_told_apart),
		TEST(the_cause_that_grew_is_named_and_not_the_largest),
		TEST(a_caller_that_is_held_up_has_lost_time),
		TEST(one_stall_is_not_its_own_noise),
		TEST(a_hang_is_not_a_fall_in_the_load),
		TEST(changes_are_ranked_by_time_lost_across_both_metrics),
		TEST(the_earlier_side_may_be_another_host),
		TEST(what_was_not_measured_is_not_zero),
		TEST(a_side_without_a_recording_gives_no_verdict),
		TEST(rates_are_of_the_time_that_was_measured),
		TEST(a_large_host_s_profile_fits_in_a_request),
		TEST(a_wrong_profile_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
