// SPDX-License-Identifier: MIT
/* iolens fs, block and runq: one histogram's rows, with columns joined from related metrics. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <math.h>
#include <stdlib.h>

#define MOST_JOINS 4

struct join;
/* labels are those of the table's row. */
typedef void join_cell(struct table *table, const struct join *join, const cJSON *result,
		       const cJSON *labels);

struct join {
	const char *heading, *metric, *stat;
	join_cell *cell;
	const char *also_by;
	bool adds_rows; /* its rows are shown even when the histogram has none like them */
};

struct latency_view {
	const char *title, *idle, *metric;
	const char *by;         /* --by adds to these */
	const char *default_by; /* and replaces these */
	const char *sort;
	int limit;
	struct join joins[MOST_JOINS + 1];
	const char *queued_metric;
};

static void stat_cell(struct table *table, const struct join *join, const cJSON *result,
		      const cJSON *labels)
{
	table_stat(table, result, next_row_like(result, labels, NULL), join->stat);
}

static void count_cell(struct table *table, const struct join *join, const cJSON *result,
		       const cJSON *labels)
{
	table_value(table, amount_with(result, labels, NULL, NULL, join->stat), "count");
}

static void bandwidth_cell(struct table *table, const struct join *join, const cJSON *result,
			   const cJSON *labels)
{
	double bytes = json_number(next_row_like(result, labels, NULL), join->stat);

	table_rate(table, bytes / json_number(result, "covered"), "bytes");
}

/* Time in each second, as a share of one CPU. */
static void load_cell(struct table *table, const struct join *join, const cJSON *result,
		      const cJSON *labels)
{
	table_value(table, amount_with(result, labels, NULL, NULL, join->stat) / NS_PER_SECOND,
		    "ratio");
}

static void cause_cell(struct table *table, const struct join *join, const cJSON *result,
		       const cJSON *labels)
{
	const cJSON *largest = NULL;
	double total = 0;

	for (const cJSON *row = NULL; (row = next_row_like(result, labels, row));) {
		total += json_number(row, join->stat);
		if (!largest || json_number(row, join->stat) > json_number(largest, join->stat))
			largest = row;
	}
	if (total > 0)
		table_format(table, "%s %3.0f%%", row_label(largest, "cause"),
			     100 * json_number(largest, join->stat) / total);
	else
		table_text(table, NULL);
}

static const struct latency_view fs_view = {
	.title = "Filesystem calls",
	.idle = "No calls.",
	.metric = "fs.latency",
	.by = "mount,op",
	.joins = {
		{ .heading = "bytes", .metric = "fs.bytes", .stat = "sum", .cell = bandwidth_cell },
		{ .heading = "errors", .metric = "fs.errors", .stat = "sum", .cell = count_cell },
		{ .heading = "cause", .metric = "fs.time", .stat = "sum", .cell = cause_cell,
		  .also_by = "cause" },
	},
	.queued_metric = "fs.queued",
};

static const struct latency_view block_view = {
	.title = "Disk requests",
	.idle = "No requests.",
	.metric = "block.latency",
	.by = "disk,op",
	.joins = {
		{ .heading = "queue_p99", .metric = "block.queue", .stat = "p99", .cell = stat_cell },
		{ .heading = "size_p50", .metric = "block.size", .stat = "p50", .cell = stat_cell },
		{ .heading = "bytes", .metric = "block.size", .stat = "sum", .cell = bandwidth_cell },
		{ .heading = "errors", .metric = "block.errors", .stat = "sum", .cell = count_cell },
	},
};

static const struct latency_view runq_view = {
	.title = "Waits for a CPU",
	.idle = "No waits.",
	.metric = "runq.latency",
	.default_by = "cgroup",
	.sort = "sum",
	.limit = 30,
	.joins = {
		{ .heading = "cpu", .metric = "cpu.usage", .stat = "rate", .cell = load_cell,
		  .adds_rows = true },
		{ .heading = "throttled", .metric = "cpu.throttled", .stat = "rate", .cell = load_cell },
	},
};

static const char *const stats[] = { "count", "rate", "p50", "p99", "max" };
static const char *const spare_columns[] = { "rate", "size_p50", "p50", "max", NULL };

/* The histogram's request comes first, and each join's follows in order. */
static void add_row(struct table *table, const struct latency_view *shape,
		    const struct request *requests, const cJSON *labelled, const cJSON *row)
{
	table_labels(table, requests->params, labelled);
	for (size_t i = 0; i < ARRAY_SIZE(stats); i++)
		table_stat(table, requests->result, row, stats[i]);
	for (const struct join *join = shape->joins; join->metric; join++)
		join->cell(table, join, requests[1 + join - shape->joins].result,
			   json_field(labelled, "labels"));
}

/* A task that never leaves its CPU never waits, and may be the very one to blame. */
static void add_joined_rows(struct table *table, const struct latency_view *shape,
			    const struct request *requests, const struct request *joined,
			    const char *stat)
{
	const double noticeable = 0.05 * NS_PER_SECOND;
	const cJSON *row;

	cJSON_ArrayForEach (row, json_field(joined->result, "rows"))
		if (json_number(row, stat) >= noticeable &&
		    !next_row_like(requests->result, json_field(row, "labels"), NULL))
			add_row(table, shape, requests, row, NULL);
}

static void print_table(struct view *view, const struct latency_view *shape)
{
	const struct request *requests = view->requests;
	struct table *table = table_new_as(view_is_csv(view));
	char *filters = filter_describe(requests->params);
	const cJSON *row;

	view_heading(view, requests->result, "%s%s%s", shape->title, *filters ? " with " : "",
		     filters);
	free(filters);
	table_label_columns(table, requests->params);
	for (size_t i = 0; i < ARRAY_SIZE(stats); i++)
		table_column(table, ALIGN_RIGHT, stats[i]);
	for (const struct join *join = shape->joins; join->metric; join++)
		table_column(table, ALIGN_RIGHT, join->heading);
	cJSON_ArrayForEach (row, json_field(requests->result, "rows"))
		add_row(table, shape, requests, row, row);
	for (const struct join *join = shape->joins; join->metric; join++)
		if (join->adds_rows && !invocation_option(view->invocation, "limit"))
			add_joined_rows(table, shape, requests, &requests[1 + join - shape->joins],
					join->stat);
	if (!invocation_option(view->invocation, "sort"))
		table_shed_columns(table, spare_columns);
	table_finish(table, view_empty_text(requests->result, shape->idle));
}

static char *join_lists(const char *first, const char *second)
{
	return xasprintf("%s,%s", first ? first : "", second ? second : "");
}

static void add_requests(struct view *view, const struct latency_view *shape)
{
	const char *asked_by = invocation_option(view->invocation, "by");
	char *by = join_lists(shape->by, asked_by ? asked_by : shape->default_by);
	cJSON *params = view_query(view, shape->metric, by)->params;

	if (shape->sort) {
		cJSON_AddStringToObject(params, "sort", shape->sort);
		cJSON_AddNumberToObject(params, "limit", shape->limit);
	}
	for (const struct join *join = shape->joins; join->metric && !view->invocation->json;
	     join++) {
		char *joined_by = join_lists(by, join->also_by);

		view_query(view, join->metric, joined_by);
		free(joined_by);
	}
	free(by);
}

static int run_view(struct invocation *invocation, const struct latency_view *shape)
{
	struct view view;

	view_init(&view, invocation);
	add_requests(&view, shape);

	const struct request *histogram = view.requests;
	const struct request *queued =
		shape->queued_metric ? view_query(&view, shape->queued_metric, NULL) : NULL;
	int status = add_query_options(invocation, histogram->params);

	if (status || (status = view_ask(&view, histogram)))
		return view_finish(&view, status);
	if (invocation->json) {
		print_json(histogram->result);
		return view_finish(&view, EXIT_ANSWERED);
	}
	print_table(&view, shape);
	view_warn(&view, histogram);

	double submissions = queued ? json_number(first_row(queued->result), "sum") : 0;

	if (submissions > 0)
		caveat_add(view.caveats,
			   "%.0f asynchronous submissions are not timed here: see `iolens block`",
			   submissions);
	return view_finish(&view, EXIT_ANSWERED);
}

static int run_fs(struct invocation *invocation)
{
	return run_view(invocation, &fs_view);
}

static int run_block(struct invocation *invocation)
{
	return run_view(invocation, &block_view);
}

static int run_runq(struct invocation *invocation)
{
	return run_view(invocation, &runq_view);
}

#define SORT_OPTION                                                                                \
	{                                                                                          \
		"sort", "STAT", "largest first: count, rate, sum, mean, p50, p99, max..."          \
	}
#define LIMIT_OPTION                                                                               \
	{                                                                                          \
		"limit", "N", "show at most N rows"                                                \
	}

static const struct command_option fs_options[] = {
	{ "by", "LABELS", "also split by these, such as app, cgroup, unit or io" },
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command fs_command = {
	.name = "fs",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show the latency of each filesystem's operations",
	.details = "CAUSE is where most of the time went. PATH is any path on the filesystem.\n",
	.examples = "  iolens fs\n"
		    "  iolens fs /var/lib/postgresql op=fsync --by app --sort p99\n"
		    "  iolens fs / --start 03:00 --window 10m\n",
	.options = fs_options,
	.takes = TAKES_ALL,
	.run = run_fs,
};

static const struct command_option block_options[] = {
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command block_command = {
	.name = "block",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show the latency, queue time and size of disk requests",
	.details =
		"With PATH, it shows the disks beneath that filesystem, and all their requests.\n",
	.examples = "  iolens block\n"
		    "  iolens block /data op=write --watch\n",
	.options = block_options,
	.takes = TAKES_ALL,
	.run = run_block,
};

static const struct command_option runq_options[] = {
	{ "by", "LABELS", "split by these instead of cgroup, such as app or unit" },
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command runq_command = {
	.name = "runq",
	.synopsis = "[FILTER...]",
	.summary = "Show who waits for a CPU, and who uses them",
	.details =
		"CPU and THROTTLED are shares of one CPU. Who waited longest in all comes first.\n",
	.examples = "  iolens runq\n"
		    "  iolens runq --by app --sort p99 --limit 10\n",
	.options = runq_options,
	.takes = TAKES_ALL & ~TAKES_PATH,
	.run = run_runq,
};
