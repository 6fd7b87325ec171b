// SPDX-License-Identifier: MIT
/* The order of sacrifice, under loads of names and of filesystems. */
#include <sys/param.h>

#include "daemon/recording/store/history.h"
#include "tests/unit/answers.h"

#define CGROUPS 230
#define NAMES 170
#define BUDGET (8 * MIB)

static uint32_t fsid;

static void start(uint64_t budget)
{
	host_start(1, budget);
	fsid = host_mount("/data", "ext4", FS_EXT4)->fsid;
}

static void call_by(const char *cgroup, const char *app, uint64_t duration_ns)
{
	record((struct series_key){ &fs_latency_metric, fsid, cgroup, app, { "read" } },
	       duration_ns);
	record((struct series_key){ &fs_bytes_metric, fsid, cgroup, app, { "read" } }, 1);
}

static void tick_within_budget(void)
{
	host_ticks(1);
	assert_true(store_bytes(host.recording->store) <= store_budget(host.recording->store));
}

static double total(const char *conditions)
{
	return sum_over(ask("{'metric':'fs.bytes','window':'total',%s}", conditions), "rows",
			"sum");
}

static void pairs_go_before_their_names_and_totals(void **state)
{
	static unsigned calls_of_name[NAMES];
	char cgroup[16], app[16];

	start(BUDGET);
	for (unsigned tick = 1; tick <= 300; tick++) {
		for (unsigned i = 0; i < 3 * CGROUPS; i++) {
			uint64_t name = random_below(NAMES);

			snprintf(cgroup, sizeof(cgroup), "/%u", i % CGROUPS);
			snprintf(app, sizeof(app), "name%u", (unsigned)name);
			call_by(cgroup, app, 5000);
			calls_of_name[name]++;
		}
		tick_within_budget();
		if (tick % 50)
			continue;
		assert_near(total("'where':{'cgroup':'/7'}"), 3 * tick, 0);
		assert_near(total("'where':{'app':'name7'}"), calls_of_name[7], 0);
		assert_near(total("'not':{'app':'name7'}"), 3 * CGROUPS * tick - calls_of_name[7],
			    0);
		assert_near(total("'by':['unit']"), 3 * CGROUPS * tick, 0);
	}
	double in_pairs = total("'by':['cgroup','app']");

	assert_near(in_pairs + json_number(last_answer, "unattributed"), 3 * CGROUPS * 300, 0);
	assert_field(ask("{'metric':'fs.bytes','window':300,'step':1}"), "step", 1);
	assert_field(only_row(last_answer), "sum", 3 * CGROUPS * 300);
	assert_field(only_row(ask("{'metric':'fs.bytes','window':300,'where':{'cgroup':'/7'}}")),
		     "sum", 900);
	assert_int_equal(store_take_sacrifices(host.recording->store) & ~SACRIFICE_WHO,
			 SACRIFICE_RUNNING_NAMES | SACRIFICE_BRIEF_NAMES);
}

static void short_jobs_fold_before_a_lasting_or_a_slow_one(void **state)
{
	char name[32];

	start(2 * MIB);
	for (unsigned tick = 0; tick < 600; tick++) {
		for (unsigned job = 0; job < 100; job++) {
			snprintf(name, sizeof(name), "/job%u-%u", tick, job);
			call_by(name, name + 1, tick == 20 && !job ? NS_PER_SECOND : 5000);
		}
		/* It is idle for longer than the jobs are remembered. */
		if (tick % 100 < 10)
			call_by("/pod", "db", 5000);
		tick_within_budget();
	}

	const cJSON *answer = ask("{'metric':'fs.latency','window':600,'by':['cgroup']}");

	assert_near(sum_over(answer, "rows", "count"), 60060, 0);
	assert_field(row_with(answer, "cgroup", "/pod"), "count", 60);
	assert_field(row_with(answer, "cgroup", "/job20-0"), "count", 1);
	assert_field(row_with(answer, "cgroup", LABEL_OTHER), "count",
		     json_number(answer, "unattributed"));
	assert_near(total("'where':{'cgroup':'/pod'}"), 60, 0);
}

/* The totals alone are over the budget. Returns how many steps of them are left. */
static size_t steps_kept(unsigned names_in_a_tick)
{
	char name[32];
	size_t steps = 0;

	start(128 << 10);
	for (unsigned tick = 0; tick < 900; tick++) {
		for (unsigned i = 0; i < 60; i++) {
			snprintf(name, sizeof(name), "/%u-%u", names_in_a_tick ? tick : 0,
				 i % MAX(names_in_a_tick, 1));
			call_by(name, name + 1, 1000 + random_below(NS_PER_MS));
		}
		host_ticks(1);
	}
	assert_true(store_take_sacrifices(host.recording->store) & SACRIFICE_STEPS);
	for (size_t i = 0; i < LEVEL_COUNT; i++)
		steps += host.recording->store->levels[i].count;
	return steps;
}

static void no_load_of_names_shortens_the_totals(void **state)
{
	size_t without_names = steps_kept(0);

	assert_in_range(without_names, 200, 690);
	/* A series' number and `unattributed` can take a byte more. */
	assert_in_range(steps_kept(60), without_names * 99 / 100, without_names);
}

static struct filesystem *mount_and_unmount(const char *fstype, enum fs_type type)
{
	struct filesystem *fs = host_mount("/brief", fstype, type);

	fs->kernel_id = type == FS_TYPE_NONE ? 0 : fs->fsid;
	host_wait(NS_PER_US);
	host_unmount(fs);
	return fs;
}

static void a_storm_of_mounts_evicts_no_other_filesystem(void **state)
{
	const struct filesystems *all;

	start(MIB);
	all = &host.recording->filesystems;

	uint32_t ext4 = mount_and_unmount("ext4", FS_EXT4)->fsid;

	for (unsigned i = 0; i < 3000; i++)
		mount_and_unmount("tmpfs", FS_TYPE_NONE);

	uint32_t first_fuse = mount_and_unmount("fuse", FS_FUSE)->fsid;

	for (unsigned i = 0; i < 300; i++)
		mount_and_unmount("fuse", FS_FUSE);
	recording_forget_past(host.recording, host.now.mono_ns);
	assert_non_null(filesystem_by_fsid(all, ext4));
	assert_null(filesystem_by_fsid(all, first_fuse));
	assert_non_null(filesystem_by_fsid(all, all->last_fsid));
	assert_int_equal(all->count, 1 + MIB / (16 << 10));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pairs_go_before_their_names_and_totals),
		cmocka_unit_test(short_jobs_fold_before_a_lasting_or_a_slow_one),
		cmocka_unit_test(no_load_of_names_shortens_the_totals),
		cmocka_unit_test(a_storm_of_mounts_evicts_no_other_filesystem),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
