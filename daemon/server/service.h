/* SPDX-License-Identifier: MIT */
/* What the server is handed: what to answer from, with which methods, and within which limits. */
#ifndef IOLENS_SERVICE_H
#define IOLENS_SERVICE_H

#include "daemon/answers/method.h"

struct server_limits {
	uint32_t max_clients;
	uint32_t max_batch;
	uint32_t max_nesting;
	uint64_t max_request_bytes;
	uint64_t max_reply_bytes;
	uint64_t max_work_bytes;
};

struct service {
	const struct recording *recording;
	struct server_limits limits;
	uid_t recorder_uid; /* it shares root's reserve; 0 when there is no such user */
	/* Both end with NULL. The first topic is the default. */
	const struct method *const *methods;
	const struct topic *const *topics;
	/* Brings the recording up to date before a method is called. May be NULL. */
	void (*catch_up)(void);
	/* A replay sets the request's recording and time. Returns 0, or rpc_fail(). May be NULL. */
	int (*prepare)(const struct method *method, struct request *request,
		       struct rpc_error *error);
};

/* NULL and the error for an unknown name. */
const struct method *service_method(const struct service *service, const char *name,
				    struct rpc_error *error);
const struct topic *service_topic(const struct service *service, const char *name,
				  struct rpc_error *error);

/* The server's own methods, for a service to list. */
extern const struct method subscribe_method, unsubscribe_method, stream_method;

#endif
