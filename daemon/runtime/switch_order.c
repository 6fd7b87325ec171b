// SPDX-License-Identifier: MIT
#include "daemon/runtime/switch_order.h"

#include "daemon/config/config.h"

#define LONGEST_SWITCH_SECONDS (366 * 24 * 3600)

const char *const switch_params[] = { "collector", "for", NULL };

int switch_order_parse(struct switch_order *order, const struct request *request, bool on,
		       struct rpc_error *error)
{
	const char *name = json_text(request->params, "collector");
	bool timed = json_field(request->params, "for");
	double seconds = json_number(request->params, "for");
	enum collector_id id = 0;

	if (request->uid != 0)
		return rpc_fail(error, RPC_PERMISSION,
				"only root may %s a collector; run it again with sudo",
				on ? "enable" : "disable");
	if (!name)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"collector\" must be a collector's name, such as \"dcache\"");
	while (id < COLLECTOR_COUNT && strcmp(collector_names[id], name) != 0)
		id++;
	if (id == COLLECTOR_COUNT)
		return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "collector", name,
					collector_names);
	if (id == COLLECTOR_SELF && (!on || timed))
		return rpc_fail(error, RPC_INVALID_PARAMS, SELF_STAYS_ON "; name another");
	if (timed && !(seconds >= 0.001 && seconds <= LONGEST_SWITCH_SECONDS))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"for\" must be a number of seconds, from 0.001 up to a year; "
				"leave it out to make the change last");
	*order = (struct switch_order){ id, timed ? (uint64_t)(seconds * NS_PER_SECOND) : 0 };
	return 0;
}
