/* SPDX-License-Identifier: MIT */
/* One client's subscriptions, and the methods that make and end them. */
#ifndef IOLENS_SUBSCRIPTIONS_H
#define IOLENS_SUBSCRIPTIONS_H

#include "daemon/server/service.h"

#define MAX_SUBSCRIPTIONS 64

struct subscription {
	uint32_t id;
	const struct topic *topic;
	cJSON *params;
	void *state;
	size_t bytes;
	bool due; /* its topic may have something to say */
};

/* Starts zeroed, but for the service and the room. */
struct subscriber {
	const struct service *service;
	struct subscription *subscriptions;
	size_t count;
	size_t turn;
	uint32_t last_id;
	size_t bytes;      /* that its subscriptions are reckoned to hold */
	size_t room_bytes; /* for another; the owner's to set */
};

/* `news` is a set of enum news, or AFTER_A_TICK. */
#define AFTER_A_TICK (~0U)
void subscriber_wake(struct subscriber *subscriber, unsigned news);
bool subscriber_is_due(const struct subscriber *subscriber);
/* The due ones take turns. NULL when there is none. */
struct subscription *subscriber_next_due(struct subscriber *subscriber);
/* The one that was just given is given again. */
void subscriber_repeat_turn(struct subscriber *subscriber);
void subscriber_clear(struct subscriber *subscriber);

#endif
