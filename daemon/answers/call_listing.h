/* SPDX-License-Identifier: MIT */
/* What `slow` and `stuck` share: a list of calls, answered in pieces. */
#ifndef IOLENS_CALL_LISTING_H
#define IOLENS_CALL_LISTING_H

#include "daemon/answers/call_view.h"
#include "daemon/answers/query/batch.h"

struct call_listing {
	struct call_view view;
	struct span span;
	size_t limit;
	struct buffer members; /* of the result; the method adds its own */
	struct batch batch;
	bool truncated;
	uint64_t undecided; /* calls that `pid`, `file` or `dir` could not be held against */

	size_t matching_steps;
	call_writer *write_call;
	struct buffer calls; /* of struct call_record * */
	size_t written;
};

/* Whose coverage stands for the list's: fs's, unless only waits was on in the period. */
bool calls_rest_on_waits(const struct recording *recording, struct period period);
/* Reads the filters, `limit` and `redact`. NULL on an error. */
struct call_listing *call_listing_new(const struct request *request, struct span span,
				      call_writer *write_call, size_t default_limit,
				      struct rpc_error *error);
/* Asks `pid`, `file` and `dir` about a call that the other filters keep. */
bool call_listing_wants(struct call_listing *listing, const struct call_record *record);
/* Copies the call, or marks the listing as truncated when it is full. */
void call_listing_add(struct call_listing *listing, const struct call_record *record);
/*
 * Adds `start`, `end` and `covered`, from a metric that has the filter's labels before `end`. An
 * empty list fails if that was not measured.
 */
void call_listing_check_coverage(struct call_listing *listing, const struct metric *metric,
				 enum label_id end);
/* The job owns the listing. */
struct job call_listing_job(struct call_listing *listing);

#endif
