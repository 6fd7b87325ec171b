// SPDX-License-Identifier: MIT
/* The running totals, while names come and go and counts grow large. */
#include "tests/unit/model.h"

/* Each call is by a new app, in a cgroup that five of them share. */
static void churn(unsigned *serial, unsigned count)
{
	char cgroup[64], app[32];

	for (; count; count--, ++*serial) {
		snprintf(cgroup, sizeof(cgroup), "/system.slice/run-%u.scope", *serial / 5);
		snprintf(app, sizeof(app), "job%u", *serial);
		record((struct series_key){ &fs_latency_metric, fsids[0], cgroup, app, { "read" } },
		       5000);
		record((struct series_key){ &fs_bytes_metric, fsids[0], cgroup, app, { "read" } },
		       3);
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

		assert_int_equal(query_start(query, host.now, 16 * MIB, &error), 0);
		do {
			churn(&serial, 3000);
			host_tick_after(pieces == 1 ? 100000 * NS_PER_SECOND : NS_PER_SECOND);
			assert_true(store_bytes(host.recording->store) <= 4 * MIB);
		} while (query_work(query) && ++pieces);

		char *in_pieces = finish_query(query, &error);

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
	struct series_key steady = { &fs_bytes_metric, 0, "/steady", "db", { "write" } };
	unsigned serial = 0;

	start(60, 8 * MIB);
	steady.fsid = fsids[1];
	for (unsigned tick = 1; tick <= 200; tick++) {
		record(steady, 1);
		churn(&serial, 500);
		assert_true(store_bytes(host.recording->store) <= 8 * MIB);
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
	assert_true(store_series_count(host.recording->store) < 10);
	assert_true(store_bytes(host.recording->store) < MIB);
	assert_field(only_row(ask("{'metric':'fs.latency','window':'total'}")), "count", 100000);
}

static void a_burst_of_names_costs_no_lasting_one_its_total(void **state)
{
	struct series_key steady = { &fs_bytes_metric, 0, "/steady", "db", { "write" } };
	struct series_key resting = { &fs_bytes_metric, 0, "/resting", "cron", { "write" } };
	unsigned serial = 0, ticks = 0, rounds = 0;

	start(62, 4 * MIB);
	steady.fsid = resting.fsid = fsids[1];
	for (unsigned burst = 500; burst <= 32000; burst *= 2) {
		for (unsigned tick = 0; tick < 20; tick++, ticks++, rounds++) {
			record(steady, 1);
			record(resting, 1);
			host_ticks(1);
		}
		for (unsigned tick = 0; tick < 3; tick++, ticks++) {
			record(steady, 1);
			churn(&serial, burst);
			assert_true(store_bytes(host.recording->store) <= 4 * MIB);
		}

		const cJSON *answer = ask("{'metric':'fs.bytes','window':'total','by':['app'],"
					  "'where':{'op':'write'}}");

		assert_field(row_with(answer, "app", "db"), "sum", ticks);
		assert_field(row_with(answer, "app", "cron"), "sum", rounds);
	}
	assert_field(only_row(ask("{'metric':'fs.latency','window':'total'}")), "count", serial);
}

static void filesystems_that_have_gone_leave_room_for_names(void **state)
{
	struct series_key steady = { &fs_bytes_metric, 0, "/steady", "db", { "write" } };
	char cgroup[32];

	start(61, 4 * MIB);
	steady.fsid = fsids[1];
	for (unsigned mount = 1; mount <= 400; mount++) {
		struct filesystem *fs = host_mount("/scratch", "xfs", FS_XFS);

		fs->kernel_id = mount;
		snprintf(cgroup, sizeof(cgroup), "/run-%u.scope", mount);
		for (unsigned i = 0; i < 40; i++)
			record((struct series_key){ &fs_time_metric, fs->fsid, cgroup, "job",
						    .labels = { fs_op_names[i % 5],
								cause_names[i / 5] } },
			       5);
		record(steady, 1);
		host_ticks(4);
		host_unmount(fs);
		recording_forget_past(host.recording, host.now.mono_ns);
	}
	assert_field(only_row(ask("{'metric':'fs.bytes','window':'total','where':{'app':'db'}}")),
		     "sum", 400);
	assert_field(only_row(ask("{'metric':'fs.time','window':'total'}")), "sum", 400 * 40 * 5);
}

static void settings_that_have_gone_leave_the_totals(void **state)
{
	struct series_key key = { &host_settings_metric, .cgroup = "/db",
				  .labels = { "/sys/fs/cgroup/db/memory.high" } };
	char value[16];

	start(80, 8 * MIB);
	key.labels[1] = value;
	for (unsigned tick = 0; tick < 500; tick++) {
		snprintf(value, sizeof(value), "%u", tick);
		record(key, 1);
		host_ticks(1);
	}
	for (unsigned tick = 0; tick < 400; tick++) {
		record(key, 1);
		host_ticks(10);
	}
	const cJSON *row =
		only_row(ask("{'metric':'host.settings','window':'total','by':['value']}"));

	assert_string_equal(label_of(row, "value"), "499");
}

static void a_total_never_falls(void **state)
{
	const char *by_cgroup = "{'metric':'fs.bytes','window':'total','by':['cgroup']}";

	start(70, MIB);
	record((struct series_key){ &fs_bytes_metric, fsids[0], "/db", "backup", { "read" } },
	       1000);
	record((struct series_key){ &fs_bytes_metric, fsids[0], "/gone", "db", { "read" } }, 50000);
	record((struct series_key){ &fs_bytes_metric, fsids[1], "/db", "db", { "read" } }, 200000);
	for (unsigned tick = 0; tick < 400; tick++) {
		record((struct series_key){ &fs_bytes_metric, fsids[0], "/db", "db", { "write" } },
		       1);
		host_ticks(10);
		if (tick == 5) {
			struct filesystems *all = &host.recording->filesystems;

			filesystem_remove(all, filesystem_by_fsid(all, fsids[1]));
			store_forget_filesystem(host.recording->store, fsids[1]);
		}
		if (tick >= 5)
			only_row(ask("{'metric':'fs.bytes','window':'total','by':['mount']}"));
	}
	assert_field(only_row(ask("%s", by_cgroup)), "sum", 201400);
	assert_field(only_row(ask("{'metric':'fs.bytes','window':'total','by':['app']}")), "sum",
		     250400);
	assert_field(only_row(ask("{'metric':'fs.bytes','window':'total'}")), "sum", 251400);

	record((struct series_key){ &fs_bytes_metric, fsids[0], "/gone", "db", { "read" } }, 3);
	host_ticks(1);
	assert_field(row_with(ask("%s", by_cgroup), "cgroup", "/gone"), "sum", 3);
}

static void counts_outgrow_32_bits_and_sums_never_wrap(void **state)
{
	struct bucket_count full[] = { { 300, UINT32_MAX }, { 20, UINT32_MAX }, { 300, 1 } };
	struct series_key key = { &fs_latency_metric, 0, "/", "app", { "read" } };

	start(80, MIB);
	key.fsid = fsids[0];
	for (unsigned tick = 0; tick < 250; tick++) {
		store_add_histogram(host.recording->store, &key, (1ULL << 55) + 1, full,
				    ARRAY_SIZE(full));
		record((struct series_key){ &fs_bytes_metric, fsids[0], "/", "app", { "read" } },
		       1ULL << 60);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_read_history_as_it_was),
		cmocka_unit_test(short_lived_names_leave_totals_exact_and_memory_level),
		cmocka_unit_test(a_total_never_falls),
		cmocka_unit_test(a_burst_of_names_costs_no_lasting_one_its_total),
		cmocka_unit_test(filesystems_that_have_gone_leave_room_for_names),
		cmocka_unit_test(settings_that_have_gone_leave_the_totals),
		cmocka_unit_test(counts_outgrow_32_bits_and_sums_never_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
