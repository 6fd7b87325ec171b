/* SPDX-License-Identifier: MIT */
/* How much of what a query asks for is measured: what tells a true zero from a false one. */
#ifndef IOLENS_QUERY_COVERAGE_H
#define IOLENS_QUERY_COVERAGE_H

#include "daemon/answers/query/filter.h"
#include "proto/buffer.h"

/* What a span turned out to hold for the filter. */
struct evidence {
	bool data;
	bool attributed_data;
};

/*
 * Fails if nothing that is asked for is measured and there is no data to show. Otherwise appends
 * the JSON list `unmeasured`.
 */
int coverage_check(const struct metric *metric, const struct filter *filter,
		   struct evidence evidence, struct buffer *unmeasured, struct rpc_error *error);
/* The one filesystem that the filter picks, or NULL. */
const struct filesystem *coverage_only_filesystem(const struct metric *metric,
						  const struct filter *filter);

#endif
