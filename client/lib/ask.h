/* SPDX-License-Identifier: MIT */
/* Asking the daemon what a command line says, with any path standing for its filesystem. */
#ifndef IOLENS_ASK_H
#define IOLENS_ASK_H

#include "client/lib/command.h"

/* New params with the command line's `where`, `not`, `window`, `start` and `end`, if given. */
cJSON *ask_params(const struct invocation *invocation);
/* The same for `query`. by is a list such as "mount,op", or NULL. */
cJSON *ask_query_params(const struct invocation *invocation, const char *metric, const char *by);
/* Params for `mounts` that pick the filesystems of another request; NULL when that is all. */
cJSON *ask_mounts_params(const cJSON *question);
/* Replaces whatever times params has by these, in Unix time. */
void params_set_span(cJSON *params, double start, double end);

/* As connection_batch(); paths in the params' `mount` filters are replaced by mount points. */
int ask_batch(struct invocation *invocation, struct request *requests, size_t count);
/*
 * One such call; takes params. Returns 0 and a result to release with cJSON_Delete(), or reports
 * the failure and returns the exit code.
 */
int ask(struct invocation *invocation, const char *method, cJSON *params, cJSON **result);

#endif
