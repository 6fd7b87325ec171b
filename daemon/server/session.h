/* SPDX-License-Identifier: MIT */
/* One client's conversation: lines in, lines out, a small piece at a time. It knows no socket. */
#ifndef IOLENS_SESSION_H
#define IOLENS_SESSION_H

#include "daemon/server/inbox.h"
#include "daemon/server/outbox.h"
#include "daemon/server/subscriptions.h"

struct session {
	const struct service *service;
	uid_t uid;
	gid_t gid; /* the owner's to set */
	struct inbox inbox;
	struct outbox outbox;
	struct subscriber subscriber;
	bool abandoned; /* nobody reads the replies any more */

	bool streams; /* its replies may be of any length */

	/* The requests of the line that is being answered, as texts: trees can be 50 times larger.
	 */
	struct buffer calls;
	size_t this_call, next_call; /* offsets */
	bool in_batch;
	size_t line_bytes; /* how much of its reply has been written */
	bool notified_last;

	struct reply reply;    /* or notification, in the making */
	struct buffer opening; /* what goes before its result; empty when nobody waits for it */
	struct subscription *notifying; /* NULL when that is a reply */
	bool has_effect;                /* so its job cannot be started again */
	bool is_partly_sent;
	bool is_set_aside;
};

void session_init(struct session *session, const struct service *service, uid_t uid);
bool session_has_work(struct session *session);
/* One request, one notification, or one piece of either. */
void session_step(struct session *session);
/* The memory that its job holds. */
size_t session_job_bytes(const struct session *session);
/* Drops the job with all its memory; the next step starts it again. It must have sent nothing. */
void session_set_aside(struct session *session);
/* For a client that streams, sends what the job has written so far. */
void session_flush(struct session *session);
/* Sends an error that belongs to no request. */
void session_refuse(struct session *session, struct rpc_error *error);
/* From now on, only requests that have an effect are carried out. */
void session_abandon(struct session *session);
void session_clear(struct session *session);

static inline bool session_has_job(const struct session *session)
{
	return session->reply.job.step;
}

#endif
