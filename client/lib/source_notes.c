// SPDX-License-Identifier: MIT
/* What a reader is told about answers that came from files. */
#include "client/lib/caveats.h"
#include "client/lib/format.h"
#include "client/lib/print.h"
#include "client/lib/source.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>

#define MOST_NAMED 5

char *describe_recording(const cJSON *status)
{
	const cJSON *recording = json_field(status, "recording");

	return xasprintf("a recording of %s, %s to %s%s", json_text(status, "host"),
			 format_date(json_number(recording, "start")).text,
			 format_date(json_number(recording, "end")).text,
			 cJSON_IsTrue(json_field(recording, "anonymized")) ? ", anonymized"
			 : cJSON_IsTrue(json_field(recording, "redacted"))
				 ? ", without paths and pids"
				 : "");
}

void source_announce(const struct source *source)
{
	char *recording = describe_recording(source->files_status);
	char *text = source->from
			     ? xasprintf("From %s: %s.", source->from, recording)
			     : xasprintf("From the archive in %s for the time before %s.",
					 source->archive, format_clock(source->memory_start).text);

	if (source->keeps_stdout)
		print_error("%s", text);
	else
		print_line(STYLE_WARNING, "%s", text);
	free(recording);
	free(text);
}

static void caveats_of_gaps(cJSON *caveats, const cJSON *recording, struct time_span span)
{
	const cJSON *gap;
	int count = 0;

	cJSON_ArrayForEach (gap, json_field(recording, "gaps")) {
		double start = json_number(gap, "start"), end = json_number(gap, "end");

		if (start < span.end && end > span.start && count++ < MOST_NAMED)
			caveat_add(caveats, "not measured from %s to %s, because %s",
				   format_clock(start).text, format_clock(end).text,
				   json_text(gap, "reason"));
	}
	if (count > MOST_NAMED)
		caveat_add(caveats, "that span has %d more gaps", count - MOST_NAMED);
}

void caveats_of_recording(cJSON *caveats, const cJSON *status, struct time_span span)
{
	const cJSON *recording = json_field(status, "recording"), *damage;
	const cJSON *strangers = json_field(recording, "strangers");
	int count = 0, stranger_count = cJSON_GetArraySize(strangers);

	caveats_of_gaps(caveats, recording, span);
	cJSON_ArrayForEach (damage, json_field(recording, "damage"))
		if (count++ < MOST_NAMED)
			caveat_add(caveats, "%s is damaged at byte %.0f: %s",
				   json_text(damage, "file"), json_number(damage, "offset"),
				   json_text(damage, "reason"));
	if (count > MOST_NAMED)
		caveat_add(caveats, "%d more places are damaged", count - MOST_NAMED);
	if (stranger_count == 1)
		caveat_add(caveats, "passed over %s, which is no recording",
			   cJSON_GetStringValue(strangers->child));
	else if (stranger_count)
		caveat_add(caveats, "passed over %s and %d more files that are no recordings",
			   cJSON_GetStringValue(strangers->child), stranger_count - 1);
}

void source_take_caveats(struct source *source, cJSON *caveats)
{
	const struct time_span always = { 0, 1e11 };
	struct failure failure = { 0 };

	while (source->caveats->child)
		cJSON_AddItemToArray(caveats, cJSON_DetachItemFromArray(source->caveats, 0));
	/* Damage is found as the files are read, so the status from before would not have it. */
	if (source->has_read_files && connection_is_open(source->files) &&
	    source_open(source, &failure))
		caveats_of_recording(caveats, source->files_status,
				     source->asked.end > 0 ? source->asked : always);
	failure_clear(&failure);
	source_forget_questions(source);
}

void source_finish(struct source *source)
{
	cJSON *caveats = cJSON_CreateArray();

	source_take_caveats(source, caveats);
	caveats_finish(caveats);
	source->may_be_stale = true;
}
