// SPDX-License-Identifier: MIT
/* iolens files and iolens procs: the files and the processes whose calls took the most time. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/heavy_text.h"
#include "client/lib/offer.h"
#include "client/lib/path.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_LOOK_MS 5000

struct listing {
	const char *method; /* also the name of its list and of its collector */
	const char *title;
	const char *const *csv_fields;
	void (*fill)(struct table *table, const struct view *view, const cJSON *rows);
};

/* clang-format off */
static const char *const file_fields[] = {
	"kind", "path", "path_cut", "deleted", "renamed", "inode", "mount", "fstype", "device",
	"devnum", "fsid", "time", "calls", "read_bytes", "write_bytes", "fsyncs", "longest", "app",
	"cgroup", "pid", NULL,
};

static const char *const process_fields[] = {
	"kind", "pid", "tid", "thread", "ppid", "uid", "started", "exited", "app", "cgroup",
	"command", "time", "calls", "read_bytes", "write_bytes", "fsyncs", "longest",
	"disk_read_bytes", "disk_write_bytes", "cpu_time", "runq_time", "blocked", "causes.runq",
	"causes.disk", "causes.journal", "causes.dirty", "causes.network", "causes.other",
	"causes.lock", "causes.freeze", "causes.memory", "causes.throttle", "causes.fuse", NULL,
};
/* clang-format on */

struct figure {
	const char *heading, *field, *unit;
};

static const struct figure file_figures[] = {
	{ "time", "time", "ns" },
	{ "calls", "calls", "count" },
	{ "read", "read_bytes", "bytes" },
	{ "written", "write_bytes", "bytes" },
	{ "fsyncs", "fsyncs", "count" },
	{ "longest", "longest", "ns" },
	{ 0 },
};

static const struct figure process_figures[] = {
	{ "disk_read", "disk_read_bytes", "bytes" },
	{ "disk_written", "disk_write_bytes", "bytes" },
	{ "cpu", "cpu_time", "ns" },
	{ "runq", "runq_time", "ns" },
	{ "blocked", "blocked", "ns" },
	{ 0 },
};

static void add_columns(struct table *table, const struct figure *figures)
{
	for (; figures->heading; figures++)
		table_column(table, ALIGN_RIGHT, figures->heading);
}

static void add_figures(struct table *table, const struct figure *figures, const cJSON *row)
{
	for (; figures->heading; figures++)
		if (text_equal(figures->field, "longest") && !(json_number(row, "calls") > 0))
			table_text(table, NULL);
		else
			table_value(table, json_number(row, figures->field), figures->unit);
}

/* Takes the text. */
static void add_name(struct table *table, char *text)
{
	table_text(table, text);
	free(text);
}

static bool is_sorted_by(const struct view *view, const struct figure *figures, const char *heading)
{
	const char *sort = invocation_option(view->invocation, "sort");

	for (; sort && figures->heading; figures++)
		if (text_equal(figures->heading, heading))
			return text_ends_with(figures->field, sort) ||
			       (text_equal(sort, "disk_bytes") && *heading == 'd');
	return false;
}

/* The column that orders the rows stays. */
static void shed_columns(struct table *table, const struct view *view, const char *const *spare)
{
	for (; *spare; spare++)
		if (!is_sorted_by(view, file_figures, *spare) &&
		    !is_sorted_by(view, process_figures, *spare))
			table_shed_columns(table, (const char *const[]){ *spare, NULL });
}

static void fill_files(struct table *table, const struct view *view, const cJSON *rows)
{
	static const char *const spare[] = { "pid", "fsyncs", "longest", "calls", NULL };
	const cJSON *row;

	add_columns(table, file_figures);
	table_column(table, ALIGN_RIGHT, "pid");
	table_columns(table, ALIGN_LEFT, "app",
		      text_equal(invocation_option(view->invocation, "by"), "dir") ? "dir" : "file",
		      NULL);
	cJSON_ArrayForEach (row, rows) {
		add_figures(table, file_figures, row);
		table_text(table, digits_of(row, "pid"));
		table_text(table, json_text(row, "app"));
		add_name(table, file_name(row));
	}
	shed_columns(table, view, spare);
}

/* Another host's users are not this one's. */
static const char *user_of(const struct view *view, const cJSON *row)
{
	const struct passwd *user = json_field(row, "uid") && !view->invocation->source->from
					    ? getpwuid((uid_t)json_number(row, "uid"))
					    : NULL;

	return user ? user->pw_name : digits_of(row, "uid");
}

static void add_main_cause(struct table *table, const cJSON *row)
{
	const char *cause = call_main_cause(row);

	if (cause)
		table_format(table, "%s %.0f%%", cause,
			     100 * json_number(json_field(row, "causes"), cause) /
				     json_number(row, "blocked"));
	else
		table_text(table, NULL);
}

static void fill_processes(struct table *table, const struct view *view, const cJSON *rows)
{
	static const char *const spare[] = { "fsyncs",  "longest",   "ppid",         "runq",
					     "calls",   "disk_read", "disk_written", "cpu",
					     "blocked", "user",      "cause",        NULL };
	bool by_thread = invocation_option(view->invocation, "threads");
	const cJSON *row;

	table_columns(table, ALIGN_RIGHT, "pid", by_thread ? "tid" : NULL, NULL);
	table_column(table, ALIGN_RIGHT, "ppid");
	table_column(table, ALIGN_LEFT, "user");
	add_columns(table, file_figures);
	add_columns(table, process_figures);
	table_columns(table, ALIGN_LEFT, "cause", by_thread ? "thread" : NULL, NULL);
	table_column(table, ALIGN_LEFT, "command");
	cJSON_ArrayForEach (row, rows) {
		table_text(table, digits_of(row, "pid"));
		if (by_thread)
			table_text(table, digits_of(row, "tid"));
		table_text(table, digits_of(row, "ppid"));
		table_text(table, user_of(view, row));
		add_figures(table, file_figures, row);
		add_figures(table, process_figures, row);
		add_main_cause(table, row);
		if (by_thread)
			table_text(table, json_text(row, "thread"));
		add_name(table, process_command(row));
	}
	shed_columns(table, view, spare);
}

static bool can_converse(const struct invocation *invocation)
{
	return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !geteuid() &&
	       !invocation->watch_ms && !invocation->end;
}

static bool user_agrees(const char *collector)
{
	char reply[16];

	fprintf(stderr, "The %s collector is off. Turn it on for %s? [y/N] ", collector,
		format_span(OFFERED_SECONDS).text);
	return fgets(reply, sizeof(reply), stdin) && (*reply == 'y' || *reply == 'Y');
}

/* Asks again if the collector could be turned on, and else leaves a failure that says how to. */
static void offer_collector(struct view *view, struct request *request)
{
	struct invocation *invocation = view->invocation;
	const char *name = request->method;

	if (request->failure.code != RPC_NOT_MEASURED ||
	    !collector_is_off(invocation->source, name))
		return;
	if (!can_converse(invocation) || !user_agrees(name)) {
		failure_set(
			&request->failure, RPC_NOT_MEASURED,
			"%s are not measured, because their collector is off: `sudo iolens enable "
			"%s --for %s` turns it on for a time. Meanwhile, `iolens slow` has the "
			"file "
			"and pid of each slow call",
			name, name, format_span(OFFERED_SECONDS).text);
		return;
	}
	if (collector_enable_for_a_time(invocation->source, name, &request->failure))
		return;
	fprintf(stderr, "Measuring for %s...\n", format_span(FIRST_LOOK_MS / 1000.0).text);
	poll(NULL, 0, FIRST_LOOK_MS);
	ask_batch(invocation, request, 1);
}

static void print_listing(struct view *view, const struct listing *listing,
			  const struct request *request)
{
	const cJSON *result = request->result, *rows = json_field(result, listing->method), *row;
	cJSON *shown = cJSON_Duplicate(request->params, true);

	/* A folder says which filesystems. */
	if (json_field(json_field(shown, "where"), "dir"))
		cJSON_DeleteItemFromObject(cJSON_GetObjectItem(shown, "where"), "mount");

	char *filters = with_filters(shown);

	cJSON_Delete(shown);
	view_heading(view, result, "%s%s", listing->title, filters);
	free(filters);
	if (view_is_csv(view)) {
		print_csv_list(listing->csv_fields, rows);
	} else {
		struct table *table = table_new();

		listing->fill(table, view, rows);
		table_finish(table, view_empty_text(result, "No calls."));
	}
	caveats_of_counting(view->caveats, request->params, result);
	caveats_of_main_scope(view->caveats, request->params, result);
	caveats_of_error(view->caveats, result);
	cJSON_ArrayForEach (row, rows)
		if (text_equal(json_text(row, "kind"), "hidden") &&
		    !invocation_option(view->invocation, "redact"))
			caveat_add(view->caveats, "other users' paths, pids and command lines are "
						  "shown to root only");
}

/* Takes params. */
static int run_listing(struct invocation *invocation, const struct listing *listing, cJSON *params)
{
	struct view view;

	view_init(&view, invocation);

	struct request *request = view_add(&view, listing->method, listing->method, params);
	int status = add_query_options(invocation, params);

	if (!status && invocation->json && view_is_csv(&view))
		status = usage_error(invocation, "give --json or --csv, not both");
	if (status)
		return view_finish(&view, status);
	ask_batch(invocation, request, 1);
	offer_collector(&view, request);
	if (!request->result)
		return view_finish(&view, invocation_fail(invocation, &request->failure));
	if (invocation->json)
		print_json(request->result);
	else
		print_listing(&view, listing, request);
	return view_finish(&view, EXIT_ANSWERED);
}

static void add_filter(cJSON *params, const char *label, const char *path, const char *more)
{
	char *word = xasprintf("%s=%s%s", label, path, more);

	filter_add(cJSON_GetObjectItemCaseSensitive(params, "where"), NULL, word);
	free(word);
}

/*
 * Elsewhere any path means its filesystem; here only a mount point does. The filesystems stay in
 * the question, so that one that is not measured is an error and no empty list.
 */
static int take_paths_as_folders(struct invocation *invocation, cJSON *params)
{
	const cJSON *paths = json_field(invocation->where, "mount"), *path;
	cJSON *widened = invocation->source->widened, *mounts = NULL;
	int status = paths ? ask(invocation, "mounts", ask_mounts_params(params), &mounts) : 0;

	cJSON_Delete(mounts);
	if (status || !widened->child || json_field(invocation->where, "dir"))
		return status;
	cJSON *where = cJSON_GetObjectItemCaseSensitive(params, "where");

	cJSON_DeleteItemFromObjectCaseSensitive(where, "mount");
	cJSON_ArrayForEach (path, paths) {
		const char *holder = json_text(widened, path->valuestring);

		add_filter(params, "mount", holder ? holder : path->valuestring, "");
		add_filter(params, "dir", path->valuestring, "");
	}
	if (!invocation->source->from)
		path_resolve_filters(where, invocation->timeout_ms);
	cJSON_ArrayForEach (path, json_field(where, "dir"))
		add_filter(params, "mount", path->valuestring, "/*");
	while (widened->child)
		cJSON_DeleteItemFromArray(widened, 0);
	return 0;
}

static int run_files(struct invocation *invocation)
{
	static const struct listing files = { "files", "Files", file_fields, fill_files };
	cJSON *params = call_params(invocation);
	int status = take_paths_as_folders(invocation, params);

	if (status) {
		cJSON_Delete(params);
		return status;
	}
	if (invocation_option(invocation, "by"))
		cJSON_AddStringToObject(params, "by", invocation_option(invocation, "by"));
	return run_listing(invocation, &files, params);
}

static int run_procs(struct invocation *invocation)
{
	static const struct listing processes = { "processes", "Processes", process_fields,
						  fill_processes };
	cJSON *params = call_params(invocation);

	if (invocation_option(invocation, "threads"))
		cJSON_AddTrueToObject(params, "threads");
	return run_listing(invocation, &processes, params);
}

#define ROWS_OPTION                                                                                \
	{                                                                                          \
		"limit", "N", "name at most N, and add up the rest (default 20)"                   \
	}

static const struct command_option files_options[] = {
	{ "by", "WHAT", "file (the default), or dir for the sums of each folder" },
	{ "sort", "FIGURE", "time, calls, bytes, read_bytes, write_bytes, fsyncs, longest" },
	ROWS_OPTION,
	REDACT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command files_command = {
	.name = "files",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "List the files whose calls took the most time",
	.details = "PATH is a file, or a folder for the files beneath it. Filters are those of a\n"
		   "filesystem, a cgroup or an app, and pid=N. When its collector is off, it "
		   "offers to\n"
		   "turn it on for ten minutes.\n",
	.examples = "  iolens files /var/lib/postgresql\n"
		    "  iolens files unit=backup --sort read_bytes\n"
		    "  iolens files mount=/data --by dir --since 03:00 --window 10m\n",
	.options = files_options,
	.takes = TAKES_ALL,
	.run = run_files,
};

static const struct command_option procs_options[] = {
	{ "threads", NULL, "a row for each thread" },
	{ "sort", "FIGURE", "as for files, or blocked, cpu_time, runq_time, disk_bytes..." },
	ROWS_OPTION,
	REDACT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command procs_command = {
	.name = "procs",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "List the processes whose calls took the most time",
	.details = "READ and WRITTEN are bytes at the file. The bytes at the disk, CPU and RUNQ "
		   "are the\n"
		   "whole process's, whatever the PATH. When its collector is off, it offers to "
		   "turn it\n"
		   "on for ten minutes.\n",
	.examples = "  iolens procs /data\n"
		    "  iolens procs --sort disk_bytes --watch --window 5s\n"
		    "  iolens procs pid=812 --threads\n",
	.options = procs_options,
	.takes = TAKES_ALL,
	.run = run_procs,
};
