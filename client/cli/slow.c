// SPDX-License-Identifier: MIT
/* iolens slow: single calls that took longer than their threshold. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/range.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define MOST_CAUSES_SHOWN 3
#define LEAST_SHARE_SHOWN 0.05
#define WIDE_TERMINAL 160
#define SHORTEST_FILE 10

/* clang-format off */
static const char *const csv_fields[] = {
	"time", "duration", "op", "io", "mount", "fstype", "device", "devnum", "fsid", "path",
	"path_cut", "inode", "pid", "tid", "uid", "app", "cgroup", "bytes", "error", "causes.cpu",
	"causes.runq", "causes.disk", "causes.journal", "causes.dirty", "causes.network",
	"causes.other", "causes.lock", "causes.freeze", "causes.memory", "causes.throttle",
	"causes.fuse", "kind", "call", "holder.pid", "holder.app", "holder.cgroup", NULL,
};

#define COLUMNS(X) \
	X(TIME, "time", 8, 8) X(DURATION, "duration", -8, -8) X(OP, "op", 14, 7) \
	X(MOUNT, "mount", 12, 0) X(RESULT, "result", -8, 0) X(CAUSES, "causes", 22, 12) \
	X(PID, "pid", -7, -7) X(APP, "app", 15, 10) X(CGROUP, "cgroup", 24, 0) \
	X(INODE, "inode", -8, 0) X(FILE, "file", 1, 1)
#define AS_ID(id, heading, width, narrow_width) COLUMN_##id,
#define AS_COLUMN(id, heading, width, narrow_width) { heading, width, narrow_width },

enum { COLUMNS(AS_ID) COLUMN_COUNT };

/*
 * The widths are for --follow, which cannot wait for the widest cell. Negative: to the right.
 * 0: left out.
 */
static const struct {
	const char *heading;
	int width, narrow_width;
} columns[] = { COLUMNS(AS_COLUMN) };
/* clang-format on */

static bool is_narrow(void)
{
	return output_width() && output_width() < WIDE_TERMINAL;
}

/* "journal 91% disk 7%" */
static void append_causes(char **text, const cJSON *call)
{
	const cJSON *shown[MOST_CAUSES_SHOWN] = { NULL }, *cause;
	double duration = json_number(call, "duration");

	for (size_t rank = 0; rank < (is_narrow() ? 1 : MOST_CAUSES_SHOWN); rank++) {
		cJSON_ArrayForEach (cause, json_field(call, "causes"))
			if (cause != shown[0] && cause != shown[1] &&
			    (!shown[rank] || cause->valuedouble > shown[rank]->valuedouble))
				shown[rank] = cause;
		if (!shown[rank] || shown[rank]->valuedouble < LEAST_SHARE_SHOWN * duration)
			return;
		text_append(text, "%s%s %.0f%%", rank ? " " : "", shown[rank]->string,
			    100 * shown[rank]->valuedouble / duration);
	}
}

static void set_cell(char **cell, const char *text)
{
	text_append(cell, "%s", text && *text ? text : "-");
}

/* Release each with free(). */
static void make_cells(const cJSON *call, char *cells[COLUMN_COUNT])
{
	const char *io = json_text(call, "io"), *error = json_text(call, "error");
	bool moves_data = io && *io;

	set_cell(&cells[COLUMN_TIME], format_clock(json_number(call, "time")).text);
	set_cell(&cells[COLUMN_DURATION], format_value(json_number(call, "duration"), "ns").text);
	set_cell(&cells[COLUMN_OP], call_operation(call).text);
	if (moves_data && !is_narrow())
		text_append(&cells[COLUMN_OP], " %s", io);
	set_cell(&cells[COLUMN_MOUNT], json_text(call, "mount"));
	set_cell(&cells[COLUMN_RESULT],
		 error        ? error
		 : moves_data ? format_value(json_number(call, "bytes"), "bytes").text
		 : text_equal(json_text(call, "kind"), "wait") ? NULL
							       : "ok");
	append_causes(&cells[COLUMN_CAUSES], call);
	if (!cells[COLUMN_CAUSES])
		set_cell(&cells[COLUMN_CAUSES], NULL);
	set_cell(&cells[COLUMN_PID], digits_of(call, "pid"));
	set_cell(&cells[COLUMN_APP], json_text(call, "app"));
	set_cell(&cells[COLUMN_CGROUP], json_text(call, "cgroup"));
	set_cell(&cells[COLUMN_INODE], digits_of(call, "inode"));
	set_cell(&cells[COLUMN_FILE], call_file(call));
}

static void print_table(struct view *view, const struct request *slow)
{
	const cJSON *result = slow->result;
	char *filters = with_filters(slow->params);
	struct table *table = table_new();
	const cJSON *call;

	view_heading(view, result, "Slow calls%s", filters);
	free(filters);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		table_column(table, columns[i].width < 0 ? ALIGN_RIGHT : ALIGN_LEFT,
			     columns[i].heading);
	cJSON_ArrayForEach (call, json_field(result, "calls")) {
		char *cells[COLUMN_COUNT] = { NULL };

		make_cells(call, cells);
		for (size_t i = 0; i < COLUMN_COUNT; i++) {
			table_text(table, cells[i]);
			free(cells[i]);
		}
		note_holder(table, call);
	}
	shed_call_columns(table, json_field(result, "calls"));
	table_finish(table, view_empty_text(result, "None."));
}

static void warn_about_list(struct view *view, const cJSON *result)
{
	warn_about_calls(view, result);
	if (json_number(result, "dropped") > 0)
		caveat_add(
			view->caveats,
			"%s slow calls, on any filesystem, came too fast to be listed; the other "
			"views count them",
			digits_of(result, "dropped"));
	if (cJSON_IsTrue(json_field(result, "truncated")))
		caveat_add(view->caveats, "there are more calls: raise --limit, or see the longest "
					  "with --sort duration");
}

/* An empty list must not read as "nothing was slow" while calls hung. */
static void warn_about_stuck(struct view *view, const struct request *slow)
{
	if (cJSON_GetArraySize(json_field(slow->result, "calls")))
		return;
	struct request *stuck = view_add(view, "stuck", "stuck", call_params(view->invocation));
	const cJSON *call;

	filter_drop_labels(stuck->params, "io");
	params_set_span(stuck->params, json_number(slow->result, "start"),
			json_number(slow->result, "end"));
	ask_batch(view->invocation, stuck, 1);
	cJSON_ArrayForEach (call, json_field(stuck->result, "calls"))
		if (json_field(call, "mount") &&
		    !(json_number(call, "age") <= json_number(slow->params, "over")))
			caveat_add(view->caveats,
				   "calls were stuck in that span, but have not returned or waited "
				   "where no hook times them: see `iolens stuck --window`");
}

/* The daemon cannot list what the kernel never reported. */
static void warn_about_over(struct view *view, const struct request *request)
{
	double over = json_number(request->params, "over"), lowest = INFINITY;
	const cJSON *threshold;

	cJSON_ArrayForEach (threshold, json_field(request->result, "thresholds"))
		if (threshold->valuedouble < lowest)
			lowest = threshold->valuedouble;
	if (over < lowest)
		caveat_add(view->caveats,
			   "only calls over %s are recorded: lower that under [slow] in the config "
			   "file",
			   format_value(lowest, "ns").text);
}

/* Takes the cells. */
static void print_followed_row(enum style style, char *cells[COLUMN_COUNT])
{
	size_t room = output_width();
	char *line = xstrdup("");

	for (size_t i = 0; i < COLUMN_COUNT; free(cells[i++])) {
		int width = is_narrow() ? columns[i].narrow_width : columns[i].width;
		size_t most = SIZE_MAX, used = text_width(line);

		if (!width)
			continue;
		if (room && i == COLUMN_FILE)
			most = room > used + SHORTEST_FILE ? room - used : SHORTEST_FILE;
		else if (room && (i == COLUMN_MOUNT || i == COLUMN_APP || i == COLUMN_CGROUP))
			most = (size_t)width;

		char *text = text_fit(cells[i], most);
		int padding = MAX(abs(width) - (int)text_width(text), 0);

		text_append(&line, "%*s%s%*s", width < 0 ? padding : 0, "", text,
			    i == COLUMN_FILE ? 0 : 2 + (width < 0 ? 0 : padding), "");
		free(text);
	}
	print_cell(style, line);
	putchar('\n');
	free(line);
}

static void print_followed_heading(const struct view *view)
{
	char *cells[COLUMN_COUNT];

	if (view_is_csv(view))
		print_csv_heading(csv_fields);
	if (view_is_csv(view) || view->invocation->json)
		return;
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		cells[i] = xstrdup(columns[i].heading);
		for (char *at = cells[i]; *at; at++)
			*at = (char)(*at - 'a' + 'A');
	}
	print_followed_row(STYLE_HEADING, cells);
}

static void print_followed_call(const struct view *view, const cJSON *call)
{
	char *cells[COLUMN_COUNT] = { NULL };

	if (view->invocation->json) {
		print_json(call);
		return;
	}
	if (json_number(call, "dropped") > 0)
		print_warning("%s slow calls, on any filesystem, came too fast to be listed",
			      digits_of(call, "dropped"));
	if (view_is_csv(view)) {
		print_csv_row(csv_fields, call);
		return;
	}
	make_cells(call, cells);
	/* The result has no column there, and a failure matters more than its cause. */
	if (is_narrow() && json_field(call, "error")) {
		free(cells[COLUMN_CAUSES]);
		cells[COLUMN_CAUSES] = xstrdup(json_text(call, "error"));
	}
	print_followed_row(STYLE_PLAIN, cells);

	char *holder = describe_holder(call);

	if (holder)
		print_line(STYLE_DIM, "  %s", holder);
	free(holder);
}

static int check_usage(const struct invocation *invocation)
{
	const char *over = invocation_option(invocation, "over");

	if (over && !threshold_has_unit(over, "ns"))
		return usage_error(invocation, "--over takes a duration such as 50ms, not \"%s\"",
				   over);
	if (invocation_option(invocation, "follow") &&
	    (invocation->watch_ms || invocation->start || invocation->end ||
	     invocation_option(invocation, "window") || invocation_option(invocation, "sort") ||
	     invocation_option(invocation, "limit")))
		return usage_error(invocation,
				   "--follow shows calls from now on, and does not go with "
				   "--window, --start, --end, --watch, --sort or --limit");
	return 0;
}

static int run_slow(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);
	view.narrower = NARROWER_THAN_A_MOUNT;

	struct request *slow = view_add(&view, "slow", "slow", call_params(invocation));
	int status = check_usage(invocation);

	if (status || (status = add_query_options(invocation, slow->params)) ||
	    (status = view_ask(&view, slow)))
		return view_finish(&view, status);
	if (!invocation->json)
		warn_about_over(&view, slow);
	if (invocation_option(invocation, "follow")) {
		if (!invocation->json && !view_is_csv(&view))
			view_print_subject(&view, NULL);
		caveats_finish(view.caveats);
		view.caveats = cJSON_CreateArray();
		return view_finish(&view,
				   follow_topic(&view, "slow", slow->params, print_followed_heading,
						print_followed_call));
	}
	if (invocation->json) {
		print_json(slow->result);
		return view_finish(&view, EXIT_ANSWERED);
	}
	if (view_is_csv(&view))
		print_csv_list(csv_fields, json_field(slow->result, "calls"));
	else
		print_table(&view, slow);
	warn_about_list(&view, slow->result);
	warn_about_stuck(&view, slow);
	return view_finish(&view, EXIT_ANSWERED);
}

static const struct command_option options[] = {
	{ "follow", NULL, "show each slow call as it returns, until Ctrl-C" },
	{ "over", "DURATION", "only calls longer than this" },
	{ "sort", "FIELD", "time (the default) or duration" },
	{ "limit", "N", "the most calls to show (default 100)" },
	REDACT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command slow_command = {
	.name = "slow",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "List calls that took long, and where their time went",
	.details =
		"A call is slow when it takes over 10 ms, or what [slow] in the config file says.\n"
		"The latest 1,000 are kept, and the longest few of each filesystem for every two\n"
		"minutes of the last 24 hours.\n" CALL_FILTERS_HELP,
	.examples = "  iolens slow /data op=fsync\n"
		    "  iolens slow file=/data/app.log --since 'yesterday 03:00'\n"
		    "  iolens slow --window 12h --sort duration --limit 10\n"
		    "  iolens slow --follow --over 100ms\n",
	.options = options,
	.takes = TAKES_ALL,
	.run = run_slow,
};
