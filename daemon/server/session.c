// SPDX-License-Identifier: MIT
#include "daemon/server/session.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/host/mount_watch.h"
#include "daemon/server/methods.h"
#include "daemon/server/rpc.h"
#include "proto/memory.h"

/* The keys and brackets around a result. */
#define FRAME_BYTES 16

static struct request request_for(struct session *session, const cJSON *params)
{
	return (struct request){
		.params = params,
		.uid = session->uid,
		.now = moment_now(),
		.store = session->service->store,
		.config = session->service->config,
		.instance = session->service->instance,
		.subscriber = &session->subscriber,
	};
}

/* Takes the value. One that is text already gives that up, and is not printed again. */
static char *text_of(cJSON *value)
{
	char *text;

	if (cJSON_IsRaw(value)) {
		text = value->valuestring;
		value->valuestring = NULL;
	} else {
		text = cJSON_PrintUnformatted(value);
	}
	cJSON_Delete(value);
	return text;
}

/* A batch's replies go out one by one, so that a client that does not read holds just one. */
static void write_message(struct session *session, const char *key, char *body, size_t length)
{
	struct outbox *outbox = &session->outbox;
	bool in_batch = cJSON_IsArray(session->message);

	if (in_batch) {
		outbox_add(outbox, session->line_bytes ? "," : "[");
		session->line_bytes += strlen(session->opening) + length + FRAME_BYTES;
	}
	outbox_add(outbox, session->opening);
	outbox_add(outbox, key);
	outbox_adopt(outbox, body, length);
	outbox_add(outbox, session->notifying ? "}}\n" : in_batch ? "}" : "}\n");
}

static void write_result(struct session *session, cJSON *result, struct rpc_error *error)
{
	uint64_t limit = session->service->config->max_reply_bytes;
	char *text = text_of(result);
	size_t length = text ? strlen(text) : 0;

	if (!text) {
		rpc_fail(error, RPC_INTERNAL, "the reply could not be written; ask for less");
	} else if (session->line_bytes + strlen(session->opening) + length + FRAME_BYTES > limit) {
		rpc_fail(error, RPC_LIMIT,
			 "the reply would be larger than %s; ask for less%s, or raise max_reply",
			 format_size((double)limit).text,
			 session->line_bytes ? " in one batch" : "");
		free(text);
	} else {
		write_message(session, "\"result\":", text, length);
	}
}

/* Ends the reply or notification in the making. Takes the result, and clears the error. */
static void conclude(struct session *session, cJSON *result, struct rpc_error *error)
{
	if (session->opening && !error->code)
		write_result(session, result, error);
	else
		cJSON_Delete(result);
	if (session->opening && error->code) {
		char *text = rpc_error_text(error);

		write_message(session, "\"error\":", text, strlen(text));
	}
	if (session->notifying && error->code)
		session->notifying->due = false;
	rpc_error_clear(error);
	free(session->opening);
	session->opening = NULL;
	session->notifying = NULL;
}

static void release_job(struct session *session)
{
	if (session->job.release)
		session->job.release(session->job.state);
	session->job = (struct job){ 0 };
}

static void step_job(struct session *session)
{
	struct rpc_error error = { 0 };
	cJSON *result = NULL;

	if (session->job.step(session->job.state, &result, &error) > 0)
		return;
	release_job(session);
	conclude(session, result, &error);
}

static void take_reply(struct session *session, struct reply reply, struct rpc_error *error)
{
	session->job = reply.job;
	if (session_has_job(session) && session->opening && !error->code) {
		step_job(session);
		return;
	}
	release_job(session);
	conclude(session, reply.result, error);
}

static void call_method(struct session *session, const struct rpc_call *call, struct reply *reply,
			struct rpc_error *error)
{
	const struct method *method = method_by_name(call->method, error);

	if (!method || (!session->opening && !method->has_effect))
		return;
	if (method->params && params_check_names(call->params, method->params, error))
		return;
	mount_watch_catch_up();

	struct request request = request_for(session, call->params);

	method->call(&request, reply, error);
}

static void start_call(struct session *session)
{
	struct rpc_error error = { 0 };
	struct reply reply = { 0 };
	struct rpc_call call;
	int malformed = rpc_read_call(session->next_call, &call, &error);

	session->next_call = session->next_call->next;
	if (!call.is_notification && !session->abandoned)
		session->opening = rpc_reply_opening(call.id);
	if (!malformed)
		call_method(session, &call, &reply, &error);
	take_reply(session, reply, &error);
}

static void start_line(struct session *session)
{
	const struct config *config = session->service->config;
	struct line line = inbox_take_line(&session->inbox, config->max_request_bytes);
	struct rpc_error error = { 0 };

	if (!rpc_line_is_blank(line))
		session->message = rpc_parse_line(line, config, &error);
	inbox_shrink(&session->inbox);
	if (error.code)
		session_refuse(session, &error);
	if (!session->message)
		return;
	session->next_call =
		cJSON_IsArray(session->message) ? session->message->child : session->message;
	start_call(session);
}

static void end_line(struct session *session)
{
	if (session->line_bytes && !session->abandoned)
		outbox_add(&session->outbox, "]\n");
	cJSON_Delete(session->message);
	session->message = NULL;
	session->line_bytes = 0;
}

static void start_notification(struct session *session, struct subscription *subscription)
{
	struct request request = request_for(session, subscription->params);
	struct rpc_error error = { 0 };
	struct reply reply = { 0 };

	subscription->topic->next(subscription->state, &request, &reply, &error);
	if (!error.code && !reply.result && !reply.job.step) {
		subscription->due = false;
		return;
	}
	session->notifying = subscription;
	session->opening = xasprintf("{\"jsonrpc\":\"2.0\",\"method\":\"notify\","
				     "\"params\":{\"subscription\":%u,\"topic\":\"%s\",",
				     subscription->id, subscription->topic->name);
	take_reply(session, reply, &error);
}

static bool has_line(struct session *session)
{
	return inbox_has_line(&session->inbox, session->service->config->max_request_bytes);
}

bool session_has_work(struct session *session)
{
	return session_has_job(session) || session->message || has_line(session) ||
	       subscriber_is_due(&session->subscriber);
}

/* Requests and notifications take turns, so that neither can starve the other. */
static void start_something(struct session *session)
{
	bool line_waits = has_line(session);
	struct subscription *due = NULL;

	if (!line_waits || !session->notified_last)
		due = subscriber_next_due(&session->subscriber);
	session->notified_last = due;
	if (due)
		start_notification(session, due);
	else if (line_waits)
		start_line(session);
}

void session_step(struct session *session)
{
	if (session_has_job(session))
		step_job(session);
	else if (session->next_call)
		start_call(session);
	else if (!session->message)
		start_something(session);

	if (session->message && !session->next_call && !session_has_job(session))
		end_line(session);
	if (session->abandoned)
		subscriber_clear(&session->subscriber);
}

void session_refuse(struct session *session, struct rpc_error *error)
{
	if (!session->abandoned)
		session->opening = rpc_reply_opening(NULL);
	conclude(session, NULL, error);
}

void session_abandon(struct session *session)
{
	session->abandoned = true;
	release_job(session);
	free(session->opening);
	session->opening = NULL;
	session->notifying = NULL;
	subscriber_clear(&session->subscriber);
	outbox_clear(&session->outbox);
}

void session_clear(struct session *session)
{
	session_abandon(session);
	session->next_call = NULL;
	end_line(session);
	inbox_clear(&session->inbox);
}
