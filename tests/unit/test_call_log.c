// SPDX-License-Identifier: MIT
/* What the log of single calls keeps, held to a list of everything that it was given. */
#include "daemon/recording/stuck_list.h"
#include "tests/unit/answers.h"

#define FILESYSTEMS 3
#define CALLS 30000

static struct call_record given[CALLS];
static bool kept[CALLS];

/* Bursts and lulls over more than a day. The tid is the call's index. */
static void fill(struct call_log *log, uint64_t seed)
{
	uint64_t now_ns = NS_PER_SECOND;

	host.random = seed;
	for (uint32_t i = 0; i < CALLS; i++) {
		now_ns += random_below(20) ? NS_PER_MS : random_below(140 * NS_PER_SECOND);
		given[i] = (struct call_record){
			.call = { .fsid = 1 + random_below(FILESYSTEMS), .tid = i, .path = "/a/b" },
			.end_ns = now_ns - random_below(NS_PER_SECOND / 2),
			.duration_ns = random_below(1 << 30) * CALLS + i,
		};
		call_log_add(log, &given[i]);
	}
	call_log_expire(log, now_ns);
	memset(kept, 0, sizeof(kept));
	for (const struct call_record *record = call_log_first(log); record;
	     record = call_log_next(record)) {
		assert_string_equal(record->call.path, "/a/b");
		assert_int_equal(record->duration_ns, given[record->call.tid].duration_ns);
		kept[record->call.tid] = true;
	}
}

/* How many of its filesystem and period are longer; -1 when that period is over a day old. */
static int rank_of(size_t index)
{
	uint64_t period = given[index].end_ns / CALL_LOG_PERIOD_NS;
	int rank = 0;

	if ((period + 1) * CALL_LOG_PERIOD_NS + CALL_LOG_SPAN_NS <= given[CALLS - 1].end_ns)
		return -1;
	for (size_t i = index > 1000 ? index - 1000 : 0; i < CALLS && i < index + 1000; i++)
		rank += given[i].end_ns / CALL_LOG_PERIOD_NS == period &&
			given[i].call.fsid == given[index].call.fsid &&
			given[i].duration_ns > given[index].duration_ns;
	return rank;
}

static void the_latest_and_each_periods_longest_stay(void **state)
{
	struct call_log log = { .budget_bytes = 4 * MIB };

	fill(&log, 1);
	assert_int_equal(rank_of(0), -1);
	assert_false(kept[0]);
	assert_in_range(log.older_bytes, 2 * MIB, 4 * MIB);
	for (size_t i = 0; i < CALLS; i++) {
		bool latest = i >= CALLS - CALL_LOG_LATEST;

		assert_true(kept[i] || !(latest || rank_of(i) == 0));
		assert_int_equal(call_log_numbered(&log, i) != NULL, latest);
		assert_true(kept[i] || call_log_is_thinned(&log, (int64_t)given[i].end_ns - 1));
	}
	assert_false(call_log_is_thinned(&log, (int64_t)given[CALLS - 1].end_ns));
	call_log_clear(&log);
}

static void over_budget_the_runners_up_go_first(void **state)
{
	struct call_log roomy = { .budget_bytes = 800 << 10 }, tight = { .budget_bytes = 50 << 10 };

	fill(&roomy, 2);
	assert_in_range(roomy.older_bytes, 590 << 10, 800 << 10);
	for (size_t i = 0; i < CALLS; i++)
		assert_true(kept[i] || rank_of(i) != 0);
	fill(&tight, 2);
	assert_in_range(tight.older_bytes, 1, 50 << 10);
	assert_true(kept[CALLS - CALL_LOG_LATEST]);
	call_log_clear(&roomy);
	call_log_clear(&tight);
}

static void add_slow(const struct filesystem *fs, const char *app, uint64_t duration_ms)
{
	recording_add_slow_call(
		host.recording,
		&(struct call_record){
			.call = { fs->fsid, OP_READ, .path = "/a/b", .cgroup = "/", .app = app },
			.end_ns = host.now.mono_ns,
			.duration_ns = duration_ms * NS_PER_MS + random_below(NS_PER_MS),
		});
}

static int slow_calls_of(const char *where)
{
	return size_of(ask_method(&slow_method, "{'window':99999,'limit':99999,'where':%s}", where),
		       "calls");
}

/* The flood's calls are the longer ones, and it has had a day to fill the log. */
static void a_flood_pushes_out_no_other_filesystem_or_app(void **state)
{
	host_start(3, MIB);

	const struct filesystem *flooded = host_mount("/always", "nfs", FS_NFS);
	const struct filesystem *other = host_mount("/data", "ext4", FS_EXT4);

	for (unsigned i = 0; i < 23 * 3600 / 5; i++, host_wait(5 * NS_PER_SECOND))
		add_slow(flooded, "flood", 500);
	for (unsigned i = 0; i < 1103; i++, host_wait(10 * NS_PER_MS)) {
		add_slow(other, i < 3 ? "culprit" : "victim", i < 3 ? 10 : 50);
		if (i < 37)
			add_slow(flooded, "bystander", 10);
	}
	for (unsigned i = 0; i < 100 * 300; i++, host_wait(NS_PER_SECOND / 300))
		add_slow(flooded, "flood", 500);
	host_ticks(1);
	assert_int_equal(slow_calls_of("{'mount':'/data'}"), 1103);
	assert_int_equal(slow_calls_of("{'app':'bystander'}"), 37);
	assert_in_range(slow_calls_of("{'app':'flood'}"), 23 * 30 * CALL_LOG_LONGEST, 20000);
	assert_true(cJSON_IsTrue(json_field(last_answer, "thinned")));
}

#define CROWD 4500

/* A crowd on one filesystem, with that many names. One younger call is on it, one on another. */
static void hang_crowd(unsigned names)
{
	static struct stuck_call calls[CROWD + 2];
	static char apps[CROWD][16];

	host_start(4, MIB);

	uint32_t crowded = host_mount("/crowded", "ext4", FS_EXT4)->fsid;
	uint32_t other = host_mount("/other", "ext4", FS_EXT4)->fsid;

	host_ticks(9);
	for (uint32_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (i < CROWD)
			snprintf(apps[i], sizeof(apps[i]), "crowd%u", i % names);
		calls[i] = (struct stuck_call){
			.call = { i == CROWD + 1 ? other : crowded, OP_WRITE, .tid = 1 + i,
				  .cgroup = "/", .app = i < CROWD ? apps[i] : "late" },
			.since_ns = host.now.mono_ns - 5 * NS_PER_SECOND + i,
		};
	}
	for (int tick = 0; tick < 2; tick++, host_ticks(1))
		recording_set_stuck(host.recording, calls, ARRAY_SIZE(calls), false,
				    host.now.mono_ns);
	assert_in_range(host.recording->stuck_calls.now_count, STUCK_LISTED, STUCK_LISTED + 1);
	assert_int_equal(host.recording->stuck_calls.ended.count, 0);

	const cJSON *gauges = ask("{'metric':'fs.stuck','by':['mount']}");

	assert_field(row_with(gauges, "mount", "/crowded"), "value", CROWD + 1);
	assert_field(row_with(gauges, "mount", "/other"), "value", 1);
}

static void assert_stuck(const char *params, int count, int listed, bool exact)
{
	const cJSON *answer = ask_method(&stuck_method, "%s", params);

	assert_field(answer, "count", count);
	assert_int_equal(size_of(answer, "calls"), listed);
	assert_int_equal(cJSON_IsTrue(json_field(answer, "exact")), exact);
	assert_int_equal(cJSON_IsTrue(json_field(answer, "truncated")), listed < count || !exact);
}

static void a_crowd_of_stuck_tasks_hides_nobody_and_is_counted(void **state)
{
	hang_crowd(1);
	assert_stuck("{'where':{'mount':'/other'}}", 1, 1, true);
	assert_stuck("{'where':{'app':'late'}}", 2, 2, true);
	assert_stuck("{'where':{'app':'crowd0'}}", CROWD, 1000, true);
	assert_stuck("{'limit':3}", CROWD + 2, 3, true);
	assert_string_equal(json_text(item_of(last_answer, "calls", 1), "app"), "late");
	assert_string_equal(json_text(item_of(last_answer, "calls", 2), "mount"), "/other");

	const cJSON *why = ask_method(&why_method, "{'where':{'mount':'/crowded'}}");

	assert_field(json_field(item_of(why, "findings", 0), "stuck"), "count", CROWD + 1);
}

static void too_many_stuck_apps_are_folded_and_marked(void **state)
{
	hang_crowd(CROWD);
	assert_stuck("{}", CROWD + 2, 1000, true);
	assert_stuck("{'where':{'mount':'/other'}}", 1, 1, true);
	assert_stuck("{'where':{'app':'crowd4499'}}", 0, 0, false);
}

static struct stuck_list stuck = { .ended.budget_bytes = MIB };

static size_t stuck_between(int64_t start, int64_t end, uint64_t *longest_ns)
{
	struct stuck_calls found =
		stuck_calls_during(&stuck, (struct period){ start * (int64_t)NS_PER_SECOND,
							    end * (int64_t)NS_PER_SECOND });

	*longest_ns = found.count ? found.calls[0]->duration_ns : 0;
	free(found.calls);
	return found.count;
}

static void a_stuck_call_is_one_episode(void **state)
{
	struct stuck_call first = { .call.tid = 7, .since_ns = 10 * NS_PER_SECOND };
	struct stuck_call second = { .call.tid = 7, .since_ns = 30 * NS_PER_SECOND };
	uint64_t longest_ns;

	/* A truncated list misses it in every other tick. */
	for (uint64_t now = 11; now <= 21; now++)
		stuck_list_update(&stuck, &first, now % 2, true, now * NS_PER_SECOND);
	stuck_list_update(&stuck, &second, 1, false, 32 * NS_PER_SECOND);

	assert_int_equal(stuck_between(0, 40, &longest_ns), 2);
	assert_int_equal(longest_ns, 11 * NS_PER_SECOND);
	assert_int_equal(stuck_between(14, 15, &longest_ns), 1);
	assert_int_equal(stuck_between(0, 10, &longest_ns), 0);
	assert_int_equal(stuck_between(22, 30, &longest_ns), 0);
	stuck_list_clear(&stuck);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_latest_and_each_periods_longest_stay),
		cmocka_unit_test(over_budget_the_runners_up_go_first),
		cmocka_unit_test(a_flood_pushes_out_no_other_filesystem_or_app),
		cmocka_unit_test(a_crowd_of_stuck_tasks_hides_nobody_and_is_counted),
		cmocka_unit_test(too_many_stuck_apps_are_folded_and_marked),
		cmocka_unit_test(a_stuck_call_is_one_episode),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
