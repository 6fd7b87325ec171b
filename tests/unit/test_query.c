// SPDX-License-Identifier: MIT
/* What each parameter of a query does, and what an answer admits to not knowing. */
#include <stdio.h>

#include "tests/unit/answers.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SHORT_ID "0123456789ab"
#define UID "2c48913c-b29f-11e7-9350-020968147796"
#define SLICE_UID "2c48913c_b29f_11e7_9350_020968147796"

static struct filesystem *root, *data;

static int start(void **state)
{
	host_start(1, 32 * MIB);
	root = host_mount("/", "ext4", FS_EXT4);
	data = host_mount("/data", "xfs", FS_XFS);
	put_on_disk(root, 0);
	put_on_disk(data, 1);
	put_on_disk(host_mount("/fast", "xfs", FS_XFS), 2);
	host_mount("/proc", "proc", FS_TYPE_NONE);
	filesystem_add_point(data, "/srv/db", "/db", 0, host.now.mono_ns);
	return 0;
}

static void transfer(const struct filesystem *fs, const char *op, const char *cgroup, uint64_t size)
{
	record((struct series_key){ &fs_bytes_metric, fs->fsid, cgroup, "app", { op } }, size);
}

static double bytes_where(const char *conditions)
{
	return json_number(only_row(ask("{'metric':'fs.bytes',%s}", conditions)), "sum");
}

static void filters_pick_series(void **state)
{
	transfer(root, "read", "/system.slice/a.service", 1);
	transfer(data, "read", "/system.slice/docker-" ID ".scope", 2);
	transfer(data, "write", "/a*b", 4);
	transfer(data, "write", "/axb", 8);
	host_ticks(1);
	assert_near(bytes_where("'where':{'mount':'/data'}"), 14, 0);
	assert_near(bytes_where("'where':{'mount':'/srv//db/'}"), 14, 0);
	assert_near(bytes_where("'where':{'mount':'/srv/*'}"), 14, 0);
	assert_near(bytes_where("'where':{'mount':['/','/data'],'op':'read'}"), 3, 0);
	assert_near(bytes_where("'not':{'mount':'/srv/db'}"), 1, 0);
	assert_near(bytes_where("'not':{'mount':['/srv/*','/absent']}"), 15, 0);
	assert_near(bytes_where("'where':{'fstype':'xfs'},'not':{'op':'w*'}"), 2, 0);
	assert_near(bytes_where("'where':{'cgroup':'/a*b'}"), 12, 0);
	assert_near(bytes_where("'where':{'cgroup':'/a\\\\*b'}"), 4, 0);
	assert_near(bytes_where("'where':{'unit':'a.service'}"), 1, 0);
	assert_near(bytes_where("'where':{'container':'" ID "'}"), 2, 0);
	assert_near(bytes_where("'where':{'app':'nobody'}"), 0, 0);
	assert_field(only_row(ask("{'metric':'fs.bytes','where':{'fsid':%u}}", root->fsid)), "sum",
		     1);
}

static void cgroups_give_their_unit_pod_and_container(void **state)
{
	static const char *const cases[][4] = {
		{ "/", "", "", "" },
		{ "/system.slice", "", "", "" },
		{ "/init.scope", "init.scope", "", "" },
		{ "/system.slice/system-getty.slice/getty@tty1.service", "getty@tty1.service", "",
		  "" },
		{ "/system.slice/systemd-udevd.service/udev", "systemd-udevd.service", "", "" },
		{ "/system.slice/_cpu.service", "cpu.service", "", "" },
		{ "/system.slice/podman.service", "podman.service", "", "" },
		{ "/user.slice/user-1.slice/user@1.service/app.slice/x.service", "user@1.service",
		  "", "" },
		{ "/system.slice/docker-" ID ".scope/init.scope", "docker-" ID ".scope", "",
		  SHORT_ID },
		{ "/docker/" ID "/system.slice/inner.service", "", "", SHORT_ID },
		{ "/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", "",
		  SHORT_ID },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "",
		  "" },
		{ "/libpod_parent/libpod-" ID, "", "", SHORT_ID },
		{ "/machine.slice/machine-libpod_pod_" ID ".slice", "", SHORT_ID, "" },
		{ "/lxc.payload.web/system.slice", "", "", "web" },
		{ "/kubepods/burstable/pod" UID "/" ID, "", UID, SHORT_ID },
		{ "/kubepods/pod" UID "/crio-" ID, "", UID, SHORT_ID },
		{ "/kubepods/pod0123456789abcdef0123456789abcdef", "",
		  "0123456789abcdef0123456789abcdef", "" },
		{ "/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-conmon-" ID ".scope",
		  "crio-conmon-" ID ".scope", UID, "" },
		{ "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SLICE_UID
		  ".slice/cri-containerd-" ID ".scope",
		  "cri-containerd-" ID ".scope", UID, SHORT_ID },
		{ "/system.slice/containerd.service/kubepods-pod" SLICE_UID
		  ".slice:cri-containerd:" ID,
		  "containerd.service", UID, SHORT_ID },
		{ LABEL_OTHER, LABEL_OTHER, LABEL_OTHER, LABEL_OTHER },
	};
	struct label_buffer buffer;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (int k = 0; k < 3; k++)
			assert_string_equal(
				label_value_of(host.recording,
					       &(struct series_key){ .cgroup = cases[i][0] },
					       LABEL_UNIT + k, &buffer),
				cases[i][1 + k]);
}

static void bad_parameters_name_the_remedy(void **state)
{
	static const char *const cases[][2] = {
		{ "'windw':1", "window" },
		{ "'where':{'opp':'read'}", "op, io" },
		{ "'where':{'op':'sync'}", "read, write" },
		{ "'not':{'op':'x*'}", "read, write" },
		{ "'where':{'op':[]}", "empty list" },
		{ "'where':{'op':7}", "string" },
		{ "'where':[]", "object" },
		{ "'by':['disk']", "container" },
		{ "'by':[1]", "list of labels" },
		{ "'by':7", "list of labels" },
		{ "'window':0", "above 0" },
		{ "'window':'5m'", "seconds" },
		{ "'window':1e999", "up to" },
		{ "'window':'total','end':5", "leave out" },
		{ "'window':'total','step':5", "leave out" },
		{ "'window':1,'start':1,'end':2", "leave one out" },
		{ "'start':2,'end':1", "before" },
		{ "'start':1798000000000", "in seconds" },
		{ "'step':-1", "above 0" },
		{ "'after':'yesterday'", "cursor" },
		{ "'after':'1-1','window':5", "leave out" },
		{ "'over':5", "histogram" },
		{ "'buckets':1", "true or false" },
		{ "'sort':'p99'", "sum, rate" },
		{ "'limit':0", "at least 1" },
		{ "'limit':1.5", "whole" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *params = xasprintf("{'metric':'fs.bytes',%s}", cases[i][0]);

		assert_refused(params, RPC_INVALID_PARAMS, cases[i][1]);
		free(params);
	}
	assert_refused("{}", RPC_INVALID_PARAMS, "`metric`");
	assert_refused("{'metric':'fs.byte'}", RPC_INVALID_PARAMS, "fs.bytes");
}

static void a_mistake_is_never_answered_with_zeros(void **state)
{
	host_ticks(5);
	assert_refused("{'metric':'fs.bytes','where':{'mount':'/dtaa'}}", RPC_NOT_MOUNTED, "/data");
	assert_refused("{'metric':'fs.bytes','where':{'mount':'/data/some/file'}}", RPC_NOT_MOUNTED,
		       "nearest: /data)");
	assert_refused("{'metric':'fs.bytes','where':{'mount':'/x*'}}", RPC_NOT_MOUNTED, "matches");
	assert_refused("{'metric':'fs.bytes','where':{'fstype':'ext5'}}", RPC_NOT_MOUNTED,
		       "matches");
	assert_refused("{'metric':'fs.bytes','where':{'mount':'/proc'}}", RPC_NOT_MEASURED,
		       "on /proc, because its type has no hooks");
	assert_refused("{'metric':'ext4.stats','where':{'mount':'/data'},'by':['stat']}",
		       RPC_NOT_MEASURED, "not ext4");
	assert_refused("{'metric':'block.size','where':{'disk':'sdz'}}", RPC_INVALID_PARAMS, "sdb");
	assert_refused("{'metric':'block.size','where':{'mount':'/fast'}}", RPC_NOT_MEASURED,
		       "zram0");
	assert_refused("{'metric':'block.size','where':{'mount':'/proc'}}", RPC_NOT_MEASURED,
		       "no disk");
	host.recording->status.collectors[COLLECTOR_FS].attribution = false;
	transfer(data, "read", "", 1);
	host_ticks(1);
	assert_refused("{'metric':'fs.bytes','where':{'app':'db'}}", RPC_NOT_MEASURED,
		       "attribution");
	assert_refused("{'metric':'fs.bytes','not':{'app':'db'}}", RPC_NOT_MEASURED, "attribution");
	assert_string_equal(
		label_of(only_row(ask("{'metric':'fs.bytes','by':['cgroup']}")), "cgroup"), "");
}

static void what_is_left_out_is_listed(void **state)
{
	host_ticks(1);
	assert_int_equal(size_of(ask("{'metric':'fs.bytes'}"), "unmeasured"), 0);
	assert_int_equal(size_of(ask("{'metric':'ext4.stats','by':['stat']}"), "unmeasured"), 0);

	const cJSON *answer = ask("{'metric':'fs.bytes','where':{'mount':['/','/proc']}}");

	assert_string_equal(label_of(item_of(answer, "unmeasured", 0), "fstype"), "proc");
	host.rename_unseen = true;
	host_publish();
	answer = ask("{'metric':'fs.latency'}");
	assert_int_equal(size_of(answer, "unmeasured"), 2);
	assert_string_equal(label_of(item_of(answer, "unmeasured", 1), "fstype"), "xfs");
	assert_string_equal(label_of(item_of(answer, "unmeasured", 1), "op"), "rename");
	assert_int_equal(
		size_of(ask("{'metric':'fs.latency','where':{'op':'read'}}"), "unmeasured"), 0);
	assert_refused("{'metric':'fs.latency','where':{'op':'rename'}}", RPC_NOT_MEASURED,
		       "op rename on / or the other");
}

static void covered_is_the_time_really_measured(void **state)
{
	assert_no_data(only_row(ask("{'metric':'fs.bytes'}")), "sum");
	host_ticks(10);

	struct filesystem *late = host_mount("/late", "ext4", FS_EXT4);

	transfer(late, "read", "/", 100);
	host_ticks(4);
	host_unmount(late);
	host_ticks(6);
	assert_field(ask("{'metric':'fs.bytes'}"), "covered", 20);
	assert_field(only_row(ask("{'metric':'fs.bytes','where':{'mount':'/late'}}")), "rate", 25);
	assert_no_data(only_row(ask("{'metric':'fs.bytes','where':{'mount':'/late'},'window':5}")),
		       "sum");

	/* A new filesystem on the same mount point inherits nothing. */
	host_mount("/late", "xfs", FS_XFS);
	host_ticks(1);
	assert_near(bytes_where("'where':{'mount':'/late'}"), 0, 0);

	host_switch(COLLECTOR_FS, false);
	host_ticks(19);

	const cJSON *answer = ask("{'metric':'fs.bytes','step':10}");

	assert_field(answer, "covered", 21);
	assert_int_equal(size_of(answer, "unmeasured"), 1);
	assert_int_equal(size_of(only_row(answer), "points"), 6);
	assert_no_data(item_of(only_row(answer), "points", 1), "sum");
	assert_field(item_of(only_row(answer), "points", 2), "sum", 0);
	assert_field(item_of(only_row(answer), "points", 3), "sum", 100);
	assert_no_data(item_of(only_row(answer), "points", 5), "sum");
	assert_refused("{'metric':'fs.bytes','window':10}", RPC_NOT_MEASURED, "collector is off");
}

static void a_late_tick_is_one_long_point(void **state)
{
	host_ticks(5);
	transfer(data, "read", "/", 610);
	host_tick_after(61 * NS_PER_SECOND);
	host_ticks(2);

	const cJSON *row = only_row(ask("{'metric':'fs.bytes','window':10,'step':1}"));

	assert_int_equal(size_of(row, "points"), 3);
	assert_field(item_of(row, "points", 0), "covered", 61);
	assert_field(item_of(row, "points", 0), "rate", 10);
}

static void gauges_give_the_last_value_and_the_highest(void **state)
{
	for (uint64_t value = 3; value; value--) {
		for (const struct metric *const *metric =
			     (const struct metric *[]){ &fs_stuck_metric, &fs_stuck_age_metric,
							NULL };
		     *metric; metric++) {
			record((struct series_key){ *metric, root->fsid, .labels = { "read" } },
			       value);
			record((struct series_key){ *metric, data->fsid, .labels = { "read" } },
			       10);
		}
		host_ticks(1);
	}
	assert_field(only_row(ask("{'metric':'fs.stuck'}")), "value", 11);
	assert_field(only_row(last_answer), "max", 13);
	assert_field(only_row(ask("{'metric':'fs.stuck_age'}")), "value", 10);
	for (int round = 0; round < 3; round++) {
		host_ticks(round ? 5000 : 1);
		assert_field(
			only_row(ask("{'metric':'fs.stuck','window':20000,'where':{'mount':'/'}}")),
			"value", 0);
		assert_field(only_row(last_answer), "max", 3);
	}
	host_ticks(115);
	record((struct series_key){ &fs_stuck_metric, root->fsid, .labels = { "read" } }, 2);
	host_ticks(1);
	assert_field(only_row(ask("{'metric':'fs.stuck','window':'total'}")), "value", 2);
}

static void ratios_are_null_when_idle_and_zero_when_all_missed(void **state)
{
	host_ticks(1);
	assert_no_data(only_row(ask("{'metric':'dcache.hit_ratio'}")), "value");
	record((struct series_key){ &dcache_lookups_metric, root->fsid, "/", "cold", { "miss" } },
	       4);
	record((struct series_key){ &dcache_lookups_metric, root->fsid, "/", "warm", { "hit" } },
	       2);
	record(
		(struct series_key){
			&dcache_lookups_metric, root->fsid, "/", "warm", { "hit_absent" } },
		1);
	record((struct series_key){ &dcache_lookups_metric, root->fsid, "/", "warm", { "miss" } },
	       1);
	host_ticks(1);
	assert_field(only_row(ask("{'metric':'dcache.hit_ratio'}")), "value", 0.375);

	const cJSON *answer = ask("{'metric':'dcache.hit_ratio','by':['app'],'sort':'value'}");

	assert_field(item_of(answer, "rows", 0), "value", 0.75);
	assert_field(item_of(answer, "rows", 1), "value", 0);
}

static void distinct_values_are_never_added_up(void **state)
{
	host_ticks(1);
	assert_refused("{'metric':'ext4.stats'}", RPC_INVALID_PARAMS, "group by `stat`");
	assert_refused("{'metric':'ext4.stats','where':{'stat':'*'}}", RPC_INVALID_PARAMS, "stat");
	assert_string_equal(
		json_text(ask("{'metric':'ext4.stats','where':{'stat':'journal_bytes'}}"), "unit"),
		"bytes");
}

static void sizes_read_as_their_upper_edge(void **state)
{
	record((struct series_key){ &block_size_metric, .labels = { "sdb", "write" } }, 4096);
	record((struct series_key){ &block_size_metric, .labels = { "sdb", "write" } }, 4608);
	record((struct series_key){ &block_size_metric, .labels = { "sda", "flush" } }, 0);
	record((struct series_key){ &self_lost_metric, .labels = { "block", "full" } }, 3);
	record((struct series_key){ &self_lost_metric, .labels = { "fs", "skipped" } }, 40);
	host_ticks(1);

	const cJSON *row =
		only_row(ask("{'metric':'block.size','where':{'mount':'/srv/db'},'over':4096}"));

	assert_field(row, "p50", 4096);
	assert_field(row, "max", 4608);
	assert_field(row, "over_edge", 4096);
	assert_field(row, "over_share", 0.5);
	assert_field(last_answer, "lost", 3);
	assert_field(only_row(ask("{'metric':'block.size','not':{'mount':'/data'}}")), "max", 0);
	assert_string_equal(label_of(item_of(last_answer, "unmeasured", 0), "disk"), "zram0");
}

static void a_mount_inherits_nothing_from_its_disks_name(void **state)
{
	const struct series_key write = { &block_size_metric, .labels = { "sdb", "write" } };

	host_ticks(122);
	record(write, 512);
	host_ticks(1);

	struct filesystem *volume = host_mount("/volume", "ext4", FS_EXT4);

	put_on_disk(volume, 1);
	record(write, 4096);
	host_ticks(4);
	host_unmount(volume);
	record(write, 65536);
	host_ticks(200);
	assert_field(
		only_row(ask("{'metric':'block.size','where':{'mount':'/volume'},'window':500}")),
		"sum", 4096);
	assert_field(last_answer, "covered", 4);
	assert_no_data(only_row(ask("{'metric':'block.size','where':{'mount':'/volume'}}")), "sum");
	assert_field(only_row(ask("{'metric':'block.size','where':{'disk':'sdb'},'window':500}")),
		     "sum", 512 + 4096 + 65536);
}

static void rows_are_sorted_and_limited(void **state)
{
	char cgroup[32];

	for (unsigned i = 0; i < 2003; i++) {
		snprintf(cgroup, sizeof(cgroup), "/\"\n\\%04u", i * 37 % 2003);
		transfer(data, "read", cgroup, 1 + i * 37 % 2003);
	}
	host_ticks(600);

	const cJSON *answer = ask("{'metric':'fs.bytes','window':600,'by':['cgroup']}");
	const cJSON *row;
	unsigned expected = 1;

	cJSON_ArrayForEach (row, json_field(answer, "rows"))
		assert_int_equal(json_number(row, "sum"), expected++);
	assert_int_equal(expected, 2004);
	answer = ask("{'metric':'fs.bytes','window':600,'by':['cgroup'],'sort':'sum','limit':2,'"
		     "step':1}");
	assert_true(cJSON_IsTrue(json_field(answer, "truncated")));
	assert_string_equal(label_of(item_of(answer, "rows", 1), "cgroup"), "/\"\n\\2001");
	assert_near(sum_over(item_of(answer, "rows", 0), "points", "sum"), 2003, 0);
	assert_refused("{'metric':'fs.bytes','window':600,'by':['cgroup'],'step':1}", RPC_LIMIT,
		       "`limit`");
	assert_refused(
		"{'metric':'fs.bytes','window':400,'start':1797999999,'by':['cgroup'],'step':2}",
		RPC_LIMIT, "`limit`");
	assert_refused("{'metric':'fs.bytes','start':0,'step':1}", RPC_LIMIT, "points");
}

static void a_cursor_of_another_run_starts_over(void **state)
{
	host_ticks(100);

	char *cursor = xstrdup(json_text(ask("{'metric':'fs.bytes'}"), "cursor"));

	assert_string_equal(json_text(ask("{'metric':'fs.bytes','after':'%s'}", cursor), "cursor"),
			    cursor);
	assert_no_data(only_row(last_answer), "sum");
	host_start(2, MIB);
	transfer(host_mount("/", "ext4", FS_EXT4), "read", "/", 9);
	host_ticks(3);
	assert_field(only_row(ask("{'metric':'fs.bytes','after':'%s'}", cursor)), "sum", 9);
	assert_true(cJSON_IsTrue(json_field(last_answer, "restarted")));
	free(cursor);
}

static void times_from_an_answer_give_the_same_span(void **state)
{
	for (unsigned tick = 0; tick < 20; tick++) {
		transfer(data, "read", "/", 1ULL << tick);
		host_tick_after(NS_PER_SECOND + 3123456);
	}

	const cJSON *answer = ask("{'metric':'fs.bytes','window':5}");
	double start = json_number(answer, "start");

	assert_field(only_row(ask("{'metric':'fs.bytes','start':%.3f,'window':2}", start)), "sum",
		     3 << 15);
	assert_field(only_row(ask("{'metric':'fs.bytes','start':%.3f}", start)), "sum", 31 << 15);
	assert_field(only_row(ask("{'metric':'fs.bytes','end':%.3f}", start)), "sum",
		     (1 << 15) - 1);
	assert_no_data(only_row(ask("{'metric':'fs.bytes','start':%.3f}", start + 100)), "sum");
	assert_no_data(only_row(ask("{'metric':'fs.bytes','end':%.3f}", start - 100)), "sum");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, start)
	const struct CMUnitTest tests[] = {
		TEST(filters_pick_series),
		TEST(cgroups_give_their_unit_pod_and_container),
		TEST(bad_parameters_name_the_remedy),
		TEST(a_mistake_is_never_answered_with_zeros),
		TEST(what_is_left_out_is_listed),
		TEST(covered_is_the_time_really_measured),
		TEST(a_late_tick_is_one_long_point),
		TEST(gauges_give_the_last_value_and_the_highest),
		TEST(ratios_are_null_when_idle_and_zero_when_all_missed),
		TEST(distinct_values_are_never_added_up),
		TEST(sizes_read_as_their_upper_edge),
		TEST(a_mount_inherits_nothing_from_its_disks_name),
		TEST(rows_are_sorted_and_limited),
		TEST(a_cursor_of_another_run_starts_over),
		TEST(times_from_an_answer_give_the_same_span),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
