/* SPDX-License-Identifier: MIT */
/* The method `stuck`. */
#include <stdlib.h>

#include "daemon/collectors/collectors.h"
#include "daemon/recording/stuck_list.h"
#include "daemon/answers/call_listing.h"
#include "proto/json.h"

#define DEFAULT_LIMIT 1000

static int call_stuck(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct call_listing *listing =
		call_listing_new(request, stuck_call_json, DEFAULT_LIMIT, error);

	if (!listing)
		return -1;
	struct collector_status status = collector_status(COLLECTOR_FS);
	struct stuck_calls found;

	if (listing->span.given) {
		found = stuck_calls_between(listing->span.start_ns, listing->span.end_ns);
	} else if (status.state == COLLECTOR_ON) {
		found = stuck_calls_now();
		listing->span = span_last(1, request->now);
	} else {
		call_listing_free(listing);
		return rpc_fail(error, RPC_NOT_MEASURED, "stuck calls are not measured, because %s",
				status.reason);
	}
	for (size_t i = 0; i < found.count; i++)
		if (filter_keeps_stuck_call(listing->filter, found.calls[i]))
			call_listing_add(listing, found.calls[i]);
	free(found.calls);

	listing->truncated |= found.truncated;
	json_add_time(listing->result, "time", request->now.unix_seconds);
	cJSON_AddBoolToObject(listing->result, "thinned", found.thinned);
	call_listing_check_coverage(listing, "fs.stuck");
	reply->job = call_listing_job(listing);
	return 0;
}

const struct method stuck_method = {
	.name = "stuck",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "limit",
					 "redact", NULL },
	.call = call_stuck,
};
