// SPDX-License-Identifier: MIT
/* The method `stuck`. */
#include <stdlib.h>

#include "daemon/answers/call_listing.h"

#define DEFAULT_LIMIT 1000

/* The gauges see every kind of I/O and every app alike. */
static void check_coverage(struct call_listing *listing, struct period period)
{
	if (calls_rest_on_waits(listing->view.recording, period))
		call_listing_check_coverage(listing, &wait_stuck_metric, LABEL_OWN);
	else
		call_listing_check_coverage(listing, &fs_stuck_metric, LABEL_OWN + 1);
}

static int call_stuck(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const struct stuck_list *list = &request->recording->stuck_calls;
	struct coverage running =
		coverage_of_collector(request->recording, COLLECTOR_FS, period_present());
	struct span span;

	if (span_parse(&span, request->params, request->now, error))
		return -1;
	if (!span.given && !coverage_sees_any(running) && !list->now_count &&
	    !calls_rest_on_waits(request->recording, period_present()))
		return rpc_fail_unmeasured(error, running.reason, "stuck calls are not measured");

	struct call_listing *listing =
		call_listing_new(request, span.given ? span : span_last(1, request->now),
				 stuck_call_members, DEFAULT_LIMIT, error);

	if (!listing)
		return -1;
	struct stuck_calls found =
		span.given ? stuck_calls_during(list, span_period(span)) : stuck_calls_now(list);

	for (size_t i = 0; i < found.count; i++)
		if (view_keeps_stuck_call(&listing->view, found.calls[i]))
			call_listing_add(listing, found.calls[i]);
	free(found.calls);

	listing->truncated |= found.truncated;
	json_put_time(&listing->members, "time", request->now.unix_seconds);
	json_put_bool(&listing->members, "thinned", found.thinned);
	check_coverage(listing, span.given ? span_mounts(span) : period_present());
	reply->job = call_listing_job(listing);
	return 0;
}

const struct method stuck_method = {
	.name = "stuck",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "limit",
					 "redact", NULL },
	.call = call_stuck,
};
