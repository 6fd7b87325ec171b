/* SPDX-License-Identifier: MIT */
/* One client's subscriptions, and the methods that make and end them. */
#ifndef IOLENS_SUBSCRIPTIONS_H
#define IOLENS_SUBSCRIPTIONS_H

#include "daemon/answers/method.h"

#define MAX_SUBSCRIPTIONS 64

struct subscription {
	uint32_t id;
	const struct topic *topic;
	cJSON *params;
	void *state;
	bool due; /* its topic may have something to say */
};

/* Starts zeroed. */
struct subscriber {
	struct subscription *subscriptions;
	size_t count;
	size_t turn;
	uint32_t last_id;
};

/* `topics` is a set of topic_bit(). */
void subscriber_wake(struct subscriber *subscriber, unsigned topics);
bool subscriber_is_due(const struct subscriber *subscriber);
/* The due ones take turns. NULL when there is none. */
struct subscription *subscriber_next_due(struct subscriber *subscriber);
void subscriber_clear(struct subscriber *subscriber);

#endif
