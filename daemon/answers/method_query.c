// SPDX-License-Identifier: MIT
/* The method and the topic `query`. */
#include "daemon/answers/query/query.h"
#include "daemon/answers/method.h"

static int step(void *query, cJSON **result, struct rpc_error *error)
{
	size_t length;

	if (query_work(query))
		return 1;

	char *text = query_take_json(query, &length, error);

	if (!text)
		return -1;
	/* cJSON_CreateRaw() would copy what may be megabytes. */
	*result = cJSON_CreateNull();
	(*result)->type = cJSON_Raw;
	(*result)->valuestring = text;
	return 0;
}

static void release(void *query)
{
	query_free(query);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct query *query = query_parse(request->params, request->now, error);

	if (!query)
		return -1;
	if (query_start(query, request->store, request->now, request->config->max_reply_bytes,
			error)) {
		query_free(query);
		return -1;
	}
	reply->job = (struct job){ query, step, release };
	return 0;
}

static int follow(const struct request *request, void **state, struct rpc_error *error)
{
	struct query *query = query_parse(request->params, request->now, error);

	if (!query)
		return -1;
	if (query_follow(query, request->store, request->now, error)) {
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
	if (query_start_next(query, request->now, request->config->max_reply_bytes, error))
		return -1;
	reply->job = (struct job){ .state = query, .step = step };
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
