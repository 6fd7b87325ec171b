// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "proto/memory.h"

static void assert_prints(cJSON *value, const char *expected)
{
	char *text = json_print_exact(value);

	assert_string_equal(text, expected);
	free(text);
	cJSON_Delete(value);
}

static void numbers_keep_their_digits(void **state)
{
	static const char text[] =
		"{\"a1\":\"2 \\\"3\\\\\",\"b\":[18446744073709551615,-0.10,1E+3],"
		"\"c\":{\"d\":9000000000000001,\"e\":true}}";
	cJSON *value = json_parse_exact(text, strlen(text));

	assert_string_equal(json_number_text(json_field(value, "b")->child),
			    "18446744073709551615");
	assert_prints(value, text);
}

static void what_is_not_json_is_refused(void **state)
{
	static const char *const cases[] = {
		"",         "{",           "{} x",          "{}{}", "[1,]",
		"01",       "[1.]",        "[-.5]",         "[1e]", "\"a\tb\"",
		"[\x01 1]", "\"\\u00zz\"", "\"a\\u0000b\"",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (json_parse_exact(cases[i], strlen(cases[i])))
			fail_msg("%s was accepted", cases[i]);
	assert_null(json_parse_exact("{}\0", 3));
}

static void only_the_given_length_is_read(void **state)
{
	assert_prints(json_parse_exact("1234", 2), "12");
	assert_prints(json_parse_exact(" [] \r\nrest", 6), "[]");
}

static void fields_are_whole_or_null(void **state)
{
	cJSON *object = cJSON_CreateObject();

	json_add_u64(object, "zero", 0);
	json_add_u64(object, "most", UINT64_MAX);
	json_add_text(object, "none", NULL);
	json_add_time(object, "never", 0);
	json_add_time(object, "time", 1798000000.1236);
	assert_true(json_number(object, "zero") == 0);
	assert_true(isnan(json_number(object, "ZERO")));
	assert_null(json_field(object, "none"));
	assert_null(json_text(object, "most"));
	assert_prints(object, "{\"zero\":0,\"most\":18446744073709551615,\"none\":null,\"never\":"
			      "null,\"time\":1798000000.124}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_keep_their_digits),
		cmocka_unit_test(what_is_not_json_is_refused),
		cmocka_unit_test(only_the_given_length_is_read),
		cmocka_unit_test(fields_are_whole_or_null),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
