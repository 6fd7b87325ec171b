/* SPDX-License-Identifier: MIT */
/* The method `slow`, and the topic of the same name. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/call_listing.h"
#include "daemon/answers/query/unmeasured.h"
#include "proto/memory.h"

#define DEFAULT_LIMIT 100

static int parse_over(const cJSON *params, double *over_ns, struct rpc_error *error)
{
	*over_ns = json_field(params, "over") ? json_number(params, "over") : 0;
	if (!(*over_ns >= 0))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"over\" must be a number of nanoseconds, 0 or more");
	return 0;
}

static int newest_first(const void *left, const void *right)
{
	const struct call_record *a = *(const struct call_record *const *)left;
	const struct call_record *b = *(const struct call_record *const *)right;

	return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

static int parse_sort(const cJSON *params, comparison_fn_t *order, struct rpc_error *error)
{
	static const char *const valid[] = { "time", "duration", NULL };
	const char *sort = json_field(params, "sort") ? json_text(params, "sort") : "time";

	if (!sort)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"sort\" must be \"time\" or \"duration\"");
	if (!strcmp(sort, "time"))
		*order = newest_first;
	else if (!strcmp(sort, "duration"))
		*order = calls_longest_first;
	else
		return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "sort field", sort, valid);
	return 0;
}

static bool is_wanted(const struct call_record *record, const struct call_view *view,
		      double over_ns)
{
	return (double)record->duration_ns > over_ns && view_keeps_slow_call(view, record);
}

static void pick_calls(struct call_listing *listing, double over_ns, comparison_fn_t order)
{
	const struct call_log *log = &listing->view.recording->slow_calls;
	const struct call_record **calls = xcalloc(log->count + 1, sizeof(struct call_record *));
	size_t count = 0;

	for (const struct call_record *record = call_log_first(log); record;
	     record = call_log_next(record))
		if (span_holds(&listing->span, record->end_ns) &&
		    is_wanted(record, &listing->view, over_ns) &&
		    call_listing_wants(listing, record))
			calls[count++] = record;
	qsort(calls, count, sizeof(struct call_record *), order);
	for (size_t i = 0; i < count; i++)
		call_listing_add(listing, calls[i]);
	free(calls);
}

static void take_dropped(const struct query *query, const struct answer *answer, void *context)
{
	json_put_u64(&(*(struct call_listing **)context)->members, "dropped",
		     query_row(query, 0).sum);
}

static void count_dropped(struct call_listing *listing)
{
	struct query *query = query_new(listing->view.recording, &self_lost_metric, listing->span);

	query_where(query, "collector", LOSS_SOURCE_SLOW);
	batch_add(&listing->batch, query, (struct batch_taker){ .take = take_dropped }, &listing,
		  sizeof(struct call_listing *));
}

/* The metric that says how well these calls were seen. */
static const struct metric *covering_metric(const struct call_view *view, struct period period)
{
	if (calls_rest_on_waits(view->recording, period))
		return &wait_latency_metric;
	return view_keeps_common_ops(view) ? &fs_latency_metric : &fs_other_latency_metric;
}

/* How many of the filter's labels that metric shares. */
static enum label_id shared_labels(const struct metric *covering)
{
	return covering == &wait_latency_metric ? LABEL_OWN : LABEL_COUNT;
}

static int call_slow(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const struct recording *recording = request->recording;
	struct call_listing *listing;
	comparison_fn_t order = NULL;
	struct span span;
	double over_ns;

	if (parse_over(request->params, &over_ns, error) ||
	    parse_sort(request->params, &order, error) ||
	    span_parse(&span, request->params, request->now, error) ||
	    !(listing = call_listing_new(request, span, slow_call_members, DEFAULT_LIMIT, error)))
		return -1;
	json_open_object(&listing->members, "thresholds");
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		json_put_u64(&listing->members, fs_op_names[op], recording->status.slow_ns[op]);
	json_close_object(&listing->members);
	json_put_bool(&listing->members, "thinned",
		      call_log_is_thinned(&recording->slow_calls, span.start_ns));
	pick_calls(listing, over_ns, order);
	const struct metric *covering = covering_metric(&listing->view, span_mounts(span));

	call_listing_check_coverage(listing, covering, shared_labels(covering));
	count_dropped(listing);
	reply->job = call_listing_job(listing);
	return 0;
}

const struct method slow_method = {
	.name = "slow",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "over", "sort",
					 "limit", "redact", NULL },
	.call = call_slow,
};

struct follower {
	struct call_view view;
	double over_ns;
	uint64_t next_number;
	uint64_t overrun;      /* calls that left the log before this client took them */
	uint64_t dropped_told; /* of those and the kernel's drops */
};

static void close_follower(void *state)
{
	struct follower *follower = state;

	call_view_release(&follower->view);
	free(follower);
}

/* Silence must mean that no call is slow, so it is refused whenever a query would be. */
static int require_followable(const struct call_view *view, struct rpc_error *error)
{
	const struct metric *covering = covering_metric(view, period_present());
	struct filter *filter = filter_new(view->recording, covering);

	filter_inherit(filter, view->filter, shared_labels(covering));
	bool refused =
		filter_resolve(filter, period_present(), error) ||
		require_measured(view->recording, covering, filter, period_present(), error) ||
		require_attribution(view->recording, covering, view->filter, error);

	filter_free(filter);
	return refused ? -1 : 0;
}

static int open_follower(const struct request *request, void **state, struct rpc_error *error)
{
	const struct recording *recording = request->recording;
	struct follower *follower = xcalloc(1, sizeof(*follower));

	follower->next_number = recording->slow_calls.added;
	follower->dropped_told = losses_of(&recording->losses, LOSS_SOURCE_SLOW);
	if (parse_over(request->params, &follower->over_ns, error) ||
	    call_view_parse_with_subject(&follower->view, request, period_present(), error) ||
	    require_followable(&follower->view, error)) {
		close_follower(follower);
		return -1;
	}
	*state = follower;
	return 0;
}

static void put_notification(struct buffer *out, struct follower *follower,
			     const struct call_record *record)
{
	uint64_t dropped =
		losses_of(&follower->view.recording->losses, LOSS_SOURCE_SLOW) + follower->overrun;

	json_open_object(out, NULL);
	slow_call_members(out, &follower->view, record);
	json_put_u64(out, "dropped", dropped - follower->dropped_told);
	json_close_object(out);
	follower->dropped_told = dropped;
}

static int next_call(void *state, const struct request *request, struct reply *reply,
		     struct rpc_error *error)
{
	const struct call_log *log = &request->recording->slow_calls;
	struct follower *follower = state;

	if (follower->next_number == log->added)
		return 0;
	if (log->added - follower->next_number > CALL_LOG_LATEST) {
		follower->overrun += log->added - CALL_LOG_LATEST - follower->next_number;
		follower->next_number = log->added - CALL_LOG_LATEST;
	}
	follower->view.now = request->now;
	/* Another filesystem may have taken the mount point, or none may be there for now. */
	filter_resolve(follower->view.filter,
		       period_from(call_log_numbered(log, follower->next_number)->end_ns, 0), NULL);
	while (follower->next_number < log->added && !reply->result.length) {
		const struct call_record *record = call_log_numbered(log, follower->next_number++);

		if (is_wanted(record, &follower->view, follower->over_ns) &&
		    view_judges_subject(&follower->view, &record->call, &(size_t){ 0 }) ==
			    SUBJECT_KEPT)
			put_notification(&reply->result, follower, record);
	}
	return 0;
}

const struct topic slow_topic = {
	.name = "slow",
	.params = (const char *const[]){ "where", "not", "over", "redact", NULL },
	.news = NEWS_OF_SLOW_CALL,
	.open = open_follower,
	.next = next_call,
	.close = close_follower,
};
