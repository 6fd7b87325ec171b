// SPDX-License-Identifier: MIT
/* What goes into an hourly file, which lets a reader take in a month without its other files. */
#include <stdlib.h>

#include "daemon/archive/record/recorder.h"
#include "daemon/recording/members.h"
#include "proto/memory.h"

/* A daemon over its budget has let go of what the recorder fetched in time for the other files. */
static bool is_thinned(const cJSON *records)
{
	const cJSON *record;

	cJSON_ArrayForEach (record, records)
		if (cJSON_IsFalse(json_field(record, "who")) ||
		    whole_ns(json_field(record, "stuck_complete_after_ns")))
			return true;
	return false;
}

/* The comparisons are most of its size, and an fsid or a call's time holds only in this run. */
static void abridge(cJSON *finding)
{
	static const char *const left_out[] = { "fsid",  "milder_since", "also",     "slow",
						"disks", "journal",      "run_queue" };

	for (size_t i = 0; i < ARRAY_SIZE(left_out); i++)
		cJSON_DeleteItemFromObjectCaseSensitive(finding, left_out[i]);
	cJSON_DeleteItemFromObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(finding, "stuck"),
						"calls");
}

/* Only of a time that was measured throughout, since it does not say where the gaps were. */
static void add_verdict(struct recorder *recorder, struct page *page)
{
	char *params =
		xasprintf("{\"start\":%.3f,\"end\":%.3f,\"redact\":true}", page->start, page->end);
	char *problem = NULL;
	cJSON *answer = link_call(&recorder->link, "why", params, &problem);

	if (json_number(answer, "covered") >= page->end - page->start - 1) {
		cJSON *findings = cJSON_DetachItemFromObjectCaseSensitive(answer, "findings");
		cJSON *record = cJSON_CreateObject(), *finding;

		cJSON_ArrayForEach (finding, findings)
			abridge(finding);
		cJSON_AddStringToObject(record, "kind", "verdict");
		cJSON_AddBoolToObject(record, "truncated",
				      cJSON_IsTrue(json_field(answer, "truncated")));
		cJSON_AddItemToObject(record, "findings", findings);
		cJSON_AddItemToArray(cJSON_AddArrayToObject(page->result, "verdict"), record);
	}
	cJSON_Delete(answer);
	free(problem);
	free(params);
}

void hour_prepare(struct recorder *recorder, struct page *page)
{
	if (is_thinned(json_field(page->result, "records")))
		cJSON_DeleteItemFromObjectCaseSensitive(page->result, "records");
	add_verdict(recorder, page);
}
