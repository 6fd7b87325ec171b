// SPDX-License-Identifier: MIT
/* How long the names of pods are kept, and what is said when they stop coming. */
#include "daemon/answers/query/unmeasured.h"
#include "tests/unit/answers.h"

#define HOUR_NS (3600 * NS_PER_SECOND)

static const char *uid(unsigned number)
{
	static char text[POD_UID_LENGTH + 1];

	snprintf(text, sizeof(text), "%032x", number);
	return text;
}

static void test_a_name_lasts_as_long_as_its_pods_history(void **state)
{
	struct recording *recording = recording_new(0, 1 << 20);
	struct pods *pods = &recording->pods;

	pods_note(pods, uid(1), "shop", "stays", 1);
	pods_note(pods, uid(2), "shop", "goes", 1);
	pods_end_listing(pods, 1);
	pods_note(pods, uid(1), "shop", "stays", HOUR_NS);
	pods_end_listing(pods, HOUR_NS);
	recording_forget_past(recording, 26 * HOUR_NS);
	assert_string_equal(pod_by_uid(pods, uid(2))->name, "goes");
	recording_forget_past(recording, 27 * HOUR_NS);
	assert_null(pod_by_uid(pods, uid(2)));
	assert_string_equal(pod_by_uid(pods, uid(1))->name, "stays");
	recording_free(recording);
}

static void test_a_full_table_loses_the_oldest_that_have_gone(void **state)
{
	struct pods pods = { 0 };

	for (unsigned job = 1; job <= MOST_PODS + 36; job++) {
		pods_note(&pods, uid(0), "shop", "stays", job);
		pods_note(&pods, uid(job), "batch", "job", job);
		if (job % 100 == 0)
			pods_end_listing(&pods, job);
	}
	pods_forget_gone(&pods, 0);
	assert_int_equal(pods.by_uid.count, MOST_PODS);
	assert_non_null(pod_by_uid(&pods, uid(0)));
	assert_null(pod_by_uid(&pods, uid(37)));
	assert_non_null(pod_by_uid(&pods, uid(38)));
	pods_release(&pods);
}

static void test_a_silent_lister_is_noticed(void **state)
{
	struct recording *recording = recording_new(0, 1 << 20);

	recording_commit(recording, 40 * NS_PER_SECOND);
	assert_null(recording->status.unlisted_pods);
	pods_note(&recording->pods, uid(1), "shop", "db-0", 40 * NS_PER_SECOND);
	pods_end_listing(&recording->pods, 40 * NS_PER_SECOND);
	recording_commit(recording, 69 * NS_PER_SECOND);
	assert_null(label_shortfall(recording, LABEL_NAMESPACE));
	recording_commit(recording, 70 * NS_PER_SECOND);
	assert_non_null(strstr(label_shortfall(recording, LABEL_NAMESPACE), "has stopped"));
	assert_null(label_shortfall(recording, LABEL_POD));
	recording_free(recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_name_lasts_as_long_as_its_pods_history),
		cmocka_unit_test(test_a_full_table_loses_the_oldest_that_have_gone),
		cmocka_unit_test(test_a_silent_lister_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
