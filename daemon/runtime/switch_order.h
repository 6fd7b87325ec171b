/* SPDX-License-Identifier: MIT */
/* The parameters of `enable` and `disable`. */
#ifndef IOLENS_SWITCH_ORDER_H
#define IOLENS_SWITCH_ORDER_H

#include "daemon/answers/method.h"

struct switch_order {
	enum collector_id collector;
	uint64_t for_ns; /* 0: the change lasts */
};

extern const char *const switch_params[];

int switch_order_parse(struct switch_order *order, const struct request *request, bool on,
		       struct rpc_error *error);

#endif
