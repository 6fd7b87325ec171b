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
	struct call_log log = { .budget_bytes = SIZE_MAX };

	fill(&log, 1);
	assert_int_equal(rank_of(0), -1);
	for (size_t i = 0; i < CALLS; i++) {
		bool latest = i >= CALLS - CALL_LOG_LATEST;
		int rank = rank_of(i);

		assert_int_equal(kept[i], latest || (rank >= 0 && rank < CALL_LOG_LONGEST));
		assert_int_equal(call_log_numbered(&log, i) != NULL, latest);
		assert_true(kept[i] || call_log_is_thinned(&log, (int64_t)given[i].end_ns - 1));
	}
	assert_false(call_log_is_thinned(&log, (int64_t)given[CALLS - 1].end_ns));
	call_log_clear(&log);
}

static void over_budget_the_runners_up_go_first(void **state)
{
	struct call_log roomy = { .budget_bytes = 600 << 10 }, tight = { .budget_bytes = 50 << 10 };

	fill(&roomy, 2);
	assert_in_range(roomy.older_bytes, 590 << 10, 600 << 10);
	for (size_t i = 0; i < CALLS; i++)
		assert_true(kept[i] || rank_of(i) != 0);
	fill(&tight, 2);
	assert_in_range(tight.older_bytes, 1, 50 << 10);
	assert_true(kept[CALLS - CALL_LOG_LATEST]);
	call_log_clear(&roomy);
	call_log_clear(&tight);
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
		cmocka_unit_test(a_stuck_call_is_one_episode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
