// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "proto/label.h"
#include "proto/memory.h"

static void only_what_must_is_escaped(void **state)
{
	static const char *const cases[][2] = {
		{ "/srv/caf\u00e9 \"1\"\n", "/srv/caf\u00e9 \"1\"\n" },
		{ "dev-disk-by\\x2duuid", "dev-disk-by\\x2duuid" },
		{ "\xff", "\\xff" },
		{ "\\xff", "\\x5cxff" },
		{ "(other)", "\\x28other)" },
		{ "(other)s", "(other)s" },
		{ "\xc0\xaf", "\\xc0\\xaf" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "cut\xe2\x82", "cut\\xe2\\x82" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *label = label_from_name(cases[i][0]);

		assert_string_equal(label, cases[i][1]);
		free(label);
	}
}

static void any_name_comes_back_from_valid_utf8(void **state)
{
	static const char *const parts[] = { "\\",   "x",    "5c",   "28",      "ff", "\\x",
					     "\xff", "\xc3", "\xa9", "(other)", "a" };
	unsigned seed = 1;

	for (int round = 0; round < 50000; round++) {
		char name[64] = "";
		char *end = name;

		for (int count = rand_r(&seed) % 8; count; count--)
			end = stpcpy(end, parts[(size_t)rand_r(&seed) % ARRAY_SIZE(parts)]);

		char *label = label_from_name(name);
		char *back = label_to_name(label);

		assert_int_equal(utf8_valid_length(label), strlen(label));
		assert_string_not_equal(label, LABEL_OTHER);
		assert_string_equal(back, name);
		free(label);
		free(back);
	}
}

static void stars_match_anything(void **state)
{
	assert_true(label_matches("*", ""));
	assert_true(label_matches("/system*.service", "/system.slice/etcd.service"));
	assert_true(label_matches("*ab*c", "aabxbc"));
	assert_false(label_matches("a*b", "abc"));
	assert_false(label_matches("a?c", "abc"));
	assert_true(label_matches("a\\*", "a*"));
	assert_false(label_matches("a\\*", "ab"));
	assert_true(pattern_has_wildcard("a\\**"));
	assert_false(pattern_has_wildcard("a\\*"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_must_is_escaped),
		cmocka_unit_test(any_name_comes_back_from_valid_utf8),
		cmocka_unit_test(stars_match_anything),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
