/* SPDX-License-Identifier: MIT */
/* The names in a request's objects. */
#ifndef IOLENS_PARAMS_H
#define IOLENS_PARAMS_H

#include "proto/errors.h"
#include "proto/json.h"

/* As a limit on a reply: it is sent while it is being written, so there is none. */
#define ANY_LENGTH UINT64_MAX

extern const cJSON no_params;
/* The first key that is not in `valid`, or NULL. */
const char *unknown_key(const cJSON *object, const char *const *valid);
/* Refuses a key that is not in `valid` (which ends with NULL), naming the valid ones. */
int params_check_names(const cJSON *params, const char *const *valid, struct rpc_error *error);

#endif
