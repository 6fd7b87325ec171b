/* SPDX-License-Identifier: MIT */
/* A connection to the daemon. It connects when first used, and again after the daemon restarts. */
#ifndef IOLENS_CONNECTION_H
#define IOLENS_CONNECTION_H

#include "client/lib/failure.h"
#include "proto/json.h"

#include <stdbool.h>

/* What the daemon takes for a request without times. */
#define DEFAULT_WINDOW_SECONDS 60

struct connection;

/* One call of a batch. Afterwards it has either a result or a failure. */
struct request {
	const char *method;
	cJSON *params; /* may be NULL */
	cJSON *result;
	struct failure failure;
};

/* Each call or batch, connecting included, gives up after timeout_ms. */
struct connection *connection_new(const char *socket_path, int timeout_ms);
/* The same to a helper that answers from a file or a folder, and from a daemon unless it is NULL.
 */
struct connection *connection_to_files(const char *path, const char *socket_path, int timeout_ms);
void connection_set_timeout(struct connection *connection, int timeout_ms);
/* The next call connects anew. */
void connection_close(struct connection *connection);
bool connection_is_open(const struct connection *connection);
void connection_free(struct connection *connection);

/* Takes params, which may be NULL. Returns the result, to release with cJSON_Delete(), or NULL. */
cJSON *connection_call(struct connection *connection, const char *method, cJSON *params,
		       struct failure *failure);
/*
 * Any number of calls in one round trip. Returns -1 when the daemon could not be asked, and then
 * every request holds that failure. Release with requests_clear(), or send them again.
 */
int connection_batch(struct connection *connection, struct request *requests, size_t count);
/* Releases params, results and failures. */
void requests_clear(struct request *requests, size_t count);

/*
 * The params of the next notification, to release with cJSON_Delete(). A negative wait_ms waits
 * for ever. Returns NULL with failure->code 0 when none came in time or a signal was caught.
 * Subscriptions end with the connection: after a failure, subscribe again.
 */
cJSON *connection_notification(struct connection *connection, int wait_ms, struct failure *failure);

/* The clock that timeouts use. */
int64_t monotonic_ms(void);

#endif
