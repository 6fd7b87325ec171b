// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "proto/memory.h"
#include "proto/units.h"

struct spelling {
	const char *text;
	uint64_t value;
};

static void durations_take_the_usual_spellings(void **state)
{
	static const struct spelling cases[] = {
		{ "90s", 90000000000 },
		{ "1.5m", 90000000000 },
		{ "5min", 300000000000 },
		{ "10ms", 10000000 },
		{ "500us", 500000 },
		{ "500\u00b5s", 500000 },
		{ "500\u03bcs", 500000 },
		{ "1h30m", 5400000000000 },
		{ " 1 h 30 min ", 5400000000000 },
		{ "10MS", 10000000 },
		{ "10\u00a0ms", 10000000 },
		{ ".5s", 500000000 },
		{ "0.1s", 100000000 },
		{ "2 days", 172800000000000 },
		{ "7", 7000000000 },
		{ "0s", 0 },
		{ "1.0000000005s", 1000000001 },
		{ "18446744073709551615ns", UINT64_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t ns = 1;

		if (!parse_duration(cases[i].text, NS_PER_SECOND, &ns) || ns != cases[i].value)
			fail_msg("%s gave %ju", cases[i].text, (uintmax_t)ns);
	}
}

static void doubtful_durations_are_refused(void **state)
{
	static const char *const cases[] = {
		"",
		" ",
		"s",
		"-1s",
		"1,5s",
		"1..5s",
		"1.2.3s",
		"1e3s",
		"0x10s",
		"nan",
		"5 parsecs",
		"1h30",
		"30m1h",
		"1s1s",
		"1 2",
		"10ms!",
		"18446744073709551616ns",
		"999999d",
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (parse_duration(cases[i], NS_PER_SECOND, &ns))
			fail_msg("%s was accepted", cases[i]);
	assert_false(parse_duration("10", 0, &ns));
}

static void sizes_are_in_powers_of_1024(void **state)
{
	static const struct spelling cases[] = {
		{ "4096", 4096 },         { "4096 bytes", 4096 }, { "4k", 4096 },
		{ "32M", 32 << 20 },      { "32MiB", 32 << 20 },  { "32mb", 32 << 20 },
		{ "1.5 GB", 3ULL << 29 }, { "1Ti", 1ULL << 40 },
	};
	uint64_t bytes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!parse_size(cases[i].text, &bytes) || bytes != cases[i].value)
			fail_msg("%s gave %ju", cases[i].text, (uintmax_t)bytes);
	assert_false(parse_size("1M1K", &bytes));
	assert_false(parse_size("32ms", &bytes));
	assert_false(parse_size("16384PiB", &bytes));
}

static void figures_have_three_digits(void **state)
{
	assert_string_equal(format_duration(0).text, "0ns");
	assert_string_equal(format_duration(850).text, "850ns");
	assert_string_equal(format_duration(9996).text, "10.0us");
	assert_string_equal(format_duration(999600).text, "1.00ms");
	assert_string_equal(format_duration(1.8e6).text, "1.80ms");
	assert_string_equal(format_duration(59.96e9).text, "1.00min");
	assert_string_equal(format_duration(-2e9).text, "-2.00s");
	assert_string_equal(format_duration(NAN).text, "-");
	assert_string_equal(format_size(512).text, "512B");
	assert_string_equal(format_size(4096).text, "4.00KiB");
	assert_string_equal(format_count(37).text, "37");
	assert_string_equal(format_count(12345).text, "12.3k");
	assert_string_equal(format_count(0.002).text, "0.002");
}

static void exact_texts_read_back(void **state)
{
	uint64_t back = 0;

	assert_string_equal(exact_duration(1500 * NS_PER_MS).text, "1500ms");
	assert_string_equal(exact_size(32 << 20).text, "32MiB");
	for (uint64_t value = 1, i = 0; value < UINT64_MAX / 10; value *= 2 + i++ % 9) {
		assert_true(parse_duration(exact_duration(value).text, 0, &back));
		assert_int_equal(back, value);
		assert_true(parse_size(exact_size(value).text, &back));
		assert_int_equal(back, value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_take_the_usual_spellings),
		cmocka_unit_test(doubtful_durations_are_refused),
		cmocka_unit_test(sizes_are_in_powers_of_1024),
		cmocka_unit_test(figures_have_three_digits),
		cmocka_unit_test(exact_texts_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
