// SPDX-License-Identifier: MIT
/* iolens status */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/caveats.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>

/* A recorder speaks at least every 50 s. */
#define RECORDER_SILENT_SECONDS 90

static void print_recorder(const cJSON *recorder, double now)
{
	const char *folder = json_text(recorder, "folder");
	double silence = now - json_number(recorder, "heard");

	if (silence > RECORDER_SILENT_SECONDS)
		print_line(STYLE_WARNING,
			   "Archive:  %s: no word from its recorder for %s; it has died, or its "
			   "disk is stalled",
			   folder, format_span(silence).text);
	else if (json_field(recorder, "problem"))
		print_line(STYLE_WARNING, "Archive:  %s is not being written: %s", folder,
			   json_text(recorder, "problem"));
	else
		print_line(STYLE_PLAIN, "Archive:  %s, %s", folder,
			   format_value(json_number(recorder, "bytes"), "bytes").text);
}

static void print_responsiveness(const cJSON *cost)
{
	if (json_field(cost, "longest_turn"))
		print_line(STYLE_PLAIN, "Loop:     longest turn %s (%s of CPU time), memory %s",
			   format_value(json_number(cost, "longest_turn"), "ns").text,
			   format_value(json_number(cost, "longest_turn_cpu"), "ns").text,
			   cJSON_IsTrue(json_field(cost, "locked")) ? "locked" : "not locked");
	if (json_number(cost, "lost_log_lines") > 0)
		print_line(STYLE_WARNING,
			   "Log:      %.0f lines lost while standard error took no more",
			   json_number(cost, "lost_log_lines"));
}

static void print_summary(struct view *view, const cJSON *status)
{
	const cJSON *cost = json_field(status, "cost"), *recorder;
	double uptime = json_number(status, "uptime");
	char *causes = text_join(json_field(status, "causes"), " ");

	view_heading(view, NULL, "iolensd %s on %s, Linux %s", json_text(status, "version"),
		     json_text(status, "host"), json_text(status, "kernel"));
	print_line(STYLE_PLAIN, "Running:  for %s, since %s, as pid %.0f, with %.0f connected",
		   format_span(uptime).text, format_clock(json_number(status, "started")).text,
		   json_number(status, "pid"), json_number(cost, "clients"));
	print_line(STYLE_PLAIN, "Cost:     %s of CPU time, %s of memory, %s of kernel maps",
		   format_value(json_number(cost, "cpu"), "ns").text,
		   format_value(json_number(cost, "memory"), "bytes").text,
		   format_value(json_number(cost, "map_memory"), "bytes").text);
	print_line(STYLE_PLAIN, "History:  %s of %s, %.0f series, %.0f of %.0f ticks late",
		   format_value(json_number(cost, "history"), "bytes").text,
		   format_value(json_number(cost, "history_budget"), "bytes").text,
		   json_number(cost, "series"), json_number(cost, "late_ticks"),
		   json_number(cost, "ticks"));
	print_responsiveness(cost);
	cJSON_ArrayForEach (recorder, json_field(status, "recorders"))
		print_recorder(recorder, json_number(status, "time"));
	print_line(STYLE_PLAIN, "Mounts:   followed by %s", json_text(status, "mount_events"));
	print_line(STYLE_PLAIN, "Causes:   %s", *causes ? causes : "none");
	free(causes);
}

static void print_runs(struct view *view, const cJSON *status)
{
	struct table *table = table_new();
	const cJSON *run;

	view_heading(view, NULL, "Recorded by iolensd %s on %s", json_text(status, "version"),
		     json_text(status, "host"));
	table_columns(table, ALIGN_LEFT, "from", "until", "host", "kernel", "after", NULL);
	cJSON_ArrayForEach (run, json_field(json_field(status, "recording"), "runs")) {
		table_text(table, format_date(json_number(run, "start")).text);
		table_text(table, format_date(json_number(run, "end")).text);
		table_text(table, json_text(run, "host"));
		table_text(table, json_text(run, "kernel"));
		table_text(table, cJSON_IsTrue(json_field(run, "reboot")) ? "a reboot" : NULL);
	}
	table_finish(table, NULL);
}

static void add_state(struct table *table, const cJSON *collector)
{
	const char *state = json_text(collector, "state");

	if (json_field(collector, "until"))
		table_format(table, "%s until %s", state,
			     format_clock(json_number(collector, "until")).text);
	else
		table_styled(table, text_equal(state, "unavailable") ? STYLE_WARNING : STYLE_PLAIN,
			     state);
}

static void print_collectors(struct view *view, const cJSON *collectors)
{
	struct table *table = table_new();
	const cJSON *collector;

	view_heading(view, NULL, "Collectors");
	table_columns(table, ALIGN_LEFT, "name", "state", "hooks", "attribution", NULL);
	table_column(table, ALIGN_RIGHT, "lost");
	table_column(table, ALIGN_LEFT, "reason");
	cJSON_ArrayForEach (collector, collectors) {
		table_text(table, json_text(collector, "name"));
		add_state(table, collector);
		table_text(table, json_text(collector, "hooks"));
		table_text(table,
			   cJSON_IsTrue(json_field(collector, "attribution")) ? "on" : "off");
		table_text(table, json_number_text(json_field(collector, "lost")));
		table_text(table, json_text(collector, "reason"));
	}
	table_finish(table, NULL);
}

static void add_subject(struct table *table, cJSON *remarks, const cJSON *collector,
			const cJSON *subject)
{
	char *measured = text_join(json_field(subject, "measured"), " ");
	const cJSON *gap;

	table_text(table, json_text(collector, "name"));
	table_text(table, json_text(subject, "subject"));
	table_text(table, json_text(subject, "hooks"));
	table_text(table, measured);
	if (json_field(subject, "reason"))
		remark_add(remarks, json_text(subject, "subject"), json_text(subject, "reason"));
	cJSON_ArrayForEach (gap, json_field(subject, "unmeasured")) {
		char *remark =
			xasprintf("%s is %s measured: %s", json_text(gap, "name"),
				  cJSON_IsTrue(json_field(gap, "partial")) ? "partly" : "not",
				  json_text(gap, "reason"));

		remark_add(remarks, json_text(subject, "subject"), remark);
		free(remark);
	}
	free(measured);
}

static void print_coverage(struct view *view, const cJSON *collectors)
{
	struct table *table = table_new();
	cJSON *remarks = cJSON_CreateObject();
	const cJSON *collector, *subject;

	table_columns(table, ALIGN_LEFT, "collector", "subject", "hooks", "measured", NULL);
	cJSON_ArrayForEach (collector, collectors)
		cJSON_ArrayForEach (subject, json_field(collector, "coverage"))
			add_subject(table, remarks, collector, subject);
	if (table_rows(table))
		view_heading(view, NULL, "Coverage");
	table_finish(table, NULL);
	remarks_finish(remarks);
}

static void print_losses(struct view *view, const cJSON *losses)
{
	struct table *table = table_new();
	const cJSON *loss;
	bool calls_skipped = false;

	table_columns(table, ALIGN_LEFT, "collector", "reason", NULL);
	table_column(table, ALIGN_RIGHT, "count");
	cJSON_ArrayForEach (loss, losses) {
		calls_skipped |= text_equal(json_text(loss, "collector"), "fs") &&
				 text_equal(json_text(loss, "reason"), "skipped");
		table_text(table, json_text(loss, "collector"));
		table_text(table, json_text(loss, "reason"));
		table_text(table, json_number_text(json_field(loss, "count")));
	}
	if (table_rows(table))
		view_heading(view, NULL, "Lost since the start");
	table_finish(table, NULL);
	if (calls_skipped)
		print_line(STYLE_PLAIN,
			   "The kernel skips a hook while a preempted task is inside it. "
			   "Where kprobes work, `hooks = kprobe` avoids that.");
}

static void print_advice(const cJSON *advice)
{
	const cJSON *sentence;

	if (cJSON_GetArraySize(advice))
		print_line(STYLE_PLAIN, "%s", "");
	cJSON_ArrayForEach (sentence, advice)
		print_line(STYLE_PLAIN, "%s", cJSON_GetStringValue(sentence));
}

static int run_status(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);

	const struct request *request = view_add(&view, "status", "status", NULL);
	int exit_code = view_ask(&view, request);
	const cJSON *status = request->result;

	if (status && invocation->json) {
		print_json(status);
	} else if (status) {
		if (json_field(status, "recording"))
			print_runs(&view, status);
		else
			print_summary(&view, status);
		print_collectors(&view, json_field(status, "collectors"));
		print_coverage(&view, json_field(status, "collectors"));
		print_losses(&view, json_field(status, "lost"));
		print_advice(json_field(status, "advice"));
	}
	return view_finish(&view, exit_code);
}

const struct command status_command = {
	.name = "status",
	.summary = "Show what the daemon measures, what it missed, and what it costs",
	.examples = "  iolens status\n"
		    "  iolens status --json | jq .cost\n",
	.takes = TAKES_JSON | TAKES_WATCH,
	.run = run_status,
};
