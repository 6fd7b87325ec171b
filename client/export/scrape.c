// SPDX-License-Identifier: MIT
#include "client/export/scrape.h"

#include "client/lib/filter.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>

/*
 * Groups by every label that the daemon keys a total on. A sum over apps, or over filesystems that
 * have shared a mount point, would fall when one of them expired.
 */
static cJSON *total_params(const cJSON *metric, bool with_who)
{
	cJSON *params = cJSON_CreateObject();
	cJSON *by = cJSON_AddArrayToObject(params, "by");
	const cJSON *item;

	json_add_text(params, "metric", json_text(metric, "name"));
	json_add_text(params, "window", "total");
	if (metric_is(metric, "histogram"))
		cJSON_AddTrueToObject(params, "buckets");
	cJSON_ArrayForEach (item, json_field(metric, "labels")) {
		const char *label = item->valuestring;
		bool stored_who = text_equal(label, "cgroup") || text_equal(label, "app");

		if (!label_is_who(label) || (with_who && stored_who))
			cJSON_AddItemToArray(by, cJSON_CreateString(label));
	}
	return params;
}

static void list_queries(struct scrape *scrape, bool with_who)
{
	size_t room = (size_t)cJSON_GetArraySize(scrape->inventory.metrics) + 1;
	const cJSON *metric;

	scrape->queries = xcalloc(room, sizeof(*scrape->queries));
	scrape->metrics = xcalloc(room, sizeof(const cJSON *));
	scrape->missing = xcalloc(room, sizeof(const char *));
	/* A ratio since the daemon started says little; its counters give one for any span. */
	cJSON_ArrayForEach (metric, scrape->inventory.metrics) {
		if (metric_is(metric, "ratio"))
			continue;
		scrape->metrics[scrape->count] = metric;
		scrape->queries[scrape->count++] =
			(struct request){ "query", .params = total_params(metric, with_who) };
	}
}

static bool was_too_much(const struct failure *failure)
{
	return failure->code == RPC_LIMIT || failure->code == RPC_INTERNAL ||
	       failure->code == FAILURE_TIMEOUT;
}

static void note_missing(struct scrape *scrape, size_t i, const char *what)
{
	if (!scrape->shortfall.code)
		failure_set(&scrape->shortfall, scrape->queries[i].failure.code,
			    "the export is incomplete, as iolens_incomplete shows; for %s, %s",
			    json_text(scrape->metrics[i], "name"),
			    scrape->queries[i].failure.message);
	scrape->missing[i] = what;
}

/* Detail goes before totals do. Returns whether any query has changed. */
static bool give_up_who(struct scrape *scrape)
{
	bool any = false;

	for (size_t i = 0; i < scrape->count; i++) {
		struct request *query = &scrape->queries[i];

		if (!was_too_much(&query->failure) ||
		    !metric_has_label(scrape->metrics[i], "cgroup"))
			continue;
		note_missing(scrape, i, "who");
		cJSON_Delete(query->params);
		query->params = total_params(scrape->metrics[i], false);
		any = true;
	}
	return any;
}

int scrape_take(struct scrape *scrape, struct connection *connection, bool with_who,
		struct failure *failure)
{
	*scrape = (struct scrape){ .connection = connection };
	if (inventory_load(&scrape->inventory, connection, failure))
		return -1;
	list_queries(scrape, with_who);
	inventory_ask(&scrape->inventory, scrape->connection, scrape->queries, scrape->count,
		      failure);
	if (with_who && give_up_who(scrape)) {
		failure_clear(failure);
		inventory_ask(&scrape->inventory, scrape->connection, scrape->queries,
			      scrape->count, failure);
	}
	for (size_t i = 0; i < scrape->count; i++) {
		struct request *query = &scrape->queries[i];

		if (was_too_much(&query->failure))
			note_missing(scrape, i, "all");
		/* The totals of a collector that was switched off would read as a quiet time. */
		if (!field_is_true(scrape->metrics[i], "available")) {
			cJSON_Delete(query->result);
			query->result = NULL;
			scrape->missing[i] = NULL;
		}
	}
	return failure->code ? -1 : 0;
}

void scrape_clear(struct scrape *scrape)
{
	failure_clear(&scrape->shortfall);
	inventory_clear(&scrape->inventory);
	requests_clear(scrape->queries, scrape->count);
	free(scrape->queries);
	free(scrape->metrics);
	free(scrape->missing);
}
