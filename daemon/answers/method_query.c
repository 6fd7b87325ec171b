// SPDX-License-Identifier: MIT
/* The method and the topic `query`. */
#include "daemon/answers/query/query.h"
#include "daemon/answers/method.h"

static int step(void *query, struct buffer *result, struct rpc_error *error)
{
	if (!query_work(query))
		return query_take_json(query, result, error);
	query_stream_json(query, result);
	return 1;
}

static size_t bytes(const void *query)
{
	return query_bytes(query);
}

static void take_back(void *query)
{
	query_take_back(query);
}

static void release(void *query)
{
	query_free(query);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct query *query = query_parse(request->recording, request->params, request->now, error);

	if (!query)
		return -1;
	if (query_start(query, request->now, request->max_reply_bytes, error)) {
		query_free(query);
		return -1;
	}
	reply->job = (struct job){ query, step, release, bytes };
	return 0;
}

static int follow(const struct request *request, void **state, struct rpc_error *error)
{
	struct query *query = query_parse(request->recording, request->params, request->now, error);

	if (!query)
		return -1;
	if (query_follow(query, error)) {
		query_free(query);
		return -1;
	}
	*state = query;
	return 0;
}

static int next_tick(void *query, const struct request *request, struct reply *reply,
		     struct rpc_error *error)
{
	if (!query_is_behind(query))
		return 0;
	if (query_start_next(query, request->now, request->max_reply_bytes, error))
		return -1;
	reply->job = (struct job){ query, step, take_back, bytes };
	return 0;
}

const struct method query_method = {
	.name = "query",
	.call = call,
};

const struct topic query_topic = {
	.name = "query",
	.open = follow,
	.next = next_tick,
	.close = release,
};
