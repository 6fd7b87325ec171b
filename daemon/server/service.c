// SPDX-License-Identifier: MIT
#include "daemon/server/service.h"

static void fail_unknown(struct rpc_error *error, enum rpc_code code, const char *what,
			 const char *name, struct buffer *valid)
{
	*BUFFER_PUSH(valid, const char *) = NULL;
	rpc_fail_unknown(error, code, what, name, BUFFER_ITEMS(valid, const char *));
	buffer_release(valid);
}

const struct method *service_method(const struct service *service, const char *name,
				    struct rpc_error *error)
{
	struct buffer valid = { 0 };

	for (const struct method *const *method = service->methods; *method; method++)
		if (strcmp((*method)->name, name) == 0)
			return *method;
	for (const struct method *const *method = service->methods; *method; method++)
		*BUFFER_PUSH(&valid, const char *) = (*method)->name;
	fail_unknown(error, RPC_UNKNOWN_METHOD, "method", name, &valid);
	return NULL;
}

const struct topic *service_topic(const struct service *service, const char *name,
				  struct rpc_error *error)
{
	struct buffer valid = { 0 };

	for (const struct topic *const *topic = service->topics; *topic; topic++)
		if (strcmp((*topic)->name, name) == 0)
			return *topic;
	for (const struct topic *const *topic = service->topics; *topic; topic++)
		*BUFFER_PUSH(&valid, const char *) = (*topic)->name;
	fail_unknown(error, RPC_INVALID_PARAMS, "topic", name, &valid);
	return NULL;
}
