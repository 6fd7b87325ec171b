/* SPDX-License-Identifier: MIT */
/* The method `verdicts`: what `why` said of each hour when it was recorded. It reads no step. */
#ifndef IOLENS_HELPER_VERDICTS_H
#define IOLENS_HELPER_VERDICTS_H

#include "daemon/archive/replay/source.h"
#include "proto/errors.h"

/* Writes the result. Returns 0, or rpc_fail(). */
int verdicts_put(struct source *source, const cJSON *params, struct buffer *out,
		 struct rpc_error *error);

#endif
