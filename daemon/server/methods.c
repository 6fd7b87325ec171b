// SPDX-License-Identifier: MIT
#include "daemon/server/methods.h"

#include <string.h>

#include "proto/memory.h"

/* clang-format off */
static const struct method *const methods[] = {
	&status_method,
	&metrics_method,
	&mounts_method,
	&query_method,
	&slow_method,
	&stuck_method,
	&why_method,
	&subscribe_method,
	&unsubscribe_method,
	&enable_method,
	&disable_method,
};

static const struct topic *const topics[] = {
	&query_topic,
	&slow_topic,
	&mounts_topic,
};
/* clang-format on */

const struct method *method_by_name(const char *name, struct rpc_error *error)
{
	const char *names[ARRAY_SIZE(methods) + 1] = { NULL };

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		names[i] = methods[i]->name;
		if (strcmp(names[i], name) == 0)
			return methods[i];
	}
	rpc_fail_unknown(error, RPC_UNKNOWN_METHOD, "method", name, names);
	return NULL;
}

const struct topic *topic_by_name(const char *name, struct rpc_error *error)
{
	const char *names[ARRAY_SIZE(topics) + 1] = { NULL };

	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		names[i] = topics[i]->name;
		if (strcmp(names[i], name) == 0)
			return topics[i];
	}
	rpc_fail_unknown(error, RPC_INVALID_PARAMS, "topic", name, names);
	return NULL;
}

unsigned topic_bit(const struct topic *topic)
{
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		if (topics[i] == topic)
			return 1U << i;
	return 0;
}
