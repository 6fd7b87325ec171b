// SPDX-License-Identifier: MIT
/* The method `stuck`. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/call_listing.h"
#include "daemon/recording/call_shares.h"

#define DEFAULT_LIMIT 1000

/* The gauges see every kind of I/O and every app alike. */
static void check_coverage(struct call_listing *listing, struct period period)
{
	if (calls_rest_on_waits(listing->view.recording, period))
		call_listing_check_coverage(listing, &wait_stuck_metric, LABEL_OWN);
	else
		call_listing_check_coverage(listing, &fs_stuck_metric, LABEL_OWN + 1);
}

/* Narrows them to those that were asked for, and writes how many those stand for. */
static void count_wanted(struct call_listing *listing, struct stuck_calls *found)
{
	bool by_subject = call_subject_is_used(&listing->view.subject);
	uint64_t count = 0, unplaced = 0;
	size_t wanted = 0;

	for (size_t i = 0; i < found->count; i++) {
		const struct call_record *record = found->calls[i];

		/* It may stand for the very cgroup or app that was asked about. */
		found->truncated |= record->left_out && same_text(record->call.app, LABEL_OTHER) &&
				    filter_uses_who(listing->view.filter);
		if (!view_keeps_stuck_call(&listing->view, record))
			continue;
		/* Those that it stands for have other pids, and may have other files. */
		found->truncated |= by_subject && record->left_out;
		if (!call_listing_wants(listing, record))
			continue;

		uint64_t calls = 1ULL + (by_subject ? 0 : record->left_out);

		found->calls[wanted++] = record;
		count += calls;
		unplaced += record->call.fsid ? 0 : calls;
	}
	found->count = wanted;
	listing->truncated = found->truncated || count > MIN(wanted, listing->limit);
	json_put_u64(&listing->members, "count", count);
	json_put_u64(&listing->members, "unplaced", unplaced);
	json_put_bool(&listing->members, "exact", !found->truncated && !found->thinned);
}

static void list_fairly(struct call_listing *listing, struct stuck_calls *found)
{
	if (found->count > listing->limit) {
		calls_share_present(found->calls, found->count);
		found->count = listing->limit;
		qsort(found->calls, found->count, sizeof(struct call_record *),
		      calls_longest_first);
	}
	for (size_t i = 0; i < found->count; i++)
		call_listing_add(listing, found->calls[i]);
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

	count_wanted(listing, &found);
	list_fairly(listing, &found);
	free(found.calls);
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
