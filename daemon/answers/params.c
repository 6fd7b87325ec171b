// SPDX-License-Identifier: MIT
#include "daemon/answers/params.h"

#include <string.h>

const cJSON no_params = { .type = cJSON_Object };

const char *unknown_key(const cJSON *object, const char *const *valid)
{
	const cJSON *member;

	cJSON_ArrayForEach (member, object) {
		const char *const *name = valid;

		while (*name && strcmp(*name, member->string) != 0)
			name++;
		if (!*name)
			return member->string;
	}
	return NULL;
}

int params_check_names(const cJSON *params, const char *const *valid, struct rpc_error *error)
{
	const char *unknown = unknown_key(params, valid);

	return unknown ? rpc_fail_unknown(error, RPC_INVALID_PARAMS, "parameter", unknown, valid)
		       : 0;
}
