// SPDX-License-Identifier: MIT
/* iolens cache: the dentry cache and the page cache, in all and for each app. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>

#define DEFAULT_ROWS 15

/* The whole, or its split by --by. */
struct cache_requests {
	struct request *lookups, *references;
	struct request *reads, *read_bytes, *faults, *filled, *miss_ratio;
};

struct caches {
	struct view view;
	struct cache_requests whole, split;
	struct request *entries, *evicted;
};

static void add_lookups(struct table *table, const cJSON *lookups, const cJSON *labels)
{
	double hit = amount_with(lookups, labels, "result", "hit", "sum");
	double hit_absent = amount_with(lookups, labels, "result", "hit_absent", "sum");
	double miss = amount_with(lookups, labels, "result", "miss", "sum");
	double miss_absent = amount_with(lookups, labels, "result", "miss_absent", "sum");
	double references = hit + hit_absent + miss + miss_absent;

	table_value(table, references, "count");
	table_rate(table, references / json_number(lookups, "covered"), "count");
	table_value(table, miss + miss_absent, "count");
	table_value(table, hit_absent + miss_absent, "count");
	table_value(table, (hit + hit_absent) / references, "ratio");
}

static void add_pages(struct table *table, const struct cache_requests *requests,
		      const cJSON *labels)
{
	static const char *const contexts[] = { "read", "write", "fault", "other" };
	const cJSON *ratios = requests->miss_ratio->result;

	table_value(table, amount_with(requests->reads->result, labels, NULL, NULL, "sum"),
		    "count");
	table_value(table, amount_with(requests->read_bytes->result, labels, NULL, NULL, "sum"),
		    "bytes");
	table_value(table, amount_with(requests->faults->result, labels, NULL, NULL, "sum"),
		    "count");
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		table_value(table,
			    amount_with(requests->filled->result, labels, "context", contexts[i],
					"sum"),
			    "bytes");
	table_stat(table, ratios, next_row_like(ratios, labels, NULL), "value");
}

/* The first row is the whole. */
static void add_whole_labels(struct table *table, const cJSON *params)
{
	for (int i = 0; i < cJSON_GetArraySize(json_field(params, "by")); i++)
		table_styled(table, STYLE_HEADING, "(all)");
}

static void print_entries(const struct request *entries)
{
	static const char *const states[] = { "total", "unused", "negative" };
	struct unit_text counts[ARRAY_SIZE(states)];

	if (!first_row(entries->result))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		counts[i] =
			format_stat(entries->result,
				    row_with(entries->result, NULL, "state", states[i]), "value");
	print_line(STYLE_PLAIN, "The host's entries: %s, of which %s unused and %s negative.",
		   counts[0].text, counts[1].text, counts[2].text);
}

static void print_dentries(struct caches *caches)
{
	const struct request *whole = caches->whole.lookups, *order = caches->split.references;
	const cJSON *row;

	view_heading(&caches->view, whole->result, "Dentry cache");
	if (view_explain(whole)) {
		struct table *table = table_new();

		table_label_columns(table, order->params);
		table_columns(table, ALIGN_RIGHT, "references", "rate", "slow", "not_found",
			      "hit_ratio", NULL);
		add_whole_labels(table, order->params);
		add_lookups(table, whole->result, NULL);
		cJSON_ArrayForEach (row, json_field(order->result, "rows")) {
			table_labels(table, order->params, row);
			add_lookups(table, caches->split.lookups->result,
				    json_field(row, "labels"));
		}
		table_finish(table, NULL);
		view_explain(order);
		view_warn(&caches->view, order->result ? order : whole);
	}
	print_entries(caches->entries);
}

static bool is_listed(const cJSON *list, const cJSON *labels)
{
	const cJSON *listed;

	cJSON_ArrayForEach (listed, list)
		if (cJSON_Compare(listed, labels, true))
			return true;
	return false;
}

/* Those that read most and those that filled most, in turn: a bulk writer reads nothing. */
static void add_split_pages(struct table *table, const struct cache_requests *split, size_t limit)
{
	const cJSON *next[] = { first_row(split->read_bytes->result),
				first_row(split->filled->result) };
	cJSON *shown = cJSON_CreateArray();

	for (size_t turn = 0; (next[0] || next[1]) && table_rows(table) <= limit; turn ^= 1) {
		const cJSON *row = next[turn];

		if (!row)
			continue;
		next[turn] = row->next;

		cJSON *labels = cJSON_Duplicate(json_field(row, "labels"), true);

		cJSON_DeleteItemFromObject(labels, "context");
		if (!is_listed(shown, labels)) {
			table_labels(table, split->read_bytes->params, row);
			add_pages(table, split, labels);
		}
		cJSON_AddItemToArray(shown, labels);
	}
	cJSON_Delete(shown);
}

static void print_pages(struct caches *caches)
{
	const struct request *whole = caches->whole.filled, *split = caches->split.filled;
	size_t limit = (size_t)json_number(caches->split.references->params, "limit");

	view_heading(&caches->view, whole->result, "Page cache");
	if (!view_explain(whole))
		return;
	struct table *table = table_new();

	table_label_columns(table, caches->split.read_bytes->params);
	table_columns(table, ALIGN_RIGHT, "reads", "bytes", "faults", "fill_read", "fill_write",
		      "fill_fault", "fill_other", "miss_ratio", NULL);
	add_whole_labels(table, caches->split.read_bytes->params);
	add_pages(table, &caches->whole, NULL);
	add_split_pages(table, &caches->split, limit);
	table_finish(table, NULL);
	if (caches->evicted->result)
		print_line(STYLE_PLAIN, "Evicted: %s.",
			   format_stat(caches->evicted->result, first_row(caches->evicted->result),
				       "sum")
				   .text);
	view_explain(split);
	view_explain(caches->whole.reads);
	view_warn(&caches->view, split->result ? split : whole);
	view_warn(&caches->view, caches->whole.reads);
}

static struct request *add_query(struct view *view, const char *metric, const char *by,
				 const char *also_by)
{
	char *labels = xasprintf("%s,%s", by, also_by);
	struct request *request = view_query(view, metric, labels);

	free(labels);
	return request;
}

static void add_requests(struct view *view, struct cache_requests *requests, const char *by)
{
	requests->lookups = add_query(view, "dcache.lookups", by, "result");
	requests->reads = add_query(view, "pagecache.reads", by, "");
	requests->read_bytes = add_query(view, "pagecache.read_bytes", by, "");
	requests->faults = add_query(view, "pagecache.faults", by, "");
	requests->filled = add_query(view, "pagecache.filled", by, "context");
	requests->miss_ratio = add_query(view, "pagecache.miss_ratio", by, "");
	cJSON_AddStringToObject(requests->read_bytes->params, "sort", "sum");
	cJSON_AddStringToObject(requests->filled->params, "sort", "sum");
}

static int prepare(struct caches *caches, struct invocation *invocation)
{
	const char *by = invocation_option(invocation, "by");
	struct view *view = &caches->view;

	by = by ? by : "app";
	view_init(view, invocation);
	add_requests(view, &caches->split, by);
	caches->entries = view_query(view, "dcache.entries", "state");
	filter_keep_labels(caches->entries->params, "");
	caches->evicted = view_query(view, "pagecache.evicted", NULL);
	/* In JSON the rows add up to the whole, and each metric is named once. */
	if (invocation->json) {
		caches->whole = caches->split;
		return 0;
	}
	add_requests(view, &caches->whole, "");
	caches->split.references = view_query(view, "dcache.lookups", by);
	cJSON_AddStringToObject(caches->split.references->params, "sort", "sum");
	cJSON_AddNumberToObject(caches->split.references->params, "limit", DEFAULT_ROWS);
	return add_query_options(invocation, caches->split.references->params);
}

static int run_cache(struct invocation *invocation)
{
	struct caches caches = { 0 };
	struct view *view = &caches.view;
	int status = prepare(&caches, invocation);

	if (status)
		return view_finish(view, status);
	ask_batch(invocation, view->requests, view->count);

	const struct request *lookups = caches.split.lookups, *filled = caches.split.filled;

	if (lookups->failure.code == RPC_INVALID_PARAMS ||
	    (!caches.whole.lookups->result && !caches.whole.filled->result)) {
		status = invocation_fail(invocation, &lookups->failure);
		if (filled->failure.code == RPC_NOT_MEASURED && status == EXIT_NO_ANSWER)
			invocation_fail(invocation, &filled->failure);
	} else if (invocation->json) {
		view_print_json(view);
	} else {
		print_dentries(&caches);
		print_pages(&caches);
	}
	return view_finish(view, status);
}

static const struct command_option options[] = {
	{ "by", "LABELS", "split by these instead of app, such as mount or cgroup" },
	{ "limit", "N", "show the N busiest (default 15)" },
	{ 0 },
};

const struct command cache_command = {
	.name = "cache",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show how well the dentry cache and the page cache work, and for whom",
	.details =
		"SLOW lookups had to ask the filesystem. FILL is what came into the page cache\n"
		"during reads, writes, mmap faults and anything else. Both collectors start off.\n",
	.examples = "  sudo iolens enable dcache --for 10m\n"
		    "  sudo iolens enable pagecache --for 10m\n"
		    "  iolens cache /srv --by unit\n",
	.options = options,
	.takes = TAKES_ALL,
	.run = run_cache,
};
