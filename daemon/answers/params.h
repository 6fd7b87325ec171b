/* SPDX-License-Identifier: MIT */
/* The names in a request's objects. */
#ifndef IOLENS_PARAMS_H
#define IOLENS_PARAMS_H

#include "proto/errors.h"
#include "proto/json.h"

extern const cJSON no_params;
/* The first key that is not in `valid`, or NULL. */
const char *unknown_key(const cJSON *object, const char *const *valid);
/* Refuses a key that is not in `valid` (which ends with NULL), naming the valid ones. */
int params_check_names(const cJSON *params, const char *const *valid, struct rpc_error *error);

#endif
