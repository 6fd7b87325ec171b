/* SPDX-License-Identifier: MIT */
#include "daemon/answers/call_listing.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/collectors/collectors.h"
#include "proto/json.h"
#include "proto/memory.h"

#define CALLS_IN_A_PIECE 64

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

struct call_listing *call_listing_new(const struct request *request, call_renderer *render,
				      size_t default_limit, struct rpc_error *error)
{
	struct call_listing *listing = xcalloc(1, sizeof(*listing));

	listing->limit = default_limit;
	listing->batch.store = request->store;
	listing->now = request->now;
	listing->render = render;
	listing->result = cJSON_CreateObject();
	listing->rendered_calls = cJSON_CreateArray();
	if (span_parse(&listing->span, request->params, request->now, error) ||
	    parse_limit(request->params, &listing->limit, error) ||
	    viewer_parse(&listing->viewer, request->params, request->uid, error) ||
	    !(listing->filter = call_filter_parse(request->params, error))) {
		call_listing_free(listing);
		return NULL;
	}
	return listing;
}

void call_listing_free(struct call_listing *listing)
{
	batch_clear(&listing->batch);
	for (size_t i = 0; i < listing->count; i++)
		free(listing->calls[i]);
	free(listing->calls);
	if (listing->filter)
		filter_free(listing->filter);
	cJSON_Delete(listing->result);
	cJSON_Delete(listing->rendered_calls);
	rpc_error_clear(&listing->failure);
	free(listing);
}

void call_listing_add(struct call_listing *listing, const struct call_record *record)
{
	if (listing->count == listing->limit) {
		listing->truncated = true;
		return;
	}
	if (listing->count % CALLS_IN_A_PIECE == 0)
		listing->calls = xreallocarray(listing->calls, listing->count + CALLS_IN_A_PIECE,
					       sizeof(struct call_record *));
	listing->calls[listing->count++] = call_record_copy(record);
}

static void take_coverage(const struct query *query, const struct answer *answer,
			  const struct rpc_error *error, void *context)
{
	struct call_listing *listing = *(struct call_listing **)context;
	int64_t start_ns = listing->span.start_ns;

	if (!answer && !listing->count)
		rpc_fail(&listing->failure, error->code, "%s", error->message);
	if (answer && listing->span.total)
		start_ns = answer->start_ns;
	json_add_time(listing->result, "start", unix_time_of((uint64_t)start_ns, listing->now));
	json_add_time(listing->result, "end",
		      unix_time_of((uint64_t)listing->span.end_ns, listing->now));
	cJSON_AddNumberToObject(listing->result, "covered",
				answer ? round(answer->covered * 1000) / 1000 : 0);
}

void call_listing_check_coverage(struct call_listing *listing, const char *metric)
{
	struct query *query = query_new(metric_by_name(metric), listing->span);

	filter_inherit(query_filter(query), listing->filter);
	batch_add(&listing->batch, query, take_coverage, &listing, sizeof(struct call_listing *));
}

/* Each call becomes text here, so that printing the whole reply is only copying. */
static void render_next_call(struct call_listing *listing)
{
	cJSON *call =
		listing->render(listing->calls[listing->rendered++], listing->viewer, listing->now);
	char *text = json_print_exact(call);

	cJSON_AddItemToArray(listing->rendered_calls, cJSON_CreateRaw(text));
	free(text);
	cJSON_Delete(call);
}

static int step(void *state, cJSON **result, struct rpc_error *error)
{
	struct call_listing *listing = state;

	if (batch_work(&listing->batch, listing->now))
		return 1;
	if (listing->failure.code)
		return rpc_fail(error, listing->failure.code, "%s", listing->failure.message);
	for (int i = 0; i < CALLS_IN_A_PIECE && listing->rendered < listing->count; i++)
		render_next_call(listing);
	if (listing->rendered < listing->count)
		return 1;

	cJSON_AddBoolToObject(listing->result, "truncated", listing->truncated);
	cJSON_AddItemToObject(listing->result, "calls", listing->rendered_calls);
	*result = listing->result;
	listing->result = listing->rendered_calls = NULL;
	return 0;
}

static void release(void *state)
{
	call_listing_free(state);
}

struct job call_listing_job(struct call_listing *listing)
{
	return (struct job){ .state = listing, .step = step, .release = release };
}
