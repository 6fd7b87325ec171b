// SPDX-License-Identifier: MIT
#include "daemon/server/users.h"

#include <stdlib.h>

#include "proto/memory.h"

static TAILQ_HEAD(, user) all = TAILQ_HEAD_INITIALIZER(all);

struct user *user_first(void)
{
	return TAILQ_FIRST(&all);
}

static struct user *user_add(const struct service *service, uid_t uid)
{
	struct user *user = xcalloc(1, sizeof(*user));

	user->uid = uid;
	user->has_reserve = uid == 0 || uid == service->recorder_uid;
	TAILQ_INIT(&user->quick);
	TAILQ_INIT(&user->costly);
	TAILQ_INIT(&user->waiting);
	TAILQ_INIT(&user->unread);
	TAILQ_INSERT_TAIL(&all, user, in_all);
	return user;
}

struct user *user_get(const struct service *service, uid_t uid)
{
	struct user *user = user_first();

	while (user && user->uid != uid)
		user = TAILQ_NEXT(user, in_all);
	if (!user)
		user = user_add(service, uid);
	user->references++;
	return user;
}

void user_put(struct user *user)
{
	if (--user->references)
		return;
	TAILQ_REMOVE(&all, user, in_all);
	free(user);
}
