// SPDX-License-Identifier: MIT
#include "daemon/runtime/switch.h"

#include <stdlib.h>

#include "daemon/answers/status.h"
#include "daemon/collectors/collectors.h"
#include "daemon/runtime/switch_order.h"
#include "proto/clock.h"
#include "proto/memory.h"

struct switched {
	const struct recording *recording;
	enum collector_id collector;
};

/* A script starts its work on this answer, so the hooks must be in place by then. */
static int answer_when_attached(void *state, struct buffer *result, struct rpc_error *error)
{
	const struct switched *switched = state;

	if (collectors_are_busy())
		return 1;
	status_put_collector(result, switched->recording, switched->collector, moment_now());
	return 0;
}

static int switch_collector(const struct request *request, bool on, struct reply *reply,
			    struct rpc_error *error)
{
	struct switch_order order;

	if (switch_order_parse(&order, request, on, error))
		return -1;
	collector_switch(order.collector, on, order.for_ns);

	struct switched *switched = xcalloc(1, sizeof(*switched));

	*switched = (struct switched){ request->recording, order.collector };
	reply->job = (struct job){ switched, answer_when_attached, .release = free };
	return 0;
}

static int enable(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	return switch_collector(request, true, reply, error);
}

static int disable(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	return switch_collector(request, false, reply, error);
}

const struct method enable_method = {
	.name = "enable",
	.params = switch_params,
	.has_effect = true,
	.call = enable,
};

const struct method disable_method = {
	.name = "disable",
	.params = switch_params,
	.has_effect = true,
	.call = disable,
};
