// SPDX-License-Identifier: MIT
/* An indexed list gives what a search from its start would. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/lib/join.h"
#include "proto/label.h"

static const char *const values[] = { NULL, "", "a", "ab", "b" };
static unsigned seed = 1;

static const char *any_value(void)
{
	return values[rand_r(&seed) % 5];
}

static cJSON *any_list(void)
{
	cJSON *list = cJSON_CreateArray();

	for (int left = rand_r(&seed) % 80; left; left--) {
		cJSON *item = cJSON_CreateObject();
		cJSON *labels = cJSON_AddObjectToObject(item, "labels");

		json_add_text(labels, "x", any_value());
		json_add_text(labels, "y", any_value());
		json_add_text(item, "x", any_value());
		cJSON_AddItemToArray(list, item);
	}
	return list;
}

static void check_search(const cJSON *list, const struct join_key *key)
{
	const cJSON *found = NULL, *item;

	cJSON_ArrayForEach (item, list) {
		const cJSON *fields = key->within ? json_field(item, key->within) : item;
		size_t same = 0;

		for (size_t i = 0; i < key->count; i++)
			same += same_text(json_text(fields, key->names[i]), key->values[i]);
		if (same < key->count)
			continue;
		found = join_next(list, key, found);
		assert_ptr_equal(found, item);
	}
	assert_null(join_next(list, key, found));
}

/* Each list is freed before the next is made, so their addresses repeat. */
static void every_match_is_found_in_order(void **state)
{
	for (int round = 0; round < 300; round++) {
		cJSON *list = any_list();

		for (int search = 0; search < 20; search++)
			check_search(list, &(struct join_key){ search % 2 ? "labels" : NULL,
							       (size_t)search % 3,
							       { search % 5 ? "x" : "y", "y" },
							       { any_value(), any_value() } });
		cJSON_Delete(list);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_match_is_found_in_order) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
