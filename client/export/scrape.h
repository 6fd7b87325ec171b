/* SPDX-License-Identifier: MIT */
/* Asks the daemon for every total, and notes what could not be had. */
#ifndef IOLENS_SCRAPE_H
#define IOLENS_SCRAPE_H

#include "client/export/inventory.h"

/* One query a metric. */
struct scrape {
	struct inventory inventory;
	struct connection *connection;
	const cJSON **metrics;
	struct request *queries;
	const char **missing; /* what each lacks, though it was measured; or NULL */
	size_t count;
	struct failure shortfall; /* why the first of those does */
};

/* Fails only if the daemon could not be asked. Release with scrape_clear(), after that too. */
int scrape_take(struct scrape *scrape, struct connection *connection, bool with_who,
		struct failure *failure);
void scrape_clear(struct scrape *scrape);

#endif
