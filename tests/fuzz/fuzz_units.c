// SPDX-License-Identifier: MIT
/* Durations, sizes and labels: whatever is accepted can be written and read back. */
#include "proto/label.h"
#include "proto/units.h"
#include "tests/fuzz/fuzz.h"

static void check_label(const char *name)
{
	char *label = label_from_name(name);
	char *back = label_to_name(label);

	REQUIRE(utf8_valid_length(label) == strlen(label));
	REQUIRE(strcmp(back, name) == 0);
	REQUIRE(strchr(label, '\\') || label_matches(label, label));
	free(label);
	free(back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_from(data, size);
	uint64_t value, back;

	if (parse_duration(text, NS_PER_SECOND, &value)) {
		REQUIRE(parse_duration(exact_duration(value).text, 0, &back) && back == value);
		REQUIRE(value > UINT64_MAX / 2 ||
			parse_duration(format_duration((double)value).text, 0, &back));
	}
	if (parse_size(text, &value)) {
		REQUIRE(parse_size(exact_size(value).text, &back) && back == value);
		REQUIRE(value > UINT64_MAX / 2 ||
			parse_size(format_size((double)value).text, &back));
	}
	check_label(text);
	free(text);
	return 0;
}
