// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/config.h"
#include "proto/memory.h"
#include "proto/units.h"

static struct config *parse(const char *text)
{
	char *problem = NULL;
	struct config *config = config_parse("test.conf", text, strlen(text), &problem);

	if (!config)
		fail_msg("%s", problem);
	return config;
}

static void general_keys_yield_to_particular_ones_in_any_order(void **state)
{
	struct config *config = parse("[slow]\nfsync = 50ms\ndefault = 1s\nread = 0\n"
				      "[block]\nattribution = on\n[daemon]\nattribution = off\n");

	assert_int_equal(config->measuring.slow_ns[OP_FSYNC], 50 * NS_PER_MS);
	assert_int_equal(config->measuring.slow_ns[OP_WRITE], NS_PER_SECOND);
	assert_int_equal(config->measuring.slow_ns[OP_READ], 0);
	assert_true(config->measuring.collectors[COLLECTOR_BLOCK].attribution);
	assert_false(config->measuring.collectors[COLLECTOR_FS].attribution);
	config_free(config);
}

static void a_threshold_is_set_even_at_its_default_value(void **state)
{
	struct config *one = parse("[slow]\nfsync = 10ms\n");
	struct config *all = parse("[slow]\ndefault = 10ms\n");

	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		assert_int_equal(one->measuring.slow_is_set[op], op == OP_FSYNC);
		assert_true(all->measuring.slow_is_set[op]);
	}
	config_free(one);
	config_free(all);
}

static void comment_marks_stay_in_paths(void **state)
{
	struct config *config =
		parse("[daemon]\nsocket = /run/a#b;c # here\nhost_root = '/a #b';x\n"
		      "rows = 7#seven\nhistory = 1M;per/host\n");

	assert_string_equal(config->socket, "/run/a#b;c");
	assert_string_equal(config->host_root, "/a #b");
	assert_int_equal(config->rows, 7);
	assert_int_equal(config->history_bytes, 1 << 20);
	config_free(config);
}

static void lists_of_patterns_are_split(void **state)
{
	static const char *const cases[][2] = {
		{ "postgres*  mysqld\t/system.slice/etcd*",
		  "postgres*|mysqld|/system.slice/etcd*|" },
		{ "a, b,c # d", "a|b|c|" },
		{ "\"postgres* mysqld\"", "postgres*|mysqld|" },
		{ "firefox \"Web Content\" 'a # b'", "firefox|Web Content|a # b|" },
		{ "\"Web Content\"", "Web Content|Web|Content|" },
		{ "\"Web Content\",", "Web Content|" },
		{ "\"Isolated *\"", "Isolated *|" },
		{ "bob's kworker/0:1 a=b", "bob's|kworker/0:1|a=b|" },
		{ "systemd-journald", "systemd-journal|" },
		{ "a\ng = b", "a|b|" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = xasprintf("[apps]\ng = %s", cases[i][0]);
		struct config *config = parse(text);
		char joined[128] = "";
		char *end = joined;

		assert_int_equal(config->app_count, 1);
		for (size_t p = 0; p < config->apps[0].pattern_count; p++)
			end = stpcpy(stpcpy(end, config->apps[0].patterns[p]), "|");
		assert_string_equal(joined, cases[i][1]);
		config_free(config);
		free(text);
	}
}

static void long_lines_are_read_whole(void **state)
{
	char *text = xasprintf("#%5000s rows\n[apps]\ng%3000s= first%5000s last\n", "", "", "");
	struct config *config = parse(text);

	assert_int_equal(config->apps[0].pattern_count, 2);
	assert_string_equal(config->apps[0].patterns[1], "last");
	config_free(config);
	free(text);
}

static void mistakes_name_their_line_and_remedy(void **state)
{
	static const char *const cases[][3] = {
		{ "rows = 1", ":1: ", "put a line such as [daemon] above it" },
		{ "\r\n\r\n[deamon]", ":3: unknown section \"deamon\"", "daemon" },
		{ "[daemon", ":1: ", "closing bracket" },
		{ "[daemon] rows = 1", ":1: ", "a line of its own" },
		{ "[daemon]\nrows", ":2: ", "key = value" },
		{ "[daemon]\nrow = 1", ":2: unknown [daemon] key \"row\"", "rows" },
		{ "[daemon]\nrows =", ":2: rows has no value", "1 to 65536" },
		{ "[daemon]\nrows = 0", ":2: rows cannot be \"0\"", "1 to 65536" },
		{ "[daemon]\nrows = 4294967297", ":2: ", "1 to 65536" },
		{ "[daemon]\nrows = 4.096", ":2: ", "whole number" },
		{ "[daemon]\nhistory = 32", ":2: ", "with its unit, from 64KiB" },
		{ "[daemon]\nhooks = uprobe", ":2: ", "auto, fentry, kprobe, syscall" },
		{ "[daemon]\nsocket = iolens.sock", ":2: ", "absolute path" },
		{ "[fs]\nenabled = maybe", ":2: ", "on or off" },
		{ "[self]\nenabled = no", ":2: ", "cannot be turned off" },
		{ "[filesystems]\nntfs = off", ":2: ", "ext4, xfs" },
		{ "[slow]\nfsync = 50", ":2: ", "with its unit" },
		{ "[slow]\nfsync = 1,5s", ":2: ", "1.5s" },
		{ "[slow]\n# \xb5\nfsync = 5\xb5s", ":3: ", "save the file as UTF-8" },
		{ "[apps]\ng =", ":2: ", "list process names" },
		{ "[apps]\ng = a \"b", ":2: ", "not closed" },
		{ "[apps]\n(other) = a", ":2: ", "another name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *problem = NULL;

		assert_null(config_parse("test.conf", cases[i][0], strlen(cases[i][0]), &problem));
		if (strncmp(problem, "test.conf:", 10) != 0 || !strstr(problem, cases[i][1]) ||
		    !strstr(problem, cases[i][2]))
			fail_msg("%s gave %s", cases[i][0], problem);
		free(problem);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(general_keys_yield_to_particular_ones_in_any_order),
		cmocka_unit_test(a_threshold_is_set_even_at_its_default_value),
		cmocka_unit_test(comment_marks_stay_in_paths),
		cmocka_unit_test(lists_of_patterns_are_split),
		cmocka_unit_test(long_lines_are_read_whole),
		cmocka_unit_test(mistakes_name_their_line_and_remedy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
