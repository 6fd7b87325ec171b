// SPDX-License-Identifier: MIT
#include <string.h>

#include "daemon/server/method.h"

int params_check_names(const cJSON *params, const char *const *valid, struct rpc_error *error)
{
	const cJSON *param;

	cJSON_ArrayForEach (param, params) {
		const char *const *name = valid;

		while (*name && strcmp(*name, param->string) != 0)
			name++;
		if (!*name)
			return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "parameter",
						param->string, valid);
	}
	return 0;
}
