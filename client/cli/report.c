// SPDX-License-Identifier: MIT
/* iolens report: all that a reader without iolens needs, as plain text on standard output. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/finding_text.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <time.h>

#define REPORT_TIMEOUT_MS 30000
#define LONGEST_DEFAULT_SECONDS 86400
#define MOST_CALLS 10
#define MOST_ROWS 40

struct report {
	struct view view;
	struct request *status, *why, *calls, *other_calls, *requests, *slow, *stuck, *mounts;
};

static void print_section(const char *title)
{
	print_line(STYLE_PLAIN, "%s", "");
	print_line(STYLE_PLAIN, "== %s ==", title);
}

static struct unit_text zone_at(double unix_seconds)
{
	time_t moment = (time_t)unix_seconds;
	struct unit_text zone = { "" };
	struct tm local;

	if (localtime_r(&moment, &local))
		strftime(zone.text, sizeof(zone.text), "UTC%z", &local);
	return zone;
}

static void print_head(const struct report *report)
{
	const struct source *source = report->view.invocation->source;
	const cJSON *status = report->status->result, *why = report->why->result;
	double start = json_number(why, "start"), end = json_number(why, "end");
	char *filters = filter_describe(report->why->params);

	print_line(STYLE_PLAIN, "Storage latency report, by iolens %s",
		   json_text(status, "version"));
	print_line(STYLE_PLAIN, "Host:      %s", json_text(status, "host"));
	print_line(STYLE_PLAIN, "Kernel:    Linux %s", json_text(status, "kernel"));
	print_line(STYLE_PLAIN, "Period:    %s to %s (%s)", format_date(start).text,
		   format_date(end).text, zone_at(end).text);
	print_line(STYLE_PLAIN, "Measured:  %s of its %s",
		   format_span(json_number(why, "covered")).text, format_span(end - start).text);
	if (*filters)
		print_line(STYLE_PLAIN, "Only:      %s", filters);
	if (source->from) {
		char *recording = describe_recording(status);

		print_line(STYLE_PLAIN, "Source:    %s", recording);
		free(recording);
	} else if (source->has_read_files) {
		print_line(STYLE_PLAIN, "Source:    the host's archive, for the time before %s",
			   format_date(source->memory_start).text);
	}
	free(filters);
}

/* The summary begins with a sentence for each finding. */
static void print_findings(const cJSON *why)
{
	const cJSON *finding = cJSON_GetArrayItem(json_field(why, "findings"), 0), *sentence, *line;

	print_section("Findings");
	cJSON_ArrayForEach (sentence, json_field(why, "summary")) {
		print_line(STYLE_PLAIN, "%s", cJSON_GetStringValue(sentence));
		if (!finding)
			continue;
		char *start = finding_start_text(finding, format_date);
		char *end = finding_end_text(finding, format_date);

		print_line(STYLE_PLAIN, "  From %s to %s.", start, end ? end : "the period's end");
		free(end);
		free(start);
		cJSON_ArrayForEach (line, json_field(finding, "lines"))
			print_line(STYLE_PLAIN, "  %s", cJSON_GetStringValue(line));
		finding = finding->next;
	}
}

static void add_filesystem(struct table *table, const cJSON *filesystem)
{
	const cJSON *disk;
	char *disks = NULL;

	cJSON_ArrayForEach (disk, json_field(filesystem, "disks"))
		text_append(&disks, "%s%s", disks ? ", " : "", json_text(disk, "name"));
	table_format(table, "%s%s", json_text(filesystem, "mount"),
		     cJSON_IsTrue(json_field(filesystem, "mounted")) ? "" : " (unmounted)");
	table_text(table, json_text(filesystem, "fstype"));
	table_text(table, json_text(filesystem, "device"));
	table_text(table, disks);
	free(disks);
}

static void print_filesystems(struct report *report)
{
	struct table *table = table_new();
	const cJSON *filesystem;

	print_section("Filesystems");
	table_columns(table, ALIGN_LEFT, "mount", "type", "device", "disks", NULL);
	cJSON_ArrayForEach (filesystem, json_field(report->mounts->result, "filesystems")) {
		if (!filesystem_holds_data(filesystem))
			continue;
		add_filesystem(table, filesystem);
		if (!json_field(filesystem, "monitored_since") && json_field(filesystem, "reason"))
			caveat_add(report->view.caveats, "%s was not monitored: %s",
				   json_text(filesystem, "mount"), json_text(filesystem, "reason"));
	}
	table_finish(table, view_explain(report->mounts) ? "None." : NULL);
}

static bool is_beneath_any(const cJSON *mounts, const char *disk)
{
	const cJSON *filesystem;

	cJSON_ArrayForEach (filesystem, json_field(mounts, "filesystems"))
		if (find_by(json_field(filesystem, "disks"), "name", disk))
			return true;
	return false;
}

static void print_disks(struct report *report)
{
	const cJSON *mounts = report->mounts->result, *disk;
	struct table *table = table_new();

	print_section("Disks");
	table_columns(table, ALIGN_LEFT, "disk", "devnum", "model", NULL);
	cJSON_ArrayForEach (disk, json_field(mounts, "disks")) {
		if (report->mounts->params && !is_beneath_any(mounts, json_text(disk, "name")))
			continue;
		table_text(table, json_text(disk, "name"));
		table_text(table, json_text(disk, "devnum"));
		table_text(table, json_text(disk, "model"));
		if (json_field(disk, "reason"))
			caveat_add(report->view.caveats, "the disk %s was not traced: %s",
				   json_text(disk, "name"), json_text(disk, "reason"));
	}
	table_finish(table, view_explain(report->mounts) ? "None." : NULL);
}

static void print_latency(struct report *report, const char *title, const struct request *query)
{
	static const char *const stats[] = { "count", "rate", "mean", "p50", "p99", "max", NULL };
	const cJSON *row;

	if (!query->result) {
		caveat_add(report->view.caveats, "%s", query->failure.message);
		return;
	}
	struct table *table = table_new();

	print_section(title);
	table_label_columns(table, query->params);
	for (const char *const *stat = stats; *stat; stat++)
		table_column(table, ALIGN_RIGHT, *stat);
	cJSON_ArrayForEach (row, json_field(query->result, "rows")) {
		table_labels(table, query->params, row);
		for (const char *const *stat = stats; *stat; stat++)
			table_stat(table, query->result, row, *stat);
	}
	table_finish(table, view_empty_text(query->result, "None."));
	if (cJSON_IsTrue(json_field(query->result, "truncated")))
		print_line(STYLE_PLAIN, "These are the %d that took the most time.", MOST_ROWS);
	caveats_of_counting(report->view.caveats, query->params, query->result);
	/* `why` has named what the filesystems' figures lack. */
	if (query == report->requests)
		caveats_of_scope(report->view.caveats, NULL, query->result);
}

static void print_calls(struct report *report, const char *title, const struct request *listing,
			const char *time, const char *duration)
{
	const cJSON *call;

	if (!listing->result) {
		caveat_add(report->view.caveats, "%s", listing->failure.message);
		return;
	}
	struct table *table = table_new();

	print_section(title);
	table_column(table, ALIGN_LEFT, time);
	table_column(table, ALIGN_RIGHT, duration);
	table_columns(table, ALIGN_LEFT, "op", "mount", "cause", "app", "file", NULL);
	cJSON_ArrayForEach (call, json_field(listing->result, "calls")) {
		table_text(table, format_date(json_number(call, time)).text);
		table_value(table, json_number(call, duration), "ns");
		table_text(table, call_operation(call).text);
		table_text(table, json_text(call, "mount"));
		table_text(table, call_main_cause(call));
		table_text(table, json_text(call, "app"));
		table_text(table, call_file(call));
		note_holder(table, call);
	}
	table_finish(table, view_empty_text(listing->result, "None."));
	if (cJSON_IsTrue(json_field(listing->result, "truncated")) ||
	    cJSON_IsTrue(json_field(listing->result, "thinned")))
		print_line(STYLE_PLAIN, "There may have been more than are listed.");
}

/* One sentence for each reason. */
static void add_gaps_of_why(cJSON *caveats, const cJSON *why)
{
	cJSON *by_reason = cJSON_CreateObject();
	const cJSON *item;

	cJSON_ArrayForEach (item, json_field(why, "unmeasured")) {
		char *what =
			xasprintf("%s%s", json_text(item, "what"),
				  cJSON_IsTrue(json_field(item, "partial")) ? " (in part)" : "");

		remark_add(by_reason, what, json_text(item, "reason"));
		free(what);
	}
	cJSON_ArrayForEach (item, by_reason) {
		char *names = text_join(item, ", ");

		caveat_add(caveats, "%s: %s", names, item->string);
		free(names);
	}
	cJSON_Delete(by_reason);
}

static void print_gaps(struct report *report)
{
	cJSON *caveats = report->view.caveats;

	source_take_caveats(report->view.invocation->source, caveats);
	add_gaps_of_why(caveats, report->why->result);
	print_section("Not measured");
	if (!caveats->child)
		print_line(STYLE_PLAIN, "Nothing is known to be missing.");
	for (; caveats->child; cJSON_DeleteItemFromArray(caveats, 0))
		print_line(STYLE_PLAIN, "- %s", caveats->child->valuestring);
	print_line(STYLE_PLAIN, "%s", "");
	print_line(STYLE_PLAIN, "Half of the calls took less than p50, and 99%% less than p99.");
}

static struct request *add_latency(struct view *view, const char *metric, const char *by)
{
	struct request *query = view_query(view, metric, by);

	cJSON_AddStringToObject(query->params, "sort", "sum");
	cJSON_AddNumberToObject(query->params, "limit", MOST_ROWS);
	return query;
}

static void add_requests(struct report *report)
{
	struct view *view = &report->view;

	report->why = view_add(view, "why", "why", call_params(view->invocation));
	report->calls = add_latency(view, "fs.latency", "mount,op");
	report->other_calls = add_latency(view, "fs.other_latency", "mount,op");
	report->requests = add_latency(view, "block.latency", "disk,op");
	report->slow = view_add(view, "slow", "slow", call_params(view->invocation));
	cJSON_AddStringToObject(report->slow->params, "sort", "duration");
	cJSON_AddNumberToObject(report->slow->params, "limit", MOST_CALLS);
	report->stuck = view_add(view, "stuck", "stuck", call_params(view->invocation));
	cJSON_AddNumberToObject(report->stuck->params, "limit", MOST_CALLS);
	report->mounts = view_mounts(view, report->why);
	report->status = view_add(view, "status", "status", NULL);
}

/* All that the daemon or the recording holds, up to a day. */
static int choose_window(struct invocation *invocation)
{
	cJSON *status;
	int exit_code = ask(invocation, "status", NULL, &status);

	if (exit_code)
		return exit_code;
	double held = json_number(status, "time") - status_history_start(status);

	invocation->window = held < 1                         ? 1
			     : held < LONGEST_DEFAULT_SECONDS ? held
							      : LONGEST_DEFAULT_SECONDS;
	invocation->source->reads_archive = false;
	cJSON_Delete(status);
	return 0;
}

static int run_report(struct invocation *invocation)
{
	struct report report;

	invocation->source->reads_archive = invocation->source->is_silent = true;

	int status = invocation_has_times(invocation) ? 0 : choose_window(invocation);

	if (status)
		return status;
	view_init(&report.view, invocation);
	add_requests(&report);
	status = view_ask(&report.view, report.why);
	if (!status && !report.status->result)
		status = invocation_fail(invocation, &report.status->failure);
	if (status)
		return view_finish(&report.view, status);
	print_head(&report);
	print_findings(report.why->result);
	print_filesystems(&report);
	print_disks(&report);
	print_latency(&report, "Filesystem calls", report.calls);
	print_latency(&report, "Other filesystem calls", report.other_calls);
	print_latency(&report, "Disk requests", report.requests);
	print_calls(&report, "The slowest calls", report.slow, "time", "duration");
	print_calls(&report, "Stuck for over a second", report.stuck, "since", "age");
	print_gaps(&report);
	return view_finish(&report.view, EXIT_ANSWERED);
}

const struct command report_command = {
	.name = "report",
	.synopsis = "[PATH]",
	.summary = "Write a plain-text report, for someone without iolens",
	.details = "It has the host, its filesystems and disks, the findings, and what was not\n"
		   "measured. By default it covers all that is held, up to a day.\n",
	.examples = "  iolens report /data --start 03:00 --window 30m --redact > report.txt\n"
		    "  iolens --from stall.iolens report\n",
	.options = (const struct command_option[]){ REDACT_OPTION, { 0 } },
	.takes = TAKES_PATH | TAKES_TIME,
	.defaults_to_all = true,
	.timeout_ms = REPORT_TIMEOUT_MS,
	.run = run_report,
};
