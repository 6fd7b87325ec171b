// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "daemon/collectors/xfs/stats.h"

#define ALL_BUT_BYTES                                                                              \
	"extent_alloc 3 33 4 44\n"                                                                 \
	"abt 0 0 0 0\n"                                                                            \
	"dir 63 62 30 1\n"                                                                         \
	"trans 2 111 0\n"                                                                          \
	"ig 46 0 0 46 0 46 0\n"                                                                    \
	"log 8 80 0 4294967295 9\n"                                                                \
	"push_ail 114 5 6 15 0 0 0 0 0 7\n"                                                        \
	"rw 44 48\n"                                                                               \
	"buf 1 32 355 380 1 29 0 0 28\n"                                                           \
	"gc xpc 77\n"

static const char whole[] = ALL_BUT_BYTES "xpc 131072 303104 18446744073709551615";

static struct xfs_stats parsed(void)
{
	struct xfs_stats stats;

	assert_true(xfs_stats_parse(&stats, whole, strlen(whole)));
	return stats;
}

static void stats_are_found_by_their_line_and_column(void **state)
{
	struct xfs_stats stats = parsed();

	assert_int_equal(stats.values[XFS_STAT_write_calls], 44);
	assert_int_equal(stats.values[XFS_STAT_read_calls], 48);
	assert_int_equal(stats.values[XFS_STAT_log_forces], UINT32_MAX);
	assert_int_equal(stats.values[XFS_STAT_ail_log_forces], 7);
	assert_int_equal(stats.values[XFS_STAT_delalloc_bytes], 131072);
	assert_int_equal(stats.values[XFS_STAT_read_bytes], UINT64_MAX);
}

static void a_text_that_lacks_a_stat_is_refused(void **state)
{
	static const char *const texts[] = {
		"",
		ALL_BUT_BYTES,
		ALL_BUT_BYTES "xpc 1 2",
		ALL_BUT_BYTES "xpc 1 2 -3",
		ALL_BUT_BYTES "xpc 1 2 3x",
		ALL_BUT_BYTES "xpc 1 2 18446744073709551616",
	};
	struct xfs_stats stats;

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
		assert_false(xfs_stats_parse(&stats, texts[i], strlen(texts[i])));
}

static void a_wrap_loses_nothing(void **state)
{
	struct xfs_stats before = parsed(), after = before, increase;

	after.values[XFS_STAT_log_forces] = 12;
	after.values[XFS_STAT_write_bytes] += 1ULL << 33;
	assert_true(xfs_stats_increase(&increase, &before, &after));
	assert_int_equal(increase.values[XFS_STAT_log_forces], 13);
	assert_int_equal(increase.values[XFS_STAT_write_bytes], 1ULL << 33);
	assert_int_equal(increase.values[XFS_STAT_read_calls], 0);
}

static void a_clear_is_no_wrap_for_any_stat(void **state)
{
	struct xfs_stats before = parsed(), after = { 0 }, increase;

	after.values[XFS_STAT_log_forces] = 12;
	after.values[XFS_STAT_write_calls] = 50;
	assert_false(xfs_stats_increase(&increase, &before, &after));
	assert_memory_equal(&increase, &after, sizeof(after));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stats_are_found_by_their_line_and_column),
		cmocka_unit_test(a_text_that_lacks_a_stat_is_refused),
		cmocka_unit_test(a_wrap_loses_nothing),
		cmocka_unit_test(a_clear_is_no_wrap_for_any_stat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
