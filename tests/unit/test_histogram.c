// SPDX-License-Identifier: MIT
/* Buckets and their packing. */

#include "tests/unit/model.h"

static void packing_keeps_counts_of_every_width(void **state)
{
	uint64_t counts[BUCKET_COUNT];
	uint8_t packed[PACKED_MAX] = { 0 };

	start(90, MIB);
	for (unsigned round = 0; round < 300; round++) {
		struct histogram source = { counts, 0, OCTAVE_COUNT, random_below(20), 0 };
		struct histogram copy = { 0 };

		source.end = source.first + 1 + random_below(OCTAVE_COUNT - source.first);
		for (unsigned i = 0; i < BUCKET_COUNT; i++)
			counts[i] = random_below(1ULL << (round + i / 16 * 7) % (WIDEST_COUNT + 1));
		histogram_pack(&source, packed);
		histogram_add_packed(&copy, packed);
		histogram_add_packed(&copy, packed);
		for (uint32_t i = histogram_first_bucket(&source);
		     i < histogram_end_bucket(&source); i++)
			assert_int_equal(histogram_count(&copy, i), 2 * counts[i]);
		histogram_release(&copy);
	}
}

static void both_ends_of_every_bucket_are_within_the_bound(void **state)
{
	start(91, MIB);
	for (uint32_t bucket = bucket_of(1000); bucket < BUCKET_COUNT; bucket++) {
		uint64_t ends[] = { bucket_edge(bucket - 1) + 1, bucket_edge(bucket) };

		for (int i = 0; i < 2; i++) {
			assert_int_equal(bucket_of(ends[i]), bucket);
			record(
				(struct series_key){
					&fs_latency_metric, fsids[0], "/", "", { "read" } },
				ends[i]);
		}
		host_ticks(1);

		const cJSON *row = only_row(ask("{'metric':'fs.latency','window':1}"));

		assert_near(json_number(row, "p50"), ends[0], 0.032 * (double)ends[0]);
		assert_near(json_number(row, "max"), ends[1], 0.032 * (double)ends[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packing_keeps_counts_of_every_width),
		cmocka_unit_test(both_ends_of_every_bucket_are_within_the_bound),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
