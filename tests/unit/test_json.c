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
#include "proto/json_writer.h"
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
	static const char expected[] =
		"{\"zero\":0,\"most\":18446744073709551615,\"none\":null,\"never\":null,"
		"\"time\":1798000000.124,\"list\":[-1.5,2.0,{},\"{\",\"\\\"\\n\\u001b\"]}";
	struct buffer out = { 0 };

	json_open_object(&out, NULL);
	json_put_u64(&out, "zero", 0);
	json_put_u64(&out, "most", UINT64_MAX);
	json_put_text(&out, "none", NULL);
	json_put_time(&out, "never", 0);
	json_put_time(&out, "time", 1798000000.1236);
	json_open_list(&out, "list");
	json_put_rounded(&out, NULL, -1.5004);
	json_put_fraction(&out, NULL, 2);
	json_open_object(&out, NULL);
	json_close_object(&out);
	json_put_text(&out, NULL, "{");
	json_put_text(&out, NULL, "\"\n\033");
	json_close_list(&out);
	json_close_object(&out);

	cJSON *object = json_parse_exact(out.data, out.length);

	assert_int_equal(out.length, strlen(expected));
	assert_memory_equal(out.data, expected, out.length);
	assert_true(json_number(object, "zero") == 0);
	assert_true(isnan(json_number(object, "ZERO")));
	assert_null(json_field(object, "none"));
	assert_null(json_text(object, "most"));
	assert_prints(object, expected);
	buffer_release(&out);
}

static void a_fault_is_named_before_parsing(void **state)
{
	static const struct {
		const char *text;
		enum json_fault fault;
	} cases[] = {
		{ "[[1],{\"[[[\":2}]", JSON_SOUND }, { "[[[]]]", JSON_TOO_DEEP },
		{ "[\"\\u0000\"]", JSON_HOLDS_NUL }, { "[\"\\\\u0000\"]", JSON_SOUND },
		{ "[1.]", JSON_MALFORMED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(json_check(cases[i].text, strlen(cases[i].text), 2),
				 cases[i].fault);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_keep_their_digits),
		cmocka_unit_test(what_is_not_json_is_refused),
		cmocka_unit_test(only_the_given_length_is_read),
		cmocka_unit_test(fields_are_whole_or_null),
		cmocka_unit_test(a_fault_is_named_before_parsing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
