// SPDX-License-Identifier: MIT
/* An answer about the past is qualified by how things stood then, and by nothing since. */
#include "tests/unit/incidents.h"

static double now(void)
{
	return host.now.unix_seconds;
}

static void set_type(enum fs_type type, bool on)
{
	host.type_is_off[type] = !on;
	host_publish();
}

static const char *calls_between(const char *where, double start, double end)
{
	static char params[256];

	snprintf(params, sizeof(params),
		 "{'metric':'fs.latency','where':{%s},'start':%.3f,'end':%.3f}", where, start, end);
	return params;
}

static void a_type_that_was_off_was_not_measured(void **state)
{
	host_mount("/xfs", "xfs", FS_XFS);
	host_mount("/xfs2", "xfs", FS_XFS);
	host_ticks(10);
	host_wait(300 * MS);
	set_type(FS_XFS, false);

	double off = now();

	host_tick_after(700 * MS);
	host_ticks(9);
	host_wait(300 * MS);
	set_type(FS_XFS, true);
	host_tick_after(700 * MS);
	/* At every resolution. */
	for (int round = 0; round < 3; round++) {
		assert_refused(calls_between("'mount':'/xfs'", off + 0.1, off + 9.9),
			       RPC_NOT_MEASURED, "on /xfs, because its type was off");
		assert_refused(calls_between("'fstype':'xfs'", off + 0.1, off + 9.9),
			       RPC_NOT_MEASURED, "its type was off");
		ask("%s", calls_between("'mount':'/xfs'", off - 100, now()));
		assert_near(json_number(last_answer, "covered"), now() - off + 10.3 - 10, 0.001);
		assert_flag(item_of(last_answer, "unmeasured", 0), "partial", true);

		/* The others were measured all along. */
		ask("%s", calls_between("", off - 100, now()));
		assert_near(json_number(last_answer, "covered"), now() - off + 10.3, 0.001);
		assert_int_equal(size_of(last_answer, "unmeasured"), 1);
		assert_string_equal(label_of(item_of(last_answer, "unmeasured", 0), "fstype"),
				    "xfs");

		ask_method(&why_method, "{'where':{'mount':'/xfs'},'start':%.3f,'window':9}",
			   off + 0.1);
		assert_text(last_answer, "verdict", "unknown");
		host_ticks(round ? 8000 : 700);
	}
	assert_int_equal(size_of(ask("{'metric':'fs.latency'}"), "unmeasured"), 0);
}

static void what_is_off_now_was_measured_then(void **state)
{
	host_ticks(30);

	double end = now();

	host.rename_unseen = true;
	set_type(FS_BTRFS, false);
	host_switch(COLLECTOR_FS, false);
	host_ticks(30);
	assert_field(only_row(ask("%s", calls_between("'mount':'/data'", end - 20, end))), "count",
		     0);
	assert_int_equal(size_of(last_answer, "unmeasured"), 0);
	assert_healthy(why_between(end - 20, end));
	assert_int_equal(size_of(last_answer, "unmeasured"), 0);
	assert_refused("{'metric':'fs.latency'}", RPC_NOT_MEASURED, "collector is off");
}

static void a_moment_off_within_a_tick_is_left_out(void **state)
{
	host_ticks(10);
	host_wait(200 * MS);
	host_switch(COLLECTOR_FS, false);
	host_wait(350 * MS);
	host_switch(COLLECTOR_FS, true);
	host_tick_after(450 * MS);
	host_ticks(9);
	assert_field(ask("{'metric':'fs.latency'}"), "covered", 19.65);
	assert_text(item_of(last_answer, "unmeasured", 0), "reason", "its collector was off");
	assert_field(ask("{'metric':'fs.latency','where':{'mount':'/data'}}"), "covered", 19.65);
	assert_field(ask("{'metric':'fs.latency','window':'total'}"), "covered", 19.65);
	assert_field(ask("{'metric':'fs.latency','window':9}"), "covered", 9);
	assert_field(ask("{'metric':'cpu.usage'}"), "covered", 20);
}

/* Against a list of every tenth of a second in which both the collector and the type were on. */
static void covered_matches_a_model_under_random_switching(void **state)
{
	static bool measured[5000];
	double start = now();
	bool running = true;

	for (size_t tenth = 0; tenth < ARRAY_SIZE(measured); tenth++) {
		if (!random_below(40))
			host_switch(COLLECTOR_FS, running = !running);
		if (!random_below(40))
			set_type(FS_BTRFS, host.type_is_off[FS_BTRFS]);
		measured[tenth] = running && !host.type_is_off[FS_BTRFS];
		if (tenth % 10 == 9)
			host_tick_after(100 * MS);
		else
			host_wait(100 * MS);
	}
	for (int round = 0; round < 300; round++) {
		unsigned first = random_below(490),
			 seconds = 1 + random_below(round % 2 ? 4 : 500 - first);
		const char *params =
			calls_between("'mount':'/data'", start + first, start + first + seconds);
		unsigned tenths = 0;

		for (unsigned i = 10 * first; i < 10 * (first + seconds); i++)
			tenths += measured[i];
		if (tenths)
			assert_near(json_number(ask("%s", params), "covered"), tenths / 10.0,
				    0.001);
		else if (!measured[10 * first - !!first] && !measured[10 * (first + seconds)])
			assert_refused(params, RPC_NOT_MEASURED, "off");
	}
}

static void endless_switching_takes_bounded_memory_and_says_so(void **state)
{
	for (int turn = 0; turn < 3000; turn++) {
		host_switch(COLLECTOR_FS, turn % 2);
		host_ticks(1);
	}
	assert_true(host.recording->coverage.running.changes[COLLECTOR_FS].length < 16384);
	assert_field(ask("{'metric':'fs.latency','window':'total'}"), "covered", 1500);
	ask("%s", calls_between("", now() - 2500, now() - 2400));
	assert_field(last_answer, "covered", 50);
	assert_non_null(
		strstr(json_text(item_of(last_answer, "unmeasured", 0), "reason"), "too often"));
}

static struct filesystem *mount_again(const struct filesystem *old, size_t disk)
{
	struct filesystem *fs = mount_on(old->mount, disk);

	memcpy(fs->uuid, old->uuid, sizeof(fs->uuid));
	return fs;
}

static void a_stall_is_found_after_its_filesystem_is_mounted_again(void **state)
{
	run(20, reads(300, 200 * US));
	run(10, reads(20, 40 * MS));
	host_unmount(data);
	host_ticks(5);

	uint32_t first = data->fsid;

	data = mount_again(data, 0);
	run(10, reads(300, 200 * US));
	ask_method(&why_method, "{'where':{'mount':'/data'}}");
	assert_int_equal(atoi(json_text(only_finding(last_answer, "threshold", "disk"), "fsid")),
			 first);
	assert_int_equal(size_of(last_answer, "filesystems"), 2);
	assert_field(last_answer, "covered", 40);
	assert_int_equal(
		size_of(ask_method(&slow_method, "{'where':{'mount':'/data'},'limit':999}"),
			"calls"),
		200);
	assert_field(only_row(ask("{'metric':'fs.latency','where':{'mount':'/data'}}")), "count",
		     9200);
	assert_field(only_row(ask("{'metric':'fs.latency','not':{'mount':'/data'}}")), "count", 0);

	/* The totals are those of the mount that is there now. */
	ask("{'metric':'fs.latency','where':{'mount':'/data'},'window':'total'}");
	assert_field(only_row(last_answer), "count", 3000);
	assert_int_equal(size_of(last_answer, "filesystems"), 1);
	assert_int_equal(
		size_of(ask_method(&mounts_method, "{'where':{'mount':'/data'}}"), "filesystems"),
		1);
}

static void another_filesystem_at_the_path_is_never_added_in(void **state)
{
	run(10, reads(20, 40 * MS));

	double end = now();

	host_unmount(data);
	host_ticks(2);
	data = mount_on("/data", 0);
	run(10, reads(300, 200 * US));
	assert_field(only_row(ask("{'metric':'fs.latency','where':{'mount':'/data'}}")), "count",
		     3000);
	assert_no_data(item_of(last_answer, "filesystems", 0), "unmounted_at");
	assert_healthy(ask_method(&why_method, "{'where':{'mount':'/data'}}"));

	/* A span that ends before it came is about the one that was there then. */
	assert_field(only_row(ask("%s", calls_between("'mount':'/data'", end - 60, end + 1))),
		     "count", 200);
	assert_int_equal(size_of(last_answer, "filesystems"), 1);
	assert_field(item_of(last_answer, "filesystems", 0), "unmounted_at", end);
	only_finding(ask_method(&why_method, "{'where':{'mount':'/data'},'end':%.3f}", end + 1),
		     "threshold", "disk");
}

static void a_path_leads_to_what_was_on_top_at_the_time(void **state)
{
	struct load beneath = reads(1, 200 * US), on_top = reads(1000, 200 * US);
	double start = now();

	run(10, beneath);
	on_top.fs = mount_on("/data", 1);
	run(10, beneath, on_top);
	host_unmount((struct filesystem *)on_top.fs);
	run(10, beneath);
	for (int third = 0; third < 3; third++)
		assert_field(
			only_row(ask("%s", calls_between("'mount':'/data'", start + 10 * third + 1,
							 start + 10 * third + 9))),
			"count", third == 1 ? 8000 : 8);
}

static void each_mount_brings_its_disk_for_its_own_time(void **state)
{
	struct series_key on_sda = { &block_size_metric, .labels = { "sda", "write" } };
	struct series_key on_sdb = { &block_size_metric, .labels = { "sdb", "write" } };

	for (uint64_t size = 1; size <= 4; size *= 4) {
		record(on_sda, size);
		record(on_sdb, 2 * size);
		host_ticks(5);
		if (size == 1) {
			host_unmount(data);
			mount_again(data, 1);
		}
	}
	assert_field(only_row(ask("{'metric':'block.size','where':{'mount':'/data'}}")), "sum",
		     1 + 8);
}

static void two_recordings_answer_independently(void **state)
{
	run(10, reads(20, 40 * MS));

	struct simulated_host first = host;

	host = (struct simulated_host){ 0 };
	start(state);
	host_switch(COLLECTOR_BLOCK, false);
	run(20, reads(7, 200 * US));
	for (int round = 0; round < 4; round++) {
		struct simulated_host other = host;
		bool is_first = round % 2;

		assert_field(only_row(ask("{'metric':'fs.latency','where':{'mount':'/data'}}")),
			     "count", is_first ? 200 : 140);
		assert_text(why(60), "verdict", is_first ? "slow" : "healthy");
		assert_int_equal(size_of(ask_method(&slow_method, "{}"), "calls"),
				 is_first ? 100 : 0);
		assert_text(
			item_of(ask_method(&status_method, "{}"), "collectors", COLLECTOR_BLOCK),
			"state", is_first ? "on" : "off");
		host = first;
		first = other;
	}
	recording_free(first.recording);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop_host)
	const struct CMUnitTest tests[] = {
		TEST(a_type_that_was_off_was_not_measured),
		TEST(what_is_off_now_was_measured_then),
		TEST(a_moment_off_within_a_tick_is_left_out),
		TEST(covered_matches_a_model_under_random_switching),
		TEST(endless_switching_takes_bounded_memory_and_says_so),
		TEST(a_stall_is_found_after_its_filesystem_is_mounted_again),
		TEST(another_filesystem_at_the_path_is_never_added_in),
		TEST(a_path_leads_to_what_was_on_top_at_the_time),
		TEST(each_mount_brings_its_disk_for_its_own_time),
		TEST(two_recordings_answer_independently),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
