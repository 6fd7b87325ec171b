/* SPDX-License-Identifier: MIT */
/* JSON-RPC 2.0 itself: what a request must look like, and how an error is written. */
#ifndef IOLENS_RPC_H
#define IOLENS_RPC_H

#include "daemon/config/config.h"
#include "daemon/server/inbox.h"
#include "proto/errors.h"

/* Points into the message. */
struct rpc_call {
	const cJSON *id;      /* NULL when there is none, or none that can be repeated */
	bool is_notification; /* a well-formed request that wants no reply */
	const char *method;
	const cJSON *params; /* always an object */
};

bool rpc_line_is_blank(struct line line);
/* A request or a batch within the limits, or NULL and the error. Release with cJSON_Delete(). */
cJSON *rpc_parse_line(struct line line, const struct config *config, struct rpc_error *error);
/* After an error too, `id` and `is_notification` say how to answer. */
int rpc_read_call(const cJSON *request, struct rpc_call *call, struct rpc_error *error);

/* A reply up to where its "result" or "error" follows. Release these with free(). */
char *rpc_reply_opening(const cJSON *id);
char *rpc_error_text(const struct rpc_error *error);

#endif
