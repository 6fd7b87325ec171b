/* SPDX-License-Identifier: MIT */
/* The users who are connected, and what each has of the daemon. */
#ifndef IOLENS_USERS_H
#define IOLENS_USERS_H

#include <sys/queue.h>

#include "daemon/server/service.h"

TAILQ_HEAD(client_queue, client);

/* The kinds of memory that clients hold. */
enum holding {
	HELD_BY_LIGHT_JOBS,
	HELD_BY_HEAVY_JOBS,
	HELD_BY_SUBSCRIPTIONS,
	HELD_UNSENT,
	HOLDING_COUNT,
};

struct user {
	uid_t uid;
	bool has_reserve; /* root and the recorder */
	size_t places;    /* its connections that count towards max_clients */

	/* The scheduler's. */
	uint64_t served_ns; /* CPU time; whoever has had least goes next */
	uint64_t quick_ns;  /* of that, since a costly client last had a piece */
	struct client_queue quick, costly, waiting;
	struct client_queue unread; /* those with a large reply to read */
	size_t heavy_count;
	size_t held[HOLDING_COUNT];
	uint64_t reading_ns; /* when it last read a large reply, or had few to read */

	size_t references;
	TAILQ_ENTRY(user) in_all;
};

/* Finds or adds the user. Release with user_put(). */
struct user *user_get(const struct service *service, uid_t uid);
void user_put(struct user *user);

struct user *user_first(void);
#define FOR_EACH_USER(each)                                                                        \
	for (struct user *each = user_first(); each; each = TAILQ_NEXT(each, in_all))

#endif
