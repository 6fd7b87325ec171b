/* SPDX-License-Identifier: MIT */
/*
 * Whose work is done next. Users have equal shares of the time, and all share the memory.
 *
 * Any request is tried at once, since only trying tells what it costs. One that turns out heavy
 * needs one of a few slots. Without a slot it is set aside, holds nothing, and starts again in its
 * turn. While the jobs hold max_work, only the oldest heavy one goes on.
 */
#ifndef IOLENS_SCHEDULER_H
#define IOLENS_SCHEDULER_H

#include "daemon/server/session.h"
#include "daemon/server/users.h"

/* How far a client's replies may run ahead of its reading, while all backlogs are small. */
#define BACKLOG_BYTES (1 << 20)
#define ALL_BACKLOGS_BYTES (8 << 20)

/* Starts zeroed, but for the first two. */
struct client {
	struct session session;
	struct user *user;

	size_t held[HOLDING_COUNT];
	uint64_t serial; /* of the request that it is on, in order of their starts; 0: none */
	uint64_t unread_serial; /* of the first request whose reply it has not taken */
	uint64_t job_ns;        /* CPU time of that request */
	bool costly, heavy;
	unsigned unread_ticks;      /* at which its heavy job was waiting for it to read */
	struct client_queue *queue; /* the one that it waits in, if any */
	TAILQ_ENTRY(client) in_queue, in_heavy, in_unread;
};

/* After anything has happened to its session. After session_clear(), this forgets the client. */
void scheduler_review(struct client *client);
/* NULL when nobody can go on. */
struct client *scheduler_next(void);
/* Does one piece of its work. scheduler_review() must follow. */
void scheduler_serve(struct client *client);
/* It has taken some of a backlog. */
void scheduler_note_reading(struct client *client);
/* Once a tick. Whether it has kept others waiting too long, by not reading a streamed reply. */
bool scheduler_is_held_up_by(struct client *client);

/* By all clients. */
size_t scheduler_held(enum holding kind);
/* Whether much memory has been used since this last said so, and is now free. */
bool scheduler_has_freed_much(void);

#endif
