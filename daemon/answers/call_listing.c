/* SPDX-License-Identifier: MIT */
#include "daemon/answers/call_listing.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/answers/query/unmeasured.h"
#include "proto/memory.h"

#define CALLS_IN_A_PIECE 64
/* A copy, with a usual path and cgroup. */
#define BYTES_OF_A_CALL (sizeof(struct call_record) + 256)

static int parse_limit(const cJSON *params, size_t *limit, struct rpc_error *error)
{
	double value = json_number(params, "limit");

	if (!json_field(params, "limit"))
		return 0;
	if (!(value >= 1) || value != floor(value))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"limit\" must be a whole number, 1 or more");
	*limit = (size_t)fmin(value, UINT32_MAX);
	return 0;
}

static size_t count_of(const struct call_listing *listing)
{
	return BUFFER_COUNT(&listing->calls, struct call_record *);
}

static void release(void *state)
{
	struct call_listing *listing = state;

	batch_clear(&listing->batch);
	BUFFER_FOR_EACH (struct call_record *, call, &listing->calls)
		free(*call);
	buffer_release(&listing->calls);
	buffer_release(&listing->members);
	call_view_release(&listing->view);
	free(listing);
}

bool calls_rest_on_waits(const struct recording *recording, struct period period)
{
	return !coverage_was_on(recording, COLLECTOR_FS, period) &&
	       coverage_was_on(recording, COLLECTOR_WAITS, period);
}

struct call_listing *call_listing_new(const struct request *request, struct span span,
				      call_writer *write_call, size_t default_limit,
				      struct rpc_error *error)
{
	struct call_listing *listing = xcalloc(1, sizeof(*listing));
	const struct metric *attributed = calls_rest_on_waits(request->recording, span_mounts(span))
						  ? &wait_latency_metric
						  : &fs_latency_metric;

	listing->span = span;
	listing->limit = default_limit;
	listing->write_call = write_call;
	if (parse_limit(request->params, &listing->limit, error) ||
	    call_view_parse_with_subject(&listing->view, request, span_mounts(span), error) ||
	    require_attribution(request->recording, attributed, listing->view.filter, error)) {
		release(listing);
		return NULL;
	}
	filter_put_picks(listing->view.filter, request->now, &listing->members);
	return listing;
}

bool call_listing_wants(struct call_listing *listing, const struct call_record *record)
{
	enum subject_verdict verdict =
		view_judges_subject(&listing->view, &record->call, &listing->matching_steps);

	listing->undecided += verdict == SUBJECT_UNDECIDED;
	return verdict == SUBJECT_KEPT;
}

void call_listing_add(struct call_listing *listing, const struct call_record *record)
{
	if (count_of(listing) == listing->limit)
		listing->truncated = true;
	else
		*BUFFER_PUSH(&listing->calls, struct call_record *) = call_record_copy(record);
}

static void put_coverage(struct call_listing *listing, struct period period, double covered)
{
	json_put_period(&listing->members, period, listing->view.now);
	json_put_rounded(&listing->members, "covered", covered);
}

static void take_coverage(const struct query *query, const struct answer *answer, void *context)
{
	struct call_listing *listing = *(struct call_listing **)context;
	struct period period = span_period(listing->span);

	if (listing->span.total)
		period.start_ns = answer->start_ns;
	put_coverage(listing, period, answer->covered);
}

/* Calls that were seen are worth showing, though others may have been missed. */
static bool excuse_coverage(struct rpc_error *error, void *context)
{
	struct call_listing *listing = *(struct call_listing **)context;

	put_coverage(listing, span_period(listing->span), 0);
	return error->code == RPC_NOT_MEASURED && count_of(listing);
}

void call_listing_check_coverage(struct call_listing *listing, const struct metric *metric,
				 enum label_id end)
{
	struct query *query = query_new(listing->view.recording, metric, listing->span);

	filter_inherit(query_filter(query), listing->view.filter, end);
	batch_add(&listing->batch, query, (struct batch_taker){ take_coverage, excuse_coverage },
		  &listing, sizeof(struct call_listing *));
}

static int step(void *state, struct buffer *result, struct rpc_error *error)
{
	struct call_listing *listing = state;
	struct call_record **calls = BUFFER_ITEMS(&listing->calls, struct call_record *);
	int status = batch_work(&listing->batch, listing->view.now, error);

	if (status)
		return status;
	if (!result->length) {
		json_open_object(result, NULL);
		json_put_written(result, NULL, &listing->members);
		json_put_bool(result, "truncated", listing->truncated);
		json_put_u64(result, "undecided", listing->undecided);
		json_open_list(result, "calls");
	}
	for (int i = 0; i < CALLS_IN_A_PIECE && listing->written < count_of(listing); i++)
		json_put_call(result, NULL, listing->write_call, &listing->view,
			      calls[listing->written++]);
	if (listing->written < count_of(listing))
		return 1;
	json_close_list(result);
	json_close_object(result);
	return 0;
}

static size_t bytes(const void *state)
{
	const struct call_listing *listing = state;

	return count_of(listing) * BYTES_OF_A_CALL + batch_bytes(&listing->batch);
}

struct job call_listing_job(struct call_listing *listing)
{
	return (struct job){ listing, step, release, bytes };
}
