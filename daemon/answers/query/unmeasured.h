/* SPDX-License-Identifier: MIT */
/* What a question asks for that was not measured: what tells a true zero from a false one. */
#ifndef IOLENS_QUERY_UNMEASURED_H
#define IOLENS_QUERY_UNMEASURED_H

#include "daemon/answers/query/subjects.h"

/* Writes `unmeasured`. */
void unmeasured_put(const struct subjects *subjects, struct buffer *out);
/* For an answer that has no data: fails unless that means zero. */
int require_measured(const struct recording *recording, const struct metric *metric,
		     const struct filter *filter, struct period period, struct rpc_error *error);
/* Fails if the filter asks about cgroups or apps, and the metric's collector records none. */
int require_attribution(const struct recording *recording, const struct metric *metric,
			const struct filter *filter, struct rpc_error *error);

#endif
