/* SPDX-License-Identifier: MIT */
/* What a question asks for that was not measured: what tells a true zero from a false one. */
#ifndef IOLENS_QUERY_UNMEASURED_H
#define IOLENS_QUERY_UNMEASURED_H

#include "daemon/answers/query/subjects.h"

static inline bool label_comes_from_cgroup(enum label_id label)
{
	return label >= LABEL_CGROUP && label != LABEL_APP;
}

/* Why some of the label's values are missing, or NULL. */
const char *label_shortfall(const struct recording *recording, enum label_id label);
/* Writes `unmeasured`. `unnamed` is such a shortfall, or NULL. */
void unmeasured_put(const struct subjects *subjects, const char *unnamed, struct buffer *out);
/* For an answer that has no data: fails unless that means zero. */
int require_measured(const struct recording *recording, const struct metric *metric,
		     const struct filter *filter, struct period period, struct rpc_error *error);
/* Fails for a filter on a cgroup, unit or the like where tasks have none, or on no known pod. */
int require_cgroups(const struct recording *recording, const struct metric *metric,
		    const struct filter *filter, struct rpc_error *error);
/* The same, and if it asks about cgroups or apps and the metric's collector records none. */
int require_attribution(const struct recording *recording, const struct metric *metric,
			const struct filter *filter, struct rpc_error *error);

#endif
