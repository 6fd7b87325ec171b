// SPDX-License-Identifier: MIT
/* iolens stuck: calls that have been in progress for over a second. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/lib/caveats.h"
#include "client/lib/format.h"

#include <stdlib.h>

/* clang-format off */
static const char *const csv_fields[] = {
	"since", "age", "ongoing", "op", "waiting", "mount", "fstype", "device", "devnum", "fsid",
	"path", "path_cut", "inode", "pid", "tid", "uid", "app", "cgroup", "kind", "call",
	"holder.pid", "holder.app", "holder.cgroup", NULL,
};
/* clang-format on */

static void add_call(struct table *table, const cJSON *call, bool of_a_span)
{
	bool ongoing = cJSON_IsTrue(json_field(call, "ongoing"));
	const char *mount = json_text(call, "mount");

	table_text(table, format_clock(json_number(call, "since")).text);
	table_styled(table, ongoing ? STYLE_ALERT : STYLE_PLAIN,
		     format_value(json_number(call, "age"), "ns").text);
	if (of_a_span)
		table_text(table, ongoing ? "stuck" : "ended");
	table_text(table, call_operation(call).text);
	table_text(table, mount ? mount : "(unknown)");
	table_text(table, json_text(call, "waiting"));
	table_text(table, digits_of(call, "pid"));
	table_text(table, json_text(call, "app"));
	table_text(table, json_text(call, "cgroup"));
	table_text(table, call_file(call));
	note_holder(table, call);
}

static void print_table(struct view *view, const struct request *stuck)
{
	bool of_a_span = json_field(stuck->params, "window") ||
			 json_field(stuck->params, "start") || json_field(stuck->params, "end");
	struct table *table = table_new();
	char *filters = with_filters(stuck->params);
	const cJSON *call;

	view->narrower = NARROWER_THAN_A_MOUNT;
	if (of_a_span)
		view_heading(view, stuck->result, "Stuck for over a second%s", filters);
	else
		view_print_subject(view, stuck->result);
	free(filters);
	table_column(table, ALIGN_LEFT, "since");
	table_column(table, ALIGN_RIGHT, "age");
	if (of_a_span)
		table_column(table, ALIGN_LEFT, "state");
	table_columns(table, ALIGN_LEFT, "op", "mount", "waiting", NULL);
	table_column(table, ALIGN_RIGHT, "pid");
	table_columns(table, ALIGN_LEFT, "app", "cgroup", "file", NULL);
	cJSON_ArrayForEach (call, json_field(stuck->result, "calls"))
		add_call(table, call, of_a_span);
	shed_call_columns(table, json_field(stuck->result, "calls"));
	table_finish(table,
		     of_a_span ? view_empty_text(stuck->result, "None.") : "Nothing is stuck.");
}

static int run_stuck(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);

	struct request *stuck = view_add(&view, "stuck", "stuck", call_params(invocation));
	int status = add_query_options(invocation, stuck->params);

	if (status || (status = view_ask(&view, stuck)))
		return view_finish(&view, status);
	if (invocation->json) {
		print_json(stuck->result);
		return view_finish(&view, EXIT_ANSWERED);
	}
	if (view_is_csv(&view))
		print_csv_list(csv_fields, json_field(stuck->result, "calls"));
	else
		print_table(&view, stuck);
	warn_about_calls(&view, stuck->result);
	if (cJSON_IsTrue(json_field(stuck->result, "truncated")))
		caveat_add(view.caveats, "more calls are stuck than are listed: %.0f%s in all",
			   stuck_count(stuck->result), stuck_or_more(stuck->result));
	return view_finish(&view, EXIT_ANSWERED);
}

static const struct command_option options[] = {
	{ "limit", "N", "the most calls to show (default 1000)" },
	REDACT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command stuck_command = {
	.name = "stuck",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "List calls that have not returned for over a second",
	.details =
		"Without --window, --start or --end, it lists what is stuck now. A task that is\n"
		"asleep on something unknown is listed whatever the PATH, since it may be "
		"there.\n" CALL_FILTERS_HELP,
	.examples = "  iolens stuck\n"
		    "  iolens stuck /mnt/nfs --window 12h\n",
	.options = options,
	.takes = TAKES_ALL,
	.run = run_stuck,
};
