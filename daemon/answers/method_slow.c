/* SPDX-License-Identifier: MIT */
/* The method `slow`, and the topic of the same name. */
#include <stdlib.h>
#include <string.h>

#include "daemon/collectors/self.h"
#include "daemon/collectors/collectors.h"
#include "daemon/recording/slow_log.h"
#include "daemon/answers/call_listing.h"
#include "proto/json.h"
#include "proto/memory.h"

#define DEFAULT_LIMIT 100
#define LOSS_SOURCE "slow"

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

static bool is_wanted(const struct call_record *record, const struct filter *filter, double over_ns)
{
	return (double)record->duration_ns > over_ns && filter_keeps_slow_call(filter, record);
}

static void pick_calls(struct call_listing *listing, double over_ns, comparison_fn_t order)
{
	const struct call_record **calls =
		xcalloc(slow_log()->count + 1, sizeof(struct call_record *));
	size_t count = 0;

	for (const struct call_record *record = call_log_first(slow_log()); record;
	     record = call_log_next(record))
		if (span_holds(&listing->span, record->end_ns) &&
		    is_wanted(record, listing->filter, over_ns))
			calls[count++] = record;
	qsort(calls, count, sizeof(struct call_record *), order);
	for (size_t i = 0; i < count; i++)
		call_listing_add(listing, calls[i]);
	free(calls);
}

static void take_dropped(const struct query *query, const struct answer *answer,
			 const struct rpc_error *error, void *context)
{
	cJSON *result = *(cJSON **)context;

	json_add_u64(result, "dropped", answer ? query_row(query, 0).sum : 0);
}

static void count_dropped(struct call_listing *listing)
{
	struct query *query = query_new(metric_by_name("self.lost"), listing->span);

	query_where(query, "collector", LOSS_SOURCE);
	batch_add(&listing->batch, query, take_dropped, &listing->result, sizeof(cJSON *));
}

static int call_slow(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	comparison_fn_t order = NULL;
	double over_ns;

	if (parse_over(request->params, &over_ns, error) ||
	    parse_sort(request->params, &order, error))
		return -1;
	struct call_listing *listing =
		call_listing_new(request, slow_call_json, DEFAULT_LIMIT, error);
	if (!listing)
		return -1;

	cJSON *thresholds = cJSON_AddObjectToObject(listing->result, "thresholds");

	for (enum fs_op op = 0; op < OP_COUNT; op++)
		json_add_u64(thresholds, fs_op_names[op], request->config->slow_ns[op]);
	cJSON_AddBoolToObject(listing->result, "thinned",
			      call_log_is_thinned(slow_log(), listing->span.start_ns));
	pick_calls(listing, over_ns, order);
	call_listing_check_coverage(listing, "fs.latency");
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
	struct filter *filter;
	struct viewer viewer;
	double over_ns;
	uint64_t next_number;
	uint64_t overrun;      /* calls that left the log before this client took them */
	uint64_t dropped_told; /* of those and the kernel's drops */
};

static uint64_t dropped_by_kernel(void)
{
	const struct loss *loss;
	uint64_t count = 0;

	for (size_t i = 0; (loss = loss_at(i)); i++)
		if (!strcmp(loss->source, LOSS_SOURCE))
			count += loss->count;
	return count;
}

static void wake_followers(void)
{
	topic_wake(&slow_topic);
}

/* Silence must mean that no call is slow, so a subscription is refused whenever a query is. */
static int check_measured(const struct request *request, const struct filter *filter,
			  struct rpc_error *error)
{
	struct query *query = query_new(metric_by_name("fs.latency"), span_last(1, request->now));

	filter_inherit(query_filter(query), filter);
	int failed = query_follow(query, request->store, request->now, error);

	query_free(query);
	return failed;
}

static void close_follower(void *state)
{
	struct follower *follower = state;

	filter_free(follower->filter);
	free(follower);
}

static int open_follower(const struct request *request, void **state, struct rpc_error *error)
{
	struct follower parsed = { .next_number = slow_log()->added,
				   .dropped_told = dropped_by_kernel() };

	if (parse_over(request->params, &parsed.over_ns, error) ||
	    viewer_parse(&parsed.viewer, request->params, request->uid, error) ||
	    !(parsed.filter = call_filter_parse(request->params, error)))
		return -1;
	if (check_measured(request, parsed.filter, error)) {
		filter_free(parsed.filter);
		return -1;
	}
	*state = memcpy(xcalloc(1, sizeof(parsed)), &parsed, sizeof(parsed));
	slow_log_listen(wake_followers);
	return 0;
}

static int next_call(void *state, const struct request *request, struct reply *reply,
		     struct rpc_error *error)
{
	struct follower *follower = state;
	struct rpc_error not_mounted = { 0 };

	if (follower->next_number == slow_log()->added)
		return 0;
	/* Another filesystem may have taken the mount point, or none may be there for now. */
	filter_resolve(follower->filter, &not_mounted);
	rpc_error_clear(&not_mounted);
	if (slow_log()->added - follower->next_number > CALL_LOG_LATEST) {
		follower->overrun += slow_log()->added - CALL_LOG_LATEST - follower->next_number;
		follower->next_number = slow_log()->added - CALL_LOG_LATEST;
	}
	while (follower->next_number < slow_log()->added) {
		const struct call_record *record =
			call_log_numbered(slow_log(), follower->next_number++);

		if (is_wanted(record, follower->filter, follower->over_ns)) {
			uint64_t dropped = dropped_by_kernel() + follower->overrun;

			reply->result = slow_call_json(record, follower->viewer, request->now);
			json_add_u64(reply->result, "dropped", dropped - follower->dropped_told);
			follower->dropped_told = dropped;
			break;
		}
	}
	return 0;
}

const struct topic slow_topic = {
	.name = "slow",
	.params = (const char *const[]){ "where", "not", "over", "redact", NULL },
	.open = open_follower,
	.next = next_call,
	.close = close_follower,
};
