/* SPDX-License-Identifier: MIT */
/*
 * How a method and a subscription topic are written. To add one, define the constant in its own
 * file, declare it below, and list it in daemon/server/methods.c.
 */
#ifndef IOLENS_METHOD_H
#define IOLENS_METHOD_H

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/config/config.h"
#include "proto/clock.h"
#include "daemon/recording/store/store.h"
#include "proto/errors.h"
#include "proto/json.h"

struct subscriber;

/* It and all that it points to, the store aside, last only for the call that is given it. */
struct request {
	const cJSON *params; /* always an object, and its keys are among the method's `params` */
	uid_t uid;           /* the caller's, by SO_PEERCRED */
	struct moment now;
	struct store *store;
	const struct config *config;
	const char *instance;          /* differs between runs of the daemon */
	struct subscriber *subscriber; /* the connection's subscriptions */
};

/* Work that is cut into pieces. Ticks, mount changes and other clients come in between. */
struct job {
	void *state;
	/* Does about a millisecond's work. Returns 1 for more, 0 with *result set, or rpc_fail().
	 */
	int (*step)(void *state, cJSON **result, struct rpc_error *error);
	/* Called once: after the last step, or sooner when the client has gone. May be NULL. */
	void (*release)(void *state);
};

/* Starts zeroed. Set either `result`, which the server then owns, or `job`. */
struct reply {
	cJSON *result;
	struct job job;
};

struct method {
	const char *name;
	/* Ends with NULL. The server refuses any other parameter. NULL: call() checks them. */
	const char *const *params;
	/* Without this, it is not called when nobody waits for the reply. */
	bool has_effect;
	/* Returns 0, or rpc_fail(). The table of filesystems is up to date. */
	int (*call)(const struct request *request, struct reply *reply, struct rpc_error *error);
};

struct topic {
	const char *name;
	const char *const *params; /* as in a method, for the `params` inside `subscribe` */
	/* Sets *state, if it needs any. Returns 0, or rpc_fail(), and then close() does not follow.
	 */
	int (*open)(const struct request *request, void **state, struct rpc_error *error);
	/*
	 * Pulls the next notification, whenever the client can take one. It is called after each
	 * tick and each topic_wake(), and then again until it leaves the reply empty. So a topic
	 * keeps only its place in a log, and a client that does not read costs nothing. request
	 * holds the subscription's own params and uid. After rpc_fail() the client is told, and the
	 * next call waits for the next tick or wake.
	 */
	int (*next)(void *state, const struct request *request, struct reply *reply,
		    struct rpc_error *error);
	void (*close)(void *state);
};

/* Says that a topic has news, without waiting for the tick. Cheap, and safe to call anywhere. */
void topic_wake(const struct topic *topic);

/* A monotonic time as Unix time; 0 gives null. */
static inline void json_add_moment(cJSON *object, const char *name, uint64_t mono_ns,
				   struct moment now)
{
	json_add_time(object, name, mono_ns ? unix_time_of(mono_ns, now) : 0);
}

extern const cJSON no_params;
/* The first key that is not in `valid`, or NULL. */
const char *unknown_key(const cJSON *object, const char *const *valid);
/* Refuses a key that is not in `valid` (which ends with NULL), naming the valid ones. */
int params_check_names(const cJSON *params, const char *const *valid, struct rpc_error *error);

extern const struct method status_method, metrics_method, mounts_method, query_method;
extern const struct method subscribe_method, unsubscribe_method, enable_method, disable_method;
extern const struct method slow_method, stuck_method, why_method;
extern const struct topic query_topic, mounts_topic, slow_topic;

#endif
