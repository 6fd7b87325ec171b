/* SPDX-License-Identifier: MIT */
/*
 * How a method and a subscription topic are written. To add one, define the constant in its own
 * file, and declare and list it below.
 */
#ifndef IOLENS_METHOD_H
#define IOLENS_METHOD_H

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/answers/fields.h"
#include "daemon/answers/params.h"

struct subscriber;

/* It and all that it points to, the recording aside, last only for the call that is given it. */
struct request {
	const cJSON *params; /* always an object, and its keys are among the method's `params` */
	uid_t uid;           /* the caller's, by SO_PEERCRED */
	gid_t gid;
	struct moment now;
	const struct recording *recording;
	uint64_t max_reply_bytes;      /* ANY_LENGTH once the client has called `stream` */
	struct subscriber *subscriber; /* the connection's subscriptions */
};

/*
 * Work that is cut into pieces. Ticks, mount changes and other clients come in between. When too
 * many are under way, one is released unfinished, and its method or topic is called again later.
 * Between two pieces, all but the last byte of `result` may be sent and taken out of it.
 */
struct job {
	void *state;
	/*
	 * Does about a millisecond's work, and writes on into the reply's `result`. Returns 1 for
	 * more, 0 when that is whole, or rpc_fail().
	 */
	int (*step)(void *state, struct buffer *result, struct rpc_error *error);
	/* Called once: after the last step, or sooner when the client has gone. May be NULL. */
	void (*release)(void *state);
	/* The memory that it holds now, besides `result`. NULL: never much. */
	size_t (*bytes)(const void *state);
};

/* Starts zeroed. Write the result (see proto/json_writer.h), or set a job that finishes it. */
struct reply {
	struct buffer result;
	struct job job;
};

struct method {
	const char *name;
	/* Ends with NULL. The server refuses any other parameter. NULL: call() checks them. */
	const char *const *params;
	/* Without this, it is not called when nobody waits for the reply. With it, only once. */
	bool has_effect;
	/* Returns 0, or rpc_fail(). */
	int (*call)(const struct request *request, struct reply *reply, struct rpc_error *error);
};

struct topic {
	const char *name;
	const char *const *params; /* as in a method, for the `params` inside `subscribe` */
	enum news news;            /* that it need not wait for the tick to tell; 0: none */
	/* Sets *state, if it needs any. Returns 0, or rpc_fail(), and then close() does not follow.
	 */
	int (*open)(const struct request *request, void **state, struct rpc_error *error);
	/*
	 * Pulls the next notification, whenever the client can take one. It is called after each
	 * tick and its news, and then again until it leaves the reply empty. So a topic
	 * keeps only its place in a log, and a client that does not read costs nothing. request
	 * holds the subscription's own params and uid. After rpc_fail() the client is told, and the
	 * next call waits for the next tick or news.
	 */
	int (*next)(void *state, const struct request *request, struct reply *reply,
		    struct rpc_error *error);
	void (*close)(void *state);
};

extern const struct method status_method, metrics_method, mounts_method, query_method;
extern const struct method slow_method, stuck_method, why_method, profile_method, diff_method;
extern const struct method files_method, processes_method;
/* The daemon's alone: a replay has files already. */
extern const struct method export_method;
/* The same: only a daemon has a watcher. */
extern const struct method findings_method;
extern const struct topic findings_topic;
extern const struct topic query_topic, slow_topic, mounts_topic;

/* Those that need nothing but a recording. */
#define READING_METHODS                                                                            \
	&status_method, &metrics_method, &mounts_method, &query_method, &slow_method,              \
		&stuck_method, &why_method, &profile_method, &diff_method, &files_method,          \
		&processes_method
#define READING_TOPICS &query_topic, &slow_topic, &mounts_topic

#endif
