// SPDX-License-Identifier: MIT
/* What the client reads from its command line: templates, thresholds, ranges and times. */
#include <math.h>

#include "client/lib/moment.h"
#include "client/lib/range.h"
#include "client/lib/template.h"
#include "tests/fuzz/fuzz.h"

static void check_template(const char *text)
{
	struct line_template line;

	if (!template_parse(&line, text)) {
		size_t length = strlen(line.tail);

		for (size_t i = 0; i < line.field_count; i++) {
			REQUIRE(line.fields[i].word_count >= 2);
			length += strlen(line.fields[i].before);
			for (size_t w = 0; w < line.fields[i].word_count; w++)
				length += strlen(line.fields[i].words[w]);
		}
		REQUIRE(length <= strlen(text));
	}
	template_clear(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const units[] = { "ns", "bytes", "ratio", "count" };
	char *text = text_from(data, size);
	struct range range;
	double value;

	check_template(text);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		REQUIRE(!parse_threshold(text, units[i], &value) || isfinite(value));
		REQUIRE(!parse_range(text, units[i], &range) || range.low <= range.high);
	}
	REQUIRE(!guess_threshold(text, &value) || isfinite(value));
	REQUIRE(!parse_moment(text, 1798000000, &value) || isfinite(value));
	free(text);
	return 0;
}
