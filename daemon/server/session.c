// SPDX-License-Identifier: MIT
#include "daemon/server/session.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/server/rpc.h"
#include "proto/clock.h"

/* The keys and brackets around a result. */
#define FRAME_BYTES 16
/* What any job is taken to hold, besides what it counts itself. */
#define JOB_BYTES (32 << 10)
#define FLUSH_BYTES (128 << 10)

void session_init(struct session *session, const struct service *service, uid_t uid)
{
	*session = (struct session){ .service = service,
				     .uid = uid,
				     .subscriber = { service, .room_bytes = SIZE_MAX } };
}

static uint64_t max_reply_bytes(const struct session *session)
{
	return session->streams ? ANY_LENGTH : session->service->limits.max_reply_bytes;
}

static int stream(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	json_open_object(&reply->result, NULL);
	json_close_object(&reply->result);
	return 0;
}

const struct method stream_method = {
	.name = "stream",
	.params = (const char *const[]){ NULL },
	.has_effect = true,
	.call = stream,
};

static struct request request_for(struct session *session, const cJSON *params)
{
	return (struct request){
		.params = params,
		.uid = session->uid,
		.gid = session->gid,
		.now = moment_now(),
		.recording = session->service->recording,
		.max_reply_bytes = max_reply_bytes(session),
		.subscriber = &session->subscriber,
	};
}

static bool is_awaited(const struct session *session)
{
	return session->opening.length || session->is_partly_sent;
}

static void send_opening(struct session *session, const char *key)
{
	if (session->in_batch) {
		outbox_add(&session->outbox, session->line_bytes ? "," : "[");
		session->line_bytes += session->opening.length + FRAME_BYTES;
	}
	json_put_name(&session->opening, key);
	outbox_adopt(&session->outbox, &session->opening);
}

/* A batch's replies go out one by one, so that a client that does not read holds just one. */
static void send_message(struct session *session, const char *key)
{
	if (!session->is_partly_sent)
		send_opening(session, key);
	if (session->in_batch)
		session->line_bytes += session->reply.result.length;
	outbox_adopt(&session->outbox, &session->reply.result);
	outbox_add(&session->outbox, session->notifying ? "}}\n" : session->in_batch ? "}" : "}\n");
}

void session_flush(struct session *session)
{
	struct buffer written = { 0 };

	if (!session->streams || session->reply.result.length < FLUSH_BYTES)
		return;
	if (!session->is_partly_sent)
		send_opening(session, "result");
	session->is_partly_sent = true;
	json_move_written(&written, &session->reply.result);
	outbox_adopt(&session->outbox, &written);
}

static int check_size(const struct session *session, struct rpc_error *error)
{
	uint64_t limit = max_reply_bytes(session);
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
	session->has_effect = session->is_partly_sent = session->is_set_aside = false;
}

size_t session_job_bytes(const struct session *session)
{
	const struct job *job = &session->reply.job;

	if (!job->step)
		return 0;
	return JOB_BYTES + session->reply.result.size + (job->bytes ? job->bytes(job->state) : 0);
}

void session_set_aside(struct session *session)
{
	if (session->notifying)
		subscriber_repeat_turn(&session->subscriber);
	else
		session->next_call = session->this_call;
	session->notified_last = false;
	drop_reply(session);
	session->is_set_aside = true;
}

/* Ends the reply or notification in the making, and clears the error. */
static void conclude(struct session *session, struct rpc_error *error)
{
	/* Half a result cannot be taken back, so only the connection's end can tell of this. */
	if (error->code && session->is_partly_sent) {
		session_clear(session);
		session->inbox.ended = true;
	}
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
	session->has_effect = method->has_effect;
	session->streams |= method == &stream_method;
	method->call(&request, &session->reply, error);
}

static bool has_call(const struct session *session)
{
	return session->next_call < session->calls.length;
}

static void start_call(struct session *session)
{
	const char *text = session->calls.data + session->next_call;
	cJSON *message = json_parse_exact(text, strlen(text));
	struct rpc_error error = { 0 };
	struct rpc_call call;
	int malformed = rpc_read_call(message, &call, &error);

	session->this_call = session->next_call;
	session->next_call += strlen(text) + 1;
	if (!call.is_notification && !session->abandoned)
		rpc_open_reply(&session->opening, call.id);
	if (!malformed)
		call_method(session, &call, &error);
	cJSON_Delete(message);
	go_on(session, &error);
}

static void keep_calls(struct session *session, const cJSON *message)
{
	session->in_batch = message && cJSON_IsArray(message);
	for (const cJSON *call = session->in_batch ? message->child : message; call;
	     call = call->next) {
		char *text = json_print_exact(call);

		buffer_append(&session->calls, text, strlen(text) + 1);
		free(text);
	}
}

static void start_line(struct session *session)
{
	const struct server_limits *limits = &session->service->limits;
	struct line line = inbox_take_line(&session->inbox, limits->max_request_bytes);
	struct rpc_error error = { 0 };
	cJSON *message = rpc_line_is_blank(line) ? NULL : rpc_parse_line(line, limits, &error);

	inbox_shrink(&session->inbox);
	keep_calls(session, message);
	cJSON_Delete(message);
	if (error.code)
		session_refuse(session, &error);
	if (has_call(session))
		start_call(session);
}

static void end_line(struct session *session)
{
	if (session->line_bytes && !session->abandoned)
		outbox_add(&session->outbox, "]\n");
	buffer_release(&session->calls);
	session->in_batch = false;
	session->next_call = session->line_bytes = 0;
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
	return session_has_job(session) || session->calls.length || has_line(session) ||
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
	session->is_set_aside = false;
	if (session_has_job(session))
		go_on(session, &(struct rpc_error){ 0 });
	else if (has_call(session))
		start_call(session);
	else if (!session->calls.length)
		start_something(session);

	if (session->calls.length && !has_call(session) && !session_has_job(session))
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
	end_line(session);
	inbox_clear(&session->inbox);
}
