// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* NOLINTBEGIN(bugprone-suspicious-include): the unit tests link the daemon, not the client. */
#include "client/lib/format.c"
#include "client/lib/moment.c"
#include "client/lib/shorten.c"
#include "client/lib/text.c"
/* NOLINTEND(bugprone-suspicious-include) */

static uint64_t moment_of(const char *text, const char *now_text)
{
	double now, moment;

	assert_true(parse_moment(now_text, 0, &now));
	assert_true(parse_moment(text, now, &moment));
	return (uint64_t)moment;
}

static void a_time_of_day_is_the_last_time_it_was_that(void **state)
{
	static const struct {
		const char *now, *text, *meant;
	} cases[] = {
		{ "2026-07-01T14:05:00-04:00", "14:05", "2026-07-01T14:05:00-04:00" },
		{ "2026-07-01T14:04:59-04:00", "14:05", "2026-06-30T14:05:00-04:00" },
		{ "2026-01-01T00:10:00-05:00", "23:59:30", "2025-12-31T23:59:30-05:00" },
		/* The clocks go back, and 01:30 comes twice. */
		{ "2026-11-01T01:10:00-05:00", "1:30", "2026-11-01T01:30:00-04:00" },
		{ "2026-11-01T09:00:00-05:00", "1:30", "2026-11-01T01:30:00-05:00" },
		/* They go forward, and 02:30 never comes. */
		{ "2026-03-08T09:00:00-04:00", "02:30", "2026-03-07T02:30:00-05:00" },
	};

	setenv("TZ", "EST5EDT,M3.2.0,M11.1.0", 1);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(moment_of(cases[i].text, cases[i].now),
				 moment_of(cases[i].meant, "now"));
}

static void times_are_read_as_logs_write_them(void **state)
{
	static const char now[] = "2027-01-02T10:00:00-05:00";
	static const struct {
		const char *text, *meant;
	} cases[] = {
		{ "yesterday 03:00", "2027-01-01T03:00:00-05:00" },
		{ "03:00 Yesterday", "2027-01-01T03:00:00-05:00" },
		{ "yesterday", "2027-01-01T00:00:00-05:00" },
		{ "today 09:15:01", "2027-01-02T09:15:01-05:00" },
		{ "2 hours ago", "2027-01-02T08:00:00-05:00" },
		{ "1h 30min ago", "2027-01-02T08:30:00-05:00" },
		{ "Dec 26 08:29:30", "2026-12-26T08:29:30-05:00" },
		{ "Jan  2 08:29:30", "2027-01-02T08:29:30-05:00" },
		{ "2026-12-26 08:29:30.123 UTC", "2026-12-26T08:29:30Z" },
		{ "2026-12-26 08:29:30,123", "2026-12-26T08:29:30-05:00" },
		{ "2026-12-26 08:29:30.123 +01", "2026-12-26T07:29:30Z" },
		{ "2026/12/26 08:29:30", "2026-12-26T08:29:30-05:00" },
		{ "26 Dec 2026 08:29:30.123", "2026-12-26T08:29:30-05:00" },
		{ "Sat 2026-12-26 08:29:30 EST", "2026-12-26T08:29:30-05:00" },
		{ "Sat Dec 26 08:29:30 UTC 2026", "2026-12-26T08:29:30Z" },
		{ "2026-11-01 01:30 EDT", "2026-11-01T05:30:00Z" },
		{ "2026-11-01 01:30 EST", "2026-11-01T06:30:00Z" },
		{ "14:00 UTC", "2027-01-02T14:00:00Z" },
		{ "16:00 UTC", "2027-01-01T16:00:00Z" },
	};
	static const char *const refused[] = {
		"",
		"ago",
		"2 ago",
		"Dec",
		"Dec 32",
		"Feb 30 10:00",
		"Mon 2026-12-26",
		"Sat",
		"10:00 11:00",
		"today yesterday",
		"UTC",
		"2026",
		"2026-12-26 08:29 CET",
		"2026-07-01 08:29 EST",
		"2026-13-01",
		"2026-00-10",
		"2026-12-00",
	};
	double moment;

	setenv("TZ", "EST5EDT,M3.2.0,M11.1.0", 1);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(moment_of(cases[i].text, now), moment_of(cases[i].meant, "now"));
	assert_int_equal(moment_of("2026-12-26 08:29:30 UTC", now), 1798273770);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (parse_moment(refused[i], 1798000000, &moment))
			fail_msg("\"%s\" was taken for a time", refused[i]);
}

static void shortened_names_stay_apart(void **state)
{
	enum {
		COUNT = 60,
		WIDTH = 16
	};
	char *names[COUNT];

	for (int i = 0; i < COUNT; i++)
		names[i] = xasprintf(
			"/var/lib/kubelet/pods/日本%d/volumes/csi/claim-%d/and/more/mount",
			i / 2 % 6, i / 12);
	shorten_names(names, COUNT, WIDTH);
	for (int i = 0; i < COUNT; i++) {
		assert_in_range(text_width(names[i]), 1, WIDTH);
		for (int k = 0; k < i; k++)
			assert_int_equal(!strcmp(names[i], names[k]), i / 2 == k / 2);
	}
	for (int i = 0; i < COUNT; i++)
		free(names[i]);
	names[0] = xstrdup("/srv/a/long/way/to/data (unmounted)");
	shorten_names(names, 1, 24);
	assert_string_equal(names[0], "/sr...o/data (unmounted)");
	free(names[0]);
	names[0] = xstrdup("tar -cf /backup/all.tar /srv");
	shorten_names(names, 1, 12);
	assert_string_equal(names[0], "tar -cf /b..");
	free(names[0]);
}

static void fitted_text_is_inert_and_fills_its_width(void **state)
{
	static const char *const pieces[] = { "a",       "/",    "é",    "日",
					      "e\u0301", "\033", "\xff", "\u202e" };
	unsigned seed = 1;

	for (int round = 0; round < 5000; round++) {
		size_t width = (size_t)rand_r(&seed) % 40;
		char *text = xstrdup("");

		for (int left = rand_r(&seed) % 30; left; left--)
			text_append(&text, "%s",
				    pieces[(size_t)rand_r(&seed) % ARRAY_SIZE(pieces)]);

		char *safe = text_safe(text), *fitted = text_fit(text, width);
		char *again = text_safe(fitted);

		assert_string_equal(again, fitted);
		if (text_width(safe) <= width)
			assert_string_equal(fitted, safe);
		else
			assert_in_range(text_width(fitted), width ? width - 1 : 0, width);
		free(again);
		free(fitted);
		free(safe);
		free(text);
	}
}

static void rounding_never_gives_none_or_all(void **state)
{
	assert_string_equal(format_value(0.00001, "ratio").text, "<0.01%");
	assert_string_equal(format_value(0.99999, "ratio").text, ">99.99%");
	assert_string_equal(format_value(1, "ratio").text, "100%");
	assert_string_equal(format_rate(0.001, "count").text, "<0.01/s");
	assert_string_equal(format_rate(0, "count").text, "0/s");
	assert_string_equal(format_value(NAN, "count").text, "-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_of_day_is_the_last_time_it_was_that),
		cmocka_unit_test(times_are_read_as_logs_write_them),
		cmocka_unit_test(shortened_names_stay_apart),
		cmocka_unit_test(fitted_text_is_inert_and_fills_its_width),
		cmocka_unit_test(rounding_never_gives_none_or_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
