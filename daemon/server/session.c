// SPDX-License-Identifier: MIT
#include "daemon/server/session.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/server/rpc.h"
#include "proto/clock.h"

/* The keys and brackets around a result. */
#define FRAME_BYTES 16

void session_init(struct session *session, const struct service *service, uid_t uid)
{
	*session =
		(struct session){ .service = service, .uid = uid, .subscriber.service = service };
}

static struct request request_for(struct session *session, const cJSON *params)
{
	return (struct request){
		.params = params,
		.uid = session->uid,
		.gid = session->gid,
		.now = moment_now(),
		.recording = session->service->recording,
		.max_reply_bytes = session->service->limits.max_reply_bytes,
		.subscriber = &session->subscriber,
	};
}

static bool is_awaited(const struct session *session)
{
	return session->opening.length;
}

/* A batch's replies go out one by one, so that a client that does not read holds just one. */
static void send_message(struct session *session, const char *key)
{
	struct outbox *outbox = &session->outbox;
	struct buffer *body = &session->reply.result;
	size_t length = body->length;
	bool in_batch = cJSON_IsArray(session->message);

	if (in_batch) {
		outbox_add(outbox, session->line_bytes ? "," : "[");
		session->line_bytes += session->opening.length + length + FRAME_BYTES;
	}
	json_put_name(&session->opening, key);
	outbox_adopt(outbox, &session->opening);
	outbox_adopt(outbox, body);
	outbox_add(outbox, session->notifying ? "}}\n" : in_batch ? "}" : "}\n");
}

static int check_size(const struct session *session, struct rpc_error *error)
{
	uint64_t limit = session->service->limits.max_reply_bytes;
	size_t bytes = session->opening.length + session->reply.result.length + FRAME_BYTES;

	if (session->line_bytes + bytes <= limit)
		return 0;
	return rpc_fail(error, RPC_LIMIT,
			"the reply would be larger than %s; ask for less%s, or raise max_reply",
			format_size((double)limit).text,
			session->line_bytes ? " in one batch" : "");
}

static void drop_reply(struct session *session)
{
	if (session->reply.job.release)
		session->reply.job.release(session->reply.job.state);
	buffer_release(&session->reply.result);
	buffer_release(&session->opening);
	session->reply.job = (struct job){ 0 };
	session->notifying = NULL;
}

/* Ends the reply or notification in the making, and clears the error. */
static void conclude(struct session *session, struct rpc_error *error)
{
	if (is_awaited(session) && (error->code || check_size(session, error))) {
		buffer_release(&session->reply.result);
		rpc_put_error(&session->reply.result, error);
	}
	if (is_awaited(session))
		send_message(session, error->code ? "error" : "result");
	if (session->notifying && error->code)
		session->notifying->due = false;
	rpc_error_clear(error);
	drop_reply(session);
}

static void go_on(struct session *session, struct rpc_error *error)
{
	struct reply *reply = &session->reply;

	if (error->code || !session_has_job(session) || !is_awaited(session) ||
	    reply->job.step(reply->job.state, &reply->result, error) <= 0)
		conclude(session, error);
}

static void call_method(struct session *session, const struct rpc_call *call,
			struct rpc_error *error)
{
	const struct method *method = service_method(session->service, call->method, error);

	if (!method || (!is_awaited(session) && !method->has_effect))
		return;
	if (method->params && params_check_names(call->params, method->params, error))
		return;
	if (session->service->catch_up)
		session->service->catch_up();

	struct request request = request_for(session, call->params);

	if (session->service->prepare && session->service->prepare(method, &request, error))
		return;
	method->call(&request, &session->reply, error);
}

static void start_call(struct session *session)
{
	struct rpc_error error = { 0 };
	struct rpc_call call;
	int malformed = rpc_read_call(session->next_call, &call, &error);

	session->next_call = session->next_call->next;
	if (!call.is_notification && !session->abandoned)
		rpc_open_reply(&session->opening, call.id);
	if (!malformed)
		call_method(session, &call, &error);
	go_on(session, &error);
}

static void start_line(struct session *session)
{
	const struct server_limits *limits = &session->service->limits;
	struct line line = inbox_take_line(&session->inbox, limits->max_request_bytes);
	struct rpc_error error = { 0 };

	if (!rpc_line_is_blank(line))
		session->message = rpc_parse_line(line, limits, &error);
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

	subscription->topic->next(subscription->state, &request, &session->reply, &error);
	if (!error.code && !session->reply.result.length && !session_has_job(session)) {
		subscription->due = false;
		return;
	}
	session->notifying = subscription;
	rpc_open_notification(&session->opening, subscription->id, subscription->topic->name);
	go_on(session, &error);
}

static bool has_line(struct session *session)
{
	return inbox_has_line(&session->inbox, session->service->limits.max_request_bytes);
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
		go_on(session, &(struct rpc_error){ 0 });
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
		rpc_open_reply(&session->opening, NULL);
	conclude(session, error);
}

void session_abandon(struct session *session)
{
	session->abandoned = true;
	drop_reply(session);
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
