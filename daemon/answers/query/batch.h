/* SPDX-License-Identifier: MIT */
/* Queries that run one after another, in pieces, for a method that needs several answers. */
#ifndef IOLENS_QUERY_BATCH_H
#define IOLENS_QUERY_BATCH_H

#include "daemon/answers/query/query.h"

/* answer is NULL when the query failed, and error then says why. It may add to the batch. */
typedef void batch_taker(const struct query *query, const struct answer *answer,
			 const struct rpc_error *error, void *context);

struct batch_item;

/* Starts zeroed, but for the store. */
struct batch {
	struct store *store;
	struct batch_item *first, *last;
};

/* Takes over the query. The context's bytes are copied, and take() is given the copy. */
void batch_add(struct batch *batch, struct query *query, batch_taker *take, const void *context,
	       size_t context_bytes);
/* Does one piece. Returns false when there was nothing left to do. */
bool batch_work(struct batch *batch, struct moment now);
/* Drops the queries that have not been answered. */
void batch_clear(struct batch *batch);

/*
 * These are for labels that the metric is known to have. A value is taken as it is, and
 * left out if the label cannot have it.
 */
void query_where(struct query *query, const char *label, const char *value);
void query_where_fsid(struct query *query, uint32_t fsid);
/* labels ends with NULL. */
void query_by(struct query *query, const char *const *labels);

#endif
