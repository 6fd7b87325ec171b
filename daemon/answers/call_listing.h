/* SPDX-License-Identifier: MIT */
/* What `slow` and `stuck` share: a list of calls, answered in pieces. */
#ifndef IOLENS_CALL_LISTING_H
#define IOLENS_CALL_LISTING_H

#include "daemon/answers/call_view.h"
#include "daemon/answers/query/batch.h"
#include "daemon/answers/method.h"

typedef cJSON *call_renderer(const struct call_record *record, struct viewer viewer,
			     struct moment now);

struct call_listing {
	struct filter *filter;
	struct span span;
	size_t limit;
	cJSON *result; /* the method adds its own fields */
	struct batch batch;
	bool truncated;

	struct viewer viewer;
	struct moment now;
	call_renderer *render;
	struct call_record **calls;
	size_t count, rendered;
	cJSON *rendered_calls;
	struct rpc_error failure;
};

/* Reads the filters, the time parameters, `limit` and `redact`. NULL on an error. */
struct call_listing *call_listing_new(const struct request *request, call_renderer *render,
				      size_t default_limit, struct rpc_error *error);
void call_listing_free(struct call_listing *listing);
/* Copies the call, or marks the listing as truncated when it is full. */
void call_listing_add(struct call_listing *listing, const struct call_record *record);
/* Adds `start`, `end` and `covered`. An empty list fails if the metric was not measured. */
void call_listing_check_coverage(struct call_listing *listing, const char *metric);
/* The job then owns the listing. */
struct job call_listing_job(struct call_listing *listing);

#endif
