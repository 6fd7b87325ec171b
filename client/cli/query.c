// SPDX-License-Identifier: MIT
/* iolens query and iolens get: any metric, as the daemon gives it. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
	const char *kind;
	const char *stats[10];
} kinds[] = {
	{ "histogram", { "count", "rate", "sum", "mean", "p50", "p90", "p99", "p999", "max" } },
	{ "counter", { "sum", "rate" } },
	{ "gauge", { "value", "max" } },
	{ "ratio", { "value" } },
};

static const char *const over_stats[] = { "over", "over_share", "over_edge" };

struct listing {
	const struct request *query;
	const cJSON *metric; /* its entry in the catalogue, or NULL */
	bool csv, has_points;
	const char *stats[16];
	size_t stat_count;
	struct table *table;
};

static void choose_stats(struct listing *listing)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equal(kinds[i].kind, json_text(listing->query->result, "kind")))
			for (const char *const *stat = kinds[i].stats; *stat; stat++)
				listing->stats[listing->stat_count++] = *stat;
	for (size_t i = 0; i < ARRAY_SIZE(over_stats); i++)
		if (json_field(listing->query->params, "over"))
			listing->stats[listing->stat_count++] = over_stats[i];
	/* Last and only on request, so that the released columns keep their places. */
	if (text_equal(json_text(listing->query->params, "sort"), "p95"))
		listing->stats[listing->stat_count++] = "p95";
}

static void start_table(struct listing *listing)
{
	listing->table = table_new_as(listing->csv);
	table_label_columns(listing->table, listing->query->params);
	if (listing->has_points)
		table_column(listing->table, ALIGN_LEFT, "time");
}

/* figures is the row itself, or one of its points. */
static void start_line(const struct listing *listing, const cJSON *row, const cJSON *figures)
{
	table_labels(listing->table, listing->query->params, row);
	if (listing->has_points && listing->csv)
		table_stat(listing->table, NULL, figures, "time");
	else if (listing->has_points)
		table_text(listing->table, format_clock(json_number(figures, "time")).text);
}

static void add_figures(const struct listing *listing, const cJSON *row, const cJSON *figures)
{
	const cJSON *result = listing->query->result;
	const char *unit = listing->metric
				   ? catalogue_unit(listing->metric, listing->query->params, row)
				   : json_text(result, "unit");

	start_line(listing, row, figures);
	for (size_t i = 0; i < listing->stat_count; i++) {
		const char *stat = listing->stats[i];

		if (listing->csv)
			table_stat(listing->table, result, figures, stat);
		else
			table_text(listing->table,
				   format_stat_in(json_text(result, "kind"), unit, figures, stat)
					   .text);
	}
}

static void add_buckets(const struct listing *listing, const cJSON *row, const cJSON *figures)
{
	const cJSON *bucket;

	cJSON_ArrayForEach (bucket, json_field(figures, "buckets")) {
		start_line(listing, row, figures);
		table_value(listing->table, cJSON_GetNumberValue(cJSON_GetArrayItem(bucket, 0)),
			    json_text(listing->query->result, "unit"));
		table_text(listing->table, json_number_text(cJSON_GetArrayItem(bucket, 1)));
	}
}

static void finish_table(const struct listing *listing,
			 void (*add)(const struct listing *, const cJSON *, const cJSON *))
{
	const cJSON *row, *point;

	cJSON_ArrayForEach (row, json_field(listing->query->result, "rows")) {
		if (!listing->has_points)
			add(listing, row, row);
		cJSON_ArrayForEach (point, json_field(row, "points"))
			add(listing, row, point);
	}
	table_finish(listing->table, view_empty_text(listing->query->result, "No data."));
}

static void print_listing(struct view *view, const struct request *query, const cJSON *catalogue)
{
	const char *metric = json_text(query->result, "metric");
	bool has_buckets = json_field(query->params, "buckets");
	struct listing listing = {
		.query = query,
		.metric = catalogue_metric(catalogue, metric),
		.csv = view_is_csv(view),
		.has_points = json_field(query->params, "step"),
	};
	char *filters = filter_describe(query->params);

	view_heading(view, query->result, "%s%s%s", metric, *filters ? " " : "", filters);
	free(filters);
	/* A CSV file is one table. */
	if (!has_buckets || !listing.csv) {
		choose_stats(&listing);
		start_table(&listing);
		for (size_t i = 0; i < listing.stat_count; i++)
			table_column(listing.table, ALIGN_RIGHT, listing.stats[i]);
		finish_table(&listing, add_figures);
	}
	if (has_buckets) {
		view_heading(view, NULL, "Buckets");
		start_table(&listing);
		table_columns(listing.table, ALIGN_RIGHT, "up_to", "count", NULL);
		finish_table(&listing, add_buckets);
	}
}

static int add_step(const struct invocation *invocation, cJSON *params)
{
	const char *step = invocation_option(invocation, "step");
	uint64_t ns;

	if (!step)
		return 0;
	if (!parse_duration(step, NS_PER_SECOND, &ns) || ns < NS_PER_SECOND)
		return usage_error(invocation, "--step takes a span of 1s or more, not \"%s\"",
				   step);
	cJSON_AddNumberToObject(params, "step", (double)ns / NS_PER_SECOND);
	return 0;
}

static int run_query(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);

	struct request *query =
		view_query(&view, invocation->words[0], invocation_option(invocation, "by"));
	/* Each `stat` has a unit of its own. */
	struct request *catalogue = params_use_labels(query->params, "stat")
					    ? view_add(&view, "metrics", "metrics", NULL)
					    : NULL;
	int status;

	if (invocation_option(invocation, "buckets"))
		cJSON_AddTrueToObject(query->params, "buckets");
	if ((status = add_step(invocation, query->params)) ||
	    (status = add_query_options(invocation, query->params)) ||
	    (status = view_ask(&view, query)) || (status = check_over_unit(invocation, query)))
		return view_finish(&view, status);
	if (invocation->json)
		print_json(query->result);
	else
		print_listing(&view, query, catalogue ? catalogue->result : NULL);
	view_warn(&view, query);
	return view_finish(&view, EXIT_ANSWERED);
}

static int print_number(struct view *view, const struct request *query)
{
	const struct invocation *invocation = view->invocation;
	const char *stat = invocation->words[1];
	const char *fallback = invocation_option(invocation, "default");
	const char *digits = json_number_text(json_field(first_row(query->result), stat));
	struct failure failure = { 0 };

	if (check_stat(query->result, stat, &failure)) {
		int status = invocation_fail(invocation, &failure);

		failure_clear(&failure);
		return status;
	}
	if (invocation->json)
		print_json(query->result);
	else
		puts(digits ? digits : fallback ? fallback : "null");
	view_warn(view, query);
	if (!invocation->json)
		caveats_of_unseen(view->caveats, query->result);
	return EXIT_ANSWERED;
}

static int run_get(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);

	struct request *query = view_query(&view, invocation->words[0], NULL);
	int status;

	if ((status = add_query_options(invocation, query->params)) ||
	    (status = view_ask(&view, query)) || (status = check_over_unit(invocation, query)))
		return view_finish(&view, status);
	return view_finish(&view, print_number(&view, query));
}

static const struct command_option query_options[] = {
	{ "by", "LABELS", "a row for each value of these labels, such as mount,op" },
	{ "step", "SPAN", "a line for each step in time" },
	OVER_OPTION,
	{ "buckets", NULL, "list a histogram's buckets" },
	{ "sort", "STAT", "largest first" },
	{ "limit", "N", "show at most N rows" },
	CSV_OPTION,
	{ 0 },
};

const struct command query_command = {
	.name = "query",
	.synopsis = "METRIC [FILTER...]",
	.summary = "Show any metric, grouped and filtered as you like",
	.examples = "  iolens query fs.latency op=fsync --by mount,app --sort p99 --limit 5\n"
		    "  iolens query fs.errors --by mount,error --window 1h\n"
		    "  iolens query block.latency --by disk --step 10s --window 5m --csv\n",
	.options = query_options,
	.takes = TAKES_ALL,
	.word_count = 1,
	.run = run_query,
};

static const struct command_option get_options[] = {
	{ "default", "N", "print this instead of null when there is no data" },
	OVER_OPTION,
	{ 0 },
};

const struct command get_command = {
	.name = "get",
	.synopsis = "METRIC STAT [FILTER...]",
	.summary = "Print one bare number, in nanoseconds, bytes or counts",
	.details =
		"STAT is count, rate, sum, mean, p50, p90, p95, p99, p999 or max for a histogram\n"
		"(and over or over_share with --over), sum or rate for a counter, value or max\n"
		"for a gauge, and value for a ratio. What is not measured is an error, never 0.\n",
	.examples = "  iolens get fs.latency p99 mount=/data op=fsync --default 0\n"
		    "  iolens get fs.bytes sum op=write app=postgres --window 1h\n",
	.options = get_options,
	.takes = TAKES_ALL,
	.word_count = 2,
	.for_scripts = true,
	.run = run_get,
};
