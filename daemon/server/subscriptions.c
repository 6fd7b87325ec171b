// SPDX-License-Identifier: MIT
#include "daemon/server/subscriptions.h"

#include <stdlib.h>

#include "proto/memory.h"

/* A topic's own state. Its filter and its copies of the params come on top. */
#define SUBSCRIPTION_BYTES 2048
#define COPIES_OF_PARAMS 3

void subscriber_wake(struct subscriber *subscriber, unsigned news)
{
	for (size_t i = 0; i < subscriber->count; i++)
		if (news == AFTER_A_TICK || news & subscriber->subscriptions[i].topic->news)
			subscriber->subscriptions[i].due = true;
}

bool subscriber_is_due(const struct subscriber *subscriber)
{
	for (size_t i = 0; i < subscriber->count; i++)
		if (subscriber->subscriptions[i].due)
			return true;
	return false;
}

struct subscription *subscriber_next_due(struct subscriber *subscriber)
{
	for (size_t i = 0; i < subscriber->count; i++) {
		size_t index = subscriber->turn++ % subscriber->count;

		if (subscriber->subscriptions[index].due)
			return &subscriber->subscriptions[index];
	}
	return NULL;
}

void subscriber_repeat_turn(struct subscriber *subscriber)
{
	subscriber->turn--;
}

static size_t tree_bytes(const cJSON *value)
{
	size_t bytes = sizeof(*value) + (value->valuestring ? strlen(value->valuestring) : 0);

	for (const cJSON *child = value->child; child; child = child->next)
		bytes += tree_bytes(child);
	return bytes;
}

static void end_subscription(struct subscriber *subscriber, size_t index)
{
	struct subscription *subscription = &subscriber->subscriptions[index];

	subscriber->bytes -= subscription->bytes;
	subscription->topic->close(subscription->state);
	cJSON_Delete(subscription->params);
	*subscription = subscriber->subscriptions[--subscriber->count];
}

void subscriber_clear(struct subscriber *subscriber)
{
	while (subscriber->count)
		end_subscription(subscriber, subscriber->count - 1);
	free(subscriber->subscriptions);
	subscriber->subscriptions = NULL;
}

static int reply_with_id(struct reply *reply, uint32_t id)
{
	json_open_object(&reply->result, NULL);
	json_put_u64(&reply->result, "subscription", id);
	json_close_object(&reply->result);
	return 0;
}

static int subscribe(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct subscriber *subscriber = request->subscriber;
	const cJSON *name = json_field(request->params, "topic");
	const cJSON *params = json_field(request->params, "params");
	struct request inner = *request;
	size_t bytes = SUBSCRIPTION_BYTES + COPIES_OF_PARAMS * tree_bytes(request->params);
	void *state = NULL;

	if (name && !cJSON_IsString(name))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"topic\" must be a name, such as \"query\"");
	if (params && !cJSON_IsObject(params))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"params\" must be an object of the topic's parameters");
	if (subscriber->count == MAX_SUBSCRIPTIONS)
		return rpc_fail(error, RPC_LIMIT,
				"this connection has %d subscriptions, which is the limit; end "
				"one, or open another connection",
				MAX_SUBSCRIPTIONS);
	if (bytes > subscriber->room_bytes)
		return rpc_fail(error, RPC_LIMIT,
				"subscriptions have used up their share of memory; end some, or "
				"raise max_work");

	const struct topic *topic =
		name ? service_topic(subscriber->service, name->valuestring, error)
		     : *subscriber->service->topics;

	inner.params = params ? params : &no_params;
	if (!topic || (topic->params && params_check_names(inner.params, topic->params, error)) ||
	    topic->open(&inner, &state, error))
		return -1;
	subscriber->subscriptions = xreallocarray(subscriber->subscriptions, subscriber->count + 1,
						  sizeof(*subscriber->subscriptions));
	subscriber->subscriptions[subscriber->count++] = (struct subscription){
		.id = ++subscriber->last_id,
		.topic = topic,
		.params = cJSON_Duplicate(inner.params, true),
		.state = state,
		.bytes = bytes,
		.due = true,
	};
	subscriber->bytes += bytes;
	return reply_with_id(reply, subscriber->last_id);
}

static int unsubscribe(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct subscriber *subscriber = request->subscriber;
	double wanted = json_number(request->params, "subscription");

	for (size_t i = 0; i < subscriber->count; i++) {
		uint32_t id = subscriber->subscriptions[i].id;

		if (id == wanted) {
			end_subscription(subscriber, i);
			return reply_with_id(reply, id);
		}
	}
	return rpc_fail(error, RPC_INVALID_PARAMS,
			"there is no such subscription; give as \"subscription\" the number that "
			"subscribe answered on this connection");
}

const struct method subscribe_method = {
	.name = "subscribe",
	.params = (const char *const[]){ "topic", "params", NULL },
	.has_effect = true,
	.call = subscribe,
};

const struct method unsubscribe_method = {
	.name = "unsubscribe",
	.params = (const char *const[]){ "subscription", NULL },
	.has_effect = true,
	.call = unsubscribe,
};
