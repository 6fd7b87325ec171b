/* SPDX-License-Identifier: MIT */
/* JSON-RPC 2.0 itself: what a request must look like, and how an error is written. */
#ifndef IOLENS_RPC_H
#define IOLENS_RPC_H

#include "daemon/server/inbox.h"
#include "daemon/server/service.h"

/* Points into the message. */
struct rpc_call {
	const cJSON *id;      /* NULL when there is none, or none that can be repeated */
	bool is_notification; /* a well-formed request that wants no reply */
	const char *method;
	const cJSON *params; /* always an object */
};

bool rpc_line_is_blank(struct line line);
/* A request or a batch within the limits, or NULL and the error. Release with cJSON_Delete(). */
cJSON *rpc_parse_line(struct line line, const struct server_limits *limits,
		      struct rpc_error *error);
/* After an error too, `id` and `is_notification` say how to answer. */
int rpc_read_call(const cJSON *request, struct rpc_call *call, struct rpc_error *error);

/* These write a message up to where its "result" or "error" follows. */
void rpc_open_reply(struct buffer *out, const cJSON *id);
void rpc_open_notification(struct buffer *out, uint32_t subscription, const char *topic);
void rpc_put_error(struct buffer *out, const struct rpc_error *error);

#endif
