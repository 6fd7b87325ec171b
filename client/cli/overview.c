// SPDX-License-Identifier: MIT
/* iolens: anything stuck, then every filesystem and disk. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_STUCK_SHOWN 10
#define OTHER_CALL_WORTH_A_LINE_NS 100e6

static const char *const spare_columns[] = { "type", "max", "calls", "requests", NULL };

/* The filesystems, or the disks. */
struct layer {
	struct request *latency, *bytes, *errors;
	const char *sync_op;
};

struct overview {
	struct view view;
	struct request *stuck, *mounts, *other_calls, *waits;
	struct layer fs, block;
};

static void print_stuck(struct overview *overview)
{
	const cJSON *calls = json_field(overview->stuck->result, "calls"), *call;
	double count = stuck_count(overview->stuck->result);

	if (!overview->stuck->result && overview->fs.latency->result)
		caveat_add(overview->view.caveats, "cannot tell what is stuck: %s",
			   overview->stuck->failure.message);
	if (!count)
		return;
	struct table *table = table_new();

	print_line(STYLE_ALERT, "Stuck for over a second: %.0f%s (see `iolens stuck`)", count,
		   stuck_or_more(overview->stuck->result));
	overview->view.has_printed = true;
	table_column(table, ALIGN_RIGHT, "age");
	table_columns(table, ALIGN_LEFT, "mount", "op", "app", "waiting", "file", NULL);
	cJSON_ArrayForEach (call, calls) {
		const char *mount = json_text(call, "mount");

		if (table_rows(table) == MOST_STUCK_SHOWN)
			break;
		table_styled(table, STYLE_ALERT, format_value(json_number(call, "age"), "ns").text);
		table_text(table, mount ? mount : "(unknown)");
		table_text(table, call_operation(call).text);
		table_text(table, json_text(call, "app"));
		table_text(table, json_text(call, "waiting"));
		table_text(table, call_file(call));
		note_holder(table, call);
	}
	table_finish(table, NULL);
}

static void add_figure_columns(struct table *table, const struct layer *layer, const char *rate)
{
	char *sync = xasprintf("%s_p99", layer->sync_op);

	table_columns(table, ALIGN_RIGHT, rate, "read", "write", "read_p99", "write_p99", sync,
		      "max", "errors", NULL);
	free(sync);
}

/* Without `measured`, every cell says "no data". */
static void add_figures(struct table *table, const struct layer *layer, const cJSON *labels,
			bool measured)
{
	const char *const ops[] = { "read", "write", layer->sync_op };
	const cJSON *latency = measured ? layer->latency->result : NULL;
	const cJSON *bytes = measured ? layer->bytes->result : NULL;
	double rate = was_measured(latency) ? 0 : NAN, longest = NAN;

	for (const cJSON *row = NULL; (row = next_row_like(latency, labels, row));) {
		rate += json_number(row, "rate");
		if (isnan(longest) || json_number(row, "max") > longest)
			longest = json_number(row, "max");
	}
	table_rate(table, rate, "count");
	for (size_t i = 0; i < 2; i++) {
		double sum = amount_with(bytes, labels, "op", ops[i], "sum");
		bool asked = filter_accepts(layer->bytes->params, "op", ops[i]);

		table_rate(table, asked ? sum / json_number(bytes, "covered") : NAN, "bytes");
	}
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		table_stat(table, latency, row_with(latency, labels, "op", ops[i]), "p99");
	table_value(table, longest, "ns");

	double errors =
		measured ? amount_with(layer->errors->result, labels, NULL, NULL, "sum") : NAN;

	table_styled(table, errors > 0 ? STYLE_WARNING : STYLE_PLAIN,
		     format_value(errors, "count").text);
}

static int by_mount_point(const void *a, const void *b)
{
	const cJSON *const *first = a, *const *second = b;

	return strcmp(json_text(*first, "mount"), json_text(*second, "mount"));
}

static void print_unmonitored(const cJSON *filesystems)
{
	const cJSON *filesystem, *first = NULL;
	int count = 0;

	cJSON_ArrayForEach (filesystem, filesystems)
		if (cJSON_IsTrue(json_field(filesystem, "mounted")) &&
		    !cJSON_IsTrue(json_field(filesystem, "monitored")) &&
		    filesystem_holds_data(filesystem) && !count++)
			first = filesystem;
	if (!first)
		return;
	print_text(STYLE_DIM, "Not monitored: %s (%s)", json_text(first, "mount"),
		   json_text(first, "fstype"));
	if (count > 1)
		print_text(STYLE_DIM, " and %d more", count - 1);
	print_line(STYLE_DIM, ". `iolens mounts` says why.");
}

/* The table is of the common operations alone, and must not look well while another crawls. */
static void print_longest_other_call(const struct request *request)
{
	const cJSON *result = request ? request->result : NULL;
	const cJSON *row = first_row(result);

	if (json_number(row, "max") >= OTHER_CALL_WORTH_A_LINE_NS)
		print_line(STYLE_WARNING,
			   "Not in the table: %s on %s took up to %s (see `iolens fs`).",
			   row_label(row, "op"), row_label(row, "mount"),
			   format_stat(result, row, "max").text);
}

static void print_filesystems(struct overview *overview)
{
	const struct layer *layer = &overview->fs;
	const cJSON *all = json_field(overview->mounts->result, "filesystems"), *filesystem;
	size_t count = 0;

	view_heading(&overview->view, layer->latency->result, "Filesystems");
	if (!view_explain(layer->latency))
		return;
	const cJSON **shown = xcalloc((size_t)cJSON_GetArraySize(all), sizeof(const cJSON *));
	struct table *table = table_new();

	cJSON_ArrayForEach (filesystem, all)
		if (filesystem_is_in_answer(filesystem, layer->latency->result))
			shown[count++] = filesystem;
	qsort(shown, count, sizeof(const cJSON *), by_mount_point);
	table_columns(table, ALIGN_LEFT, "mount", "type", NULL);
	add_figure_columns(table, layer, "calls");
	for (size_t i = 0; i < count; i++) {
		bool mounted = cJSON_IsTrue(json_field(shown[i], "mounted"));
		bool watched = filesystem_was_watched(shown[i], layer->latency->params,
						      layer->latency->result);

		table_format(table, "%s%s", json_text(shown[i], "mount"),
			     mounted ? "" : " (unmounted)");
		table_text(table, json_text(shown[i], "fstype"));
		add_figures(table, layer, shown[i], watched);
	}
	table_shed_columns(table, spare_columns);
	table_finish(table, "No filesystem is monitored: `iolens mounts --all` says why.");
	print_longest_other_call(overview->other_calls);
	print_unmonitored(all);
	view_warn(&overview->view, layer->latency);
	view_warn_untimed(&overview->view, layer->latency, overview->waits);
	free(shown);
}

static void add_disk(struct table *table, const struct layer *layer, const char *name, bool traced)
{
	cJSON *labels = cJSON_CreateObject();

	cJSON_AddStringToObject(labels, "disk", name);
	table_format(table, "%s%s", name, traced ? "" : " (untraced)");
	add_figures(table, layer, labels, traced);
	cJSON_Delete(labels);
}

static void print_disks(struct overview *overview)
{
	const struct layer *layer = &overview->block;
	const cJSON *disks = json_field(overview->mounts->result, "disks"), *disk, *row;

	view_heading(&overview->view, NULL, "Disks");
	if (!view_explain(layer->latency))
		return;
	struct table *table = table_new();

	table_column(table, ALIGN_LEFT, "disk");
	add_figure_columns(table, layer, "requests");
	cJSON_ArrayForEach (disk, disks) {
		const char *name = json_text(disk, "name");

		if (disk_is_picked(overview->mounts, layer->latency->result, name))
			add_disk(table, layer, name, cJSON_IsTrue(json_field(disk, "traced")));
	}
	/* Those that have gone since. */
	cJSON_ArrayForEach (row, json_field(layer->latency->result, "rows")) {
		const char *name = row_label(row, "disk");

		if (!find_by(disks, "name", name) &&
		    disk_is_picked(overview->mounts, layer->latency->result, name) &&
		    row == row_with(layer->latency->result, NULL, "disk", name))
			add_disk(table, layer, name, true);
	}
	table_shed_columns(table, spare_columns);
	table_finish(table, "No disks.");
	caveats_of_counting(overview->view.caveats, layer->latency->params, layer->latency->result);
}

static struct request *disk_query(struct view *view, const char *metric, const char *by)
{
	struct request *request = view_query(view, metric, by);

	filter_keep_labels(request->params, "mount");
	return request;
}

static struct request *longest_other_call(struct view *view)
{
	struct request *request = view_query(view, "fs.other_latency", "mount,op");

	cJSON_AddStringToObject(request->params, "sort", "max");
	cJSON_AddNumberToObject(request->params, "limit", 1);
	return request;
}

static void add_requests(struct overview *overview, struct invocation *invocation)
{
	struct view *view = &overview->view;

	view_init(view, invocation);
	overview->stuck = view_add(view, "stuck", "stuck", ask_params(invocation));
	/* What is stuck now, unless the question is about the past. */
	if (!invocation->start && !invocation->end)
		cJSON_DeleteItemFromObject(overview->stuck->params, "window");
	filter_drop_labels(overview->stuck->params, "io");
	overview->fs.latency = view_query(view, "fs.latency", "fsid,op");
	overview->fs.bytes = view_query(view, "fs.bytes", "fsid,op");
	overview->fs.errors = view_query(view, "fs.errors", "fsid");
	overview->other_calls = invocation->json ? NULL : longest_other_call(view);
	overview->waits = invocation->json ? NULL : view_untimed_waits(view);
	overview->fs.sync_op = "fsync";
	overview->block.latency = disk_query(view, "block.latency", "disk,op");
	overview->block.bytes = disk_query(view, "block.size", "disk,op");
	overview->block.errors = disk_query(view, "block.errors", "disk");
	overview->block.sync_op = "flush";
	overview->mounts = view_mounts(view, overview->fs.latency);
}

static int run_overview(struct invocation *invocation)
{
	struct overview overview;

	add_requests(&overview, invocation);

	int status = view_ask(&overview.view, overview.mounts);
	const struct request *calls = overview.fs.latency;

	if (status)
		return view_finish(&overview.view, status);
	/* With the fs collector off, the disks are still worth a look. */
	if (!calls->result &&
	    (calls->failure.code != RPC_NOT_MEASURED || !overview.block.latency->result))
		return view_finish(&overview.view, invocation_fail(invocation, &calls->failure));
	if (invocation->json) {
		view_print_json(&overview.view);
	} else {
		print_stuck(&overview);
		print_filesystems(&overview);
		print_disks(&overview);
	}
	return view_finish(&overview.view, EXIT_ANSWERED);
}

const struct command overview_command = {
	.name = "overview",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show anything stuck, then every filesystem and disk (the default)",
	.examples = "  iolens\n"
		    "  iolens --watch --window 10s\n"
		    "  iolens /data --start -2h --end -1h\n",
	.takes = TAKES_ALL,
	.run = run_overview,
};
