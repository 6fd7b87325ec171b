// SPDX-License-Identifier: MIT
#include "client/lib/call_text.h"

#include "client/lib/text.h"

#include <stdio.h>

struct call_words call_operation(const cJSON *call)
{
	const char *op = json_text(call, "op"), *kind = json_text(call, "kind");
	const char *system_call = json_text(call, "call");
	struct call_words words;

	if (text_equal(kind, "wait") && system_call && (!op || text_equal(op, "wait")))
		snprintf(words.text, sizeof(words.text), "wait in %s", system_call);
	else
		snprintf(words.text, sizeof(words.text), "%s%s", op ? op : "",
			 op && text_equal(kind, "async") ? " async" : "");
	return words;
}

const char *call_main_cause(const cJSON *call)
{
	const cJSON *cause, *largest = NULL;

	cJSON_ArrayForEach (cause, json_field(call, "causes"))
		if (cause->valuedouble > (largest ? largest->valuedouble : 0))
			largest = cause;
	return largest ? largest->string : json_text(call, "waiting");
}

char *describe_holder(const cJSON *call)
{
	const cJSON *holder = json_field(call, "holder");
	char *text = NULL;

	if (!holder)
		return NULL;
	text_append(&text, "lock held by %s (", json_text(holder, "app"));
	if (json_field(holder, "pid"))
		text_append(&text, "pid %.0f, ", json_number(holder, "pid"));
	text_append(&text, "%s)", json_text(holder, "cgroup"));
	return text;
}

/* A daemon of 1.0 gives only the list. */
double stuck_count(const cJSON *result)
{
	return json_field(result, "count") ? json_number(result, "count")
					   : cJSON_GetArraySize(json_field(result, "calls"));
}

double stuck_unplaced(const cJSON *result)
{
	const cJSON *call;
	double count = 0;

	if (json_field(result, "unplaced"))
		return json_number(result, "unplaced");
	cJSON_ArrayForEach (call, json_field(result, "calls"))
		count += !json_field(call, "mount");
	return count;
}

const char *stuck_or_more(const cJSON *result)
{
	bool is_exact = json_field(result, "exact")
				? cJSON_IsTrue(json_field(result, "exact"))
				: !cJSON_IsTrue(json_field(result, "truncated"));

	return is_exact ? "" : " or more";
}
