/* SPDX-License-Identifier: MIT */
/* Queries that run one after another, in pieces, for a method that needs several answers. */
#ifndef IOLENS_QUERY_BATCH_H
#define IOLENS_QUERY_BATCH_H

#include "daemon/answers/query/query.h"

/* What becomes of a query's outcome. Both may add to the batch. */
struct batch_taker {
	void (*take)(const struct query *query, const struct answer *answer, void *context);
	/* Whether the method can go on without this answer. It may take the error. NULL: never. */
	bool (*excuse)(struct rpc_error *error, void *context);
};

struct batch_item;

/* Starts zeroed. */
struct batch {
	struct batch_item *first, *last;
};

/* Takes over the query. The context's bytes are copied, and the taker is given the copy. */
void batch_add(struct batch *batch, struct query *query, struct batch_taker taker,
	       const void *context, size_t context_bytes);
/* Does one piece. Returns 1, or 0 when nothing was left, or fails as a query without excuse did. */
int batch_work(struct batch *batch, struct moment now, struct rpc_error *error);
size_t batch_bytes(const struct batch *batch);
/* Drops the queries that have not been answered. */
void batch_clear(struct batch *batch);

#endif
