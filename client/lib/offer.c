// SPDX-License-Identifier: MIT
#include "client/lib/offer.h"

#include "client/lib/text.h"

/* Loading programs into a slow machine's kernel takes a while. */
#define ENABLE_TIMEOUT_MS 60000

bool collector_is_off(struct source *source, const char *name)
{
	struct failure failure = { 0 };
	cJSON *status =
		source->from ? NULL : connection_call(source->daemon, "status", NULL, &failure);
	const cJSON *collector;
	bool is_off = false;

	cJSON_ArrayForEach (collector, json_field(status, "collectors"))
		is_off |= text_equal(json_text(collector, "name"), name) &&
			  text_equal(json_text(collector, "state"), "off");
	cJSON_Delete(status);
	failure_clear(&failure);
	return is_off;
}

int collector_enable_for_a_time(struct source *source, const char *name, struct failure *failure)
{
	struct connection *patient = connection_new(source->socket_path, ENABLE_TIMEOUT_MS);
	cJSON *params = cJSON_CreateObject();

	cJSON_AddStringToObject(params, "collector", name);
	cJSON_AddNumberToObject(params, "for", OFFERED_SECONDS);

	cJSON *collector = connection_call(patient, "enable", params, failure);
	const char *reason = json_text(collector, "reason");

	if (text_equal(json_text(collector, "state"), "unavailable"))
		failure_set(failure, RPC_NOT_MEASURED, "%s is unavailable: %s", name,
			    reason ? reason : "see `iolens status`");
	cJSON_Delete(collector);
	connection_free(patient);
	return failure->code ? -1 : 0;
}
