// SPDX-License-Identifier: MIT
/* iolens ext4 and iolens xfs: what goes on inside each filesystem of that type. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BAR_WIDTH 30

struct filesystem_type {
	const char *name, *fstype_pattern;
	const char *histogram, *label, *histogram_by, *no_events;
	const char *counters;
	bool shows_write_path;
};

static const struct filesystem_type ext4 = {
	.name = "ext4",
	.fstype_pattern = "ext*",
	.histogram = "ext4.commit",
	.label = "phase",
	.histogram_by = "fsid,phase",
	.no_events = "No journal commits.",
	.counters = "ext4.stats",
	.shows_write_path = true,
};

static const struct filesystem_type xfs = {
	.name = "XFS",
	.fstype_pattern = "xfs",
	.histogram = "xfs.log_wait",
	.label = "kind",
	.histogram_by = "fsid,kind",
	.no_events = "No waits for the log.",
	.counters = "xfs.stats",
};

struct internals {
	struct view view;
	const struct filesystem_type *type;
	struct request *histogram, *counters, *catalogue, *mounts, *written, *disks_written;
};

/* In the catalogue's order, which is the order in which things happen. */
static const cJSON *values_of(const struct internals *internals, const char *metric,
			      const char *label)
{
	const cJSON *entry = catalogue_metric(internals->catalogue->result, metric);

	return json_field(json_field(entry, "values"), label);
}

static void print_histogram(const struct internals *internals, const cJSON *filesystem)
{
	static const char *const stats[] = { "count", "sum", "p50", "p99", "max" };
	const struct filesystem_type *type = internals->type;
	const cJSON *result = internals->histogram->result, *value;

	if (!view_explain(internals->histogram))
		return;
	struct table *table = table_new();

	table_column(table, ALIGN_LEFT, type->label);
	for (size_t i = 0; i < ARRAY_SIZE(stats); i++)
		table_column(table, ALIGN_RIGHT, stats[i]);
	table_column(table, ALIGN_LEFT, "meaning");
	cJSON_ArrayForEach (value, values_of(internals, type->histogram, type->label)) {
		const char *name = json_text(value, "name");
		const cJSON *row = row_with(result, filesystem, type->label, name);
		double count = amount_with(result, filesystem, type->label, name, "count");

		if (count == 0)
			continue;
		table_text(table, name);
		for (size_t i = 0; i < ARRAY_SIZE(stats); i++)
			table_stat(table, result, row, stats[i]);
		table_text(table, isnan(count) ? "not measured" : json_text(value, "description"));
	}
	table_finish(table, type->no_events);
}

static void print_counters(const struct internals *internals, const cJSON *filesystem)
{
	const cJSON *result = internals->counters->result, *value;
	bool all = invocation_option(internals->view.invocation, "all");
	struct table *table = table_new();

	table_column(table, ALIGN_LEFT, "stat");
	table_columns(table, ALIGN_RIGHT, "sum", "rate", NULL);
	table_column(table, ALIGN_LEFT, "meaning");
	cJSON_ArrayForEach (value, values_of(internals, internals->type->counters, "stat")) {
		const char *stat = json_text(value, "name");
		double sum = amount_with(result, filesystem, "stat", stat, "sum");

		if (!(sum > 0) && !all)
			continue;
		table_text(table, stat);
		table_value(table, sum, json_text(value, "unit"));
		table_rate(table, sum / json_number(result, "covered"), json_text(value, "unit"));
		table_text(table, json_text(value, "description"));
	}
	if (table_rows(table))
		print_line(STYLE_PLAIN, "%s", "");
	table_finish(table, NULL);
}

/* False if the filesystem was there for the whole span of `whole`. Else `part` is its own. */
static bool ask_for_its_lifetime(struct invocation *invocation, const struct request *whole,
				 const cJSON *filesystem, struct request *part)
{
	double start = json_number(whole->result, "start"), end = json_number(whole->result, "end");
	double came = json_number(filesystem, "monitored_since");
	double went = json_number(filesystem, "unmounted_at");

	if (!(came > start) && !(went < end))
		return false;
	*part = (struct request){ .method = "query",
				  .params = cJSON_Duplicate(whole->params, true) };
	params_set_span(part->params, came > start ? came : start, went < end ? went : end);
	ask_batch(invocation, part, 1);
	return true;
}

static double written_to_disks(const struct internals *internals, const cJSON *filesystem,
			       char **names)
{
	const cJSON *disks = json_field(filesystem, "disks"), *disk;
	const cJSON *written = internals->disks_written->result;
	double sum = cJSON_GetArraySize(disks) ? 0 : NAN;
	struct request part = { 0 };

	if (ask_for_its_lifetime(internals->view.invocation, internals->disks_written, filesystem,
				 &part))
		written = part.result;
	cJSON_ArrayForEach (disk, disks) {
		const char *name = json_text(disk, "name");

		sum += amount_with(written, NULL, "disk", name, "sum");
		text_append(names, " %s", name);
	}
	requests_clear(&part, 1);
	return sum;
}

static void print_write_path(const struct internals *internals, const cJSON *filesystem)
{
	const cJSON *counters = internals->counters->result;
	char *device = xstrdup("device");
	const double on_disks = written_to_disks(internals, filesystem, &device);
	const double written_back =
		amount_with(counters, filesystem, "stat", "writeback_bytes", "sum");
	const struct {
		const char *name;
		double bytes;
	} stages[] = {
		{ "application",
		  amount_with(internals->written->result, filesystem, NULL, NULL, "sum") },
		{ "writeback", written_back },
		{ "journal", amount_with(counters, filesystem, "stat", "journal_bytes", "sum") },
		{ device, on_disks },
	};
	struct table *table = table_new();
	double most = 0;

	for (size_t i = 0; i < ARRAY_SIZE(stages); i++)
		most = stages[i].bytes > most ? stages[i].bytes : most;
	table_column(table, ALIGN_LEFT, "written by");
	table_column(table, ALIGN_RIGHT, "bytes");
	table_column(table, ALIGN_LEFT, "scale");
	for (size_t i = 0; i < ARRAY_SIZE(stages) && most > 0; i++) {
		char bar[BAR_WIDTH + 1] = "";

		if (stages[i].bytes > 0)
			memset(bar, '*', 1 + (size_t)(stages[i].bytes / most * (BAR_WIDTH - 1)));
		table_text(table, stages[i].name);
		table_value(table, stages[i].bytes, "bytes");
		table_text(table, isnan(stages[i].bytes) ? "not measured" : bar);
	}
	if (most > 0)
		print_line(STYLE_PLAIN, "%s", "");
	table_finish(table, NULL);
	if (written_back > on_disks)
		print_line(STYLE_WARNING, "%s",
			   "Writeback is more than the disks got: the kernel counts a whole large "
			   "folio, and writes only its changed blocks.");
	free(device);
}

static bool is_shown(const struct internals *internals, const cJSON *filesystem)
{
	const cJSON *result = internals->counters->result;

	return next_row_like(result, filesystem, NULL) ||
	       (filesystem_is_present_or_named(filesystem, result) &&
		label_matches(internals->type->fstype_pattern, json_text(filesystem, "fstype")));
}

static int print_filesystems(struct internals *internals)
{
	const cJSON *result = internals->counters->result, *filesystem;
	struct view *view = &internals->view;

	cJSON_ArrayForEach (filesystem, json_field(internals->mounts->result, "filesystems")) {
		if (!is_shown(internals, filesystem))
			continue;
		view_heading(view, result, "%s%s on %s", json_text(filesystem, "mount"),
			     cJSON_IsTrue(json_field(filesystem, "mounted")) ? "" : " (unmounted)",
			     json_text(filesystem, "device"));
		print_histogram(internals, filesystem);
		if (internals->type->shows_write_path)
			print_write_path(internals, filesystem);
		print_counters(internals, filesystem);
	}
	if (!view->has_printed) {
		print_error("no such %s filesystem is mounted: see `iolens mounts`",
			    internals->type->name);
		return EXIT_NO_ANSWER;
	}
	view_warn(view, internals->histogram);
	view_warn(view, internals->counters);
	return EXIT_ANSWERED;
}

static void add_write_path_requests(struct internals *internals)
{
	internals->written = view_query(&internals->view, "fs.bytes", "fsid");
	filter_set(internals->written->params, "op", "write");
	internals->disks_written = view_query(&internals->view, "block.size", "disk");
	filter_keep_labels(internals->disks_written->params, "mount");
	filter_set(internals->disks_written->params, "op", "write");
}

static int run_type(struct invocation *invocation, const struct filesystem_type *type)
{
	struct internals internals = { .type = type };
	struct view *view = &internals.view;

	view_init(view, invocation);
	internals.histogram = view_query(view, type->histogram, type->histogram_by);
	internals.counters = view_query(view, type->counters, "fsid,stat");
	if (params_use_labels(internals.histogram->params, "stat"))
		return view_finish(view, usage_error(invocation, "`iolens query %s` picks a stat",
						     type->counters));
	if (type->shows_write_path)
		add_write_path_requests(&internals);
	internals.mounts = view_mounts(view, internals.counters);
	if (!invocation->json)
		internals.catalogue = view_add(view, "metrics", "metrics", NULL);

	int status = view_ask(view, internals.counters);

	if (!status && invocation->json)
		view_print_json(view);
	else if (!status)
		status = print_filesystems(&internals);
	return view_finish(view, status);
}

static int run_ext4(struct invocation *invocation)
{
	return run_type(invocation, &ext4);
}

static int run_xfs(struct invocation *invocation)
{
	return run_type(invocation, &xfs);
}

static const struct command_option options[] = {
	{ "all", NULL, "also list the counters that did not move" },
	{ 0 },
};

const struct command ext4_command = {
	.name = "ext4",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show ext4's journal commits, write path and allocator",
	.details = "The device's bytes are all that anyone wrote to the disks beneath it while it\n"
		   "was mounted.\n",
	.examples = "  iolens ext4\n"
		    "  iolens ext4 /data --window 10m\n",
	.options = options,
	.takes = TAKES_ALL,
	.run = run_ext4,
};

const struct command xfs_command = {
	.name = "xfs",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show waits for the XFS log, and XFS's own counters",
	.examples = "  iolens xfs\n"
		    "  iolens xfs /data --all\n",
	.options = options,
	.takes = TAKES_ALL,
	.run = run_xfs,
};
