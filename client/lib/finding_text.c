// SPDX-License-Identifier: MIT
#include "client/lib/finding_text.h"

#include "proto/memory.h"

#include <stdlib.h>

/* A late tick makes a step of two seconds, which is not worth a word. */
#define NOTABLE_STEP_SECONDS 2

static char *time_within(struct unit_text time, double step)
{
	if (step > NOTABLE_STEP_SECONDS)
		return xasprintf("%s (to within %s)", time.text, format_span(step).text);
	return xstrdup(time.text);
}

char *finding_start_text(const cJSON *finding, time_format *format)
{
	struct unit_text since = format(json_number(finding, "since"));

	if (cJSON_IsTrue(json_field(finding, "may_be_older")))
		return xasprintf("%s or earlier", since.text);
	return time_within(since, json_number(finding, "since_step"));
}

char *finding_end_text(const cJSON *finding, time_format *format)
{
	if (cJSON_IsTrue(json_field(finding, "ongoing")))
		return NULL;
	return time_within(format(json_number(finding, "end")), json_number(finding, "until_step"));
}

char *finding_time_line(const cJSON *finding)
{
	char *start = finding_start_text(finding, format_clock);
	char *end = finding_end_text(finding, format_clock);
	char *line = xasprintf("Since: %s%s%s.", start, end ? ", until " : "", end ? end : "");

	free(end);
	free(start);
	return line;
}
