// SPDX-License-Identifier: MIT
/* iolens diff: this window against an earlier one, or against a capture. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>

#define DIFF_TIMEOUT_MS 30000
#define ROUNDING_SECONDS 0.01
#define COVERED_ENOUGH 0.95

static void print_changes(const cJSON *result)
{
	const cJSON *change, *line;

	cJSON_ArrayForEach (change, json_field(result, "changes")) {
		print_line(STYLE_PLAIN, "%s", "");
		print_line(json_number(change, "delay") > 0 ? STYLE_WARNING : STYLE_PLAIN, "%s",
			   json_text(change, "headline"));
		cJSON_ArrayForEach (line, json_field(change, "lines"))
			print_line(STYLE_PLAIN, "  %s", cJSON_GetStringValue(line));
	}
}

static void print_verdict(const cJSON *result)
{
	const char *verdict = json_text(result, "verdict");
	const cJSON *uncompared = json_field(result, "uncompared");

	if (text_equal(verdict, "unknown"))
		print_line(STYLE_WARNING, "Cannot tell: no calls were measured on both sides.");
	else if (text_equal(verdict, "same") && json_number(result, "compared") <= 0)
		print_line(STYLE_PLAIN, "No change: neither side had any calls.");
	else if (text_equal(verdict, "same"))
		print_line(STYLE_PLAIN, "No change in load or latency beyond the noise%s.",
			   cJSON_GetArraySize(uncompared) ? ", in what could be compared" : "");
	print_changes(result);
}

static void print_uncompared(const cJSON *result)
{
	cJSON *groups = cJSON_CreateObject();
	const cJSON *item, *ops;

	cJSON_ArrayForEach (item, json_field(result, "uncompared")) {
		char *rest =
			xasprintf("on %s: %s", json_text(item, "mount"), json_text(item, "reason"));

		remark_add(groups, json_text(item, "op"), rest);
		free(rest);
	}
	if (groups->child) {
		print_line(STYLE_PLAIN, "%s", "");
		print_line(STYLE_HEADING, "Not compared");
	}
	cJSON_ArrayForEach (ops, groups) {
		char *names = text_join(ops, ", ");

		print_line(STYLE_PLAIN, "  %s calls %s.", names, ops->string);
		free(names);
	}
	cJSON_Delete(groups);
}

static bool has_gap(const cJSON *side, const cJSON *wanted)
{
	const cJSON *gap;

	cJSON_ArrayForEach (gap, json_field(side, "unmeasured"))
		if (cJSON_Compare(gap, wanted, true))
			return true;
	return false;
}

/* What both sides lack gives the same sentence twice, which is said once. */
static void warn_about_side(struct view *view, const cJSON *side, const cJSON *other,
			    const char *name)
{
	double covered = json_number(side, "covered");
	double length = json_number(side, "end") - json_number(side, "start");
	const cJSON *gap;

	if (!(covered > 0))
		caveat_add(view->caveats, "nothing was measured in %s", name);
	else if (covered + 2 < COVERED_ENOUGH * length)
		caveat_add(view->caveats, "only %s of %s was measured", format_span(covered).text,
			   name);
	if (json_number(side, "lost") > 0)
		caveat_add(view->caveats, "%.0f events were lost in %s", json_number(side, "lost"),
			   name);
	if (cJSON_IsTrue(json_field(side, "truncated")))
		caveat_add(view->caveats, "only the busiest filesystems are compared: name a PATH");
	cJSON_ArrayForEach (gap, json_field(side, "unmeasured")) {
		char *ops = text_join(json_field(gap, "ops"), ", ");

		caveat_add(view->caveats, "%s measured in %s: %s: %s",
			   cJSON_IsTrue(json_field(gap, "partial")) ? "partly" : "not",
			   has_gap(other, gap) ? "both windows" : name, ops,
			   json_text(gap, "reason"));
		free(ops);
	}
}

static void print_diff(struct view *view, const cJSON *result, const char *capture)
{
	const cJSON *now = json_field(result, "now"), *before = json_field(result, "before");

	view_heading(view, now, "Changes");
	if (capture)
		print_line(STYLE_PLAIN, "Against %s.", capture);
	else
		print_line(STYLE_PLAIN, "Against %s to %s.",
			   format_clock(json_number(before, "start")).text,
			   format_clock(json_number(before, "end")).text);
	print_verdict(result);
	if (json_number(now, "covered") > 0 && json_number(before, "covered") > 0)
		print_uncompared(result);
	warn_about_side(view, now, before, "this window");
	warn_about_side(view, before, now, "the earlier window");
	if (cJSON_IsTrue(json_field(result, "truncated")))
		caveat_add(view->caveats, "there are more than are listed: name a PATH");
}

/* A path is looked up once, on this window's side, and stands for that mount point on both. */
static int ask_this_window(struct view *view, cJSON **params)
{
	struct request *probe = view_add(view, "profile", "profile", ask_params(view->invocation));

	view_check_names(view);

	int status = view_ask(view, probe);

	if (status)
		return status;
	*params = cJSON_Duplicate(probe->params, true);
	if (json_number(probe->result, "end") > json_number(probe->result, "start"))
		params_set_span(*params, json_number(probe->result, "start"),
				json_number(probe->result, "end"));
	return 0;
}

/* In seconds, as it was asked for; the answer may be wider. */
static double window_length(const struct invocation *invocation, struct time_span answered)
{
	struct request request = { .method = "diff", .params = ask_params(invocation) };
	struct time_span asked = invocation->total ? answered : requests_span(&request, 1);

	requests_clear(&request, 1);
	return asked.end - asked.start;
}

static int ask_earlier_window(struct invocation *invocation, const cJSON *params, cJSON **profile)
{
	const char *before = invocation_option(invocation, "before");
	struct request window = { .method = "diff", .params = (cJSON *)params };
	struct time_span span = requests_span(&window, 1);
	double shift = span.end - span.start;
	uint64_t ns;

	if (before && (!parse_duration(before, NS_PER_SECOND, &ns) || !ns))
		return usage_error(invocation, "--before takes a span such as 1h or 7d, not \"%s\"",
				   before);
	if (before)
		shift = (double)ns / NS_PER_SECOND;
	if (before && shift + ROUNDING_SECONDS < window_length(invocation, span))
		return usage_error(invocation, "the two windows would overlap: make --before at "
					       "least as long as the window");
	if (shift > span.start)
		return usage_error(invocation, "the earlier window would begin before 1970");

	cJSON *earlier = cJSON_Duplicate(params, true);

	/* This window was widened to whole steps, and no part of it may count on both sides. */
	params_set_span(earlier, span.start - shift,
			span.end - shift < span.start ? span.end - shift : span.start);
	return ask(invocation, "profile", earlier, profile);
}

static int ask_capture(struct view *view, const cJSON *params, cJSON **profile, char **description)
{
	const struct invocation *invocation = view->invocation;
	const char *path = invocation_option(invocation, "against");
	struct source *capture = source_new(NULL, path, invocation->timeout_ms);
	struct failure failure = { 0 };
	const cJSON *status = source_open(capture, &failure);

	if (status) {
		char *recording = describe_recording(status);
		struct time_span span = { status_history_start(status),
					  json_number(status, "time") };
		cJSON *whole = cJSON_Duplicate(params, true);

		*description = xasprintf("%s: %s", path, recording);
		free(recording);
		params_set_span(whole, span.start, span.end);
		capture->is_silent = true;
		*profile =
			connection_call(source_choose(capture, span), "profile", whole, &failure);
		source_take_caveats(capture, view->caveats);
	}
	if (status && failure.code) {
		char *message = xstrdup(failure.message);

		failure_set(&failure, failure.code, "in %s, %s", path, message);
		free(message);
	}
	int exit_code = *profile ? 0 : invocation_fail(invocation, &failure);

	failure_clear(&failure);
	source_free(capture);
	return exit_code;
}

static int compare(struct view *view, cJSON *params)
{
	struct invocation *invocation = view->invocation;
	cJSON *profile = NULL, *result = NULL;
	char *capture = NULL;
	int status = invocation_option(invocation, "against")
			     ? ask_capture(view, params, &profile, &capture)
			     : ask_earlier_window(invocation, params, &profile);

	if (!status) {
		cJSON_AddItemToObject(params, "against", profile);
		status = ask(invocation, "diff", cJSON_Duplicate(params, true), &result);
	}
	if (result && invocation->json)
		print_json(result);
	else if (result)
		print_diff(view, result, capture);
	cJSON_Delete(result);
	free(capture);
	return status;
}

static int run_diff(struct invocation *invocation)
{
	cJSON *params = NULL;
	struct view view;

	if (invocation_option(invocation, "before") && invocation_option(invocation, "against"))
		return usage_error(invocation, "give --before or --against, not both");
	/* To ask for last week is to ask for the archive, in JSON too. */
	invocation->source->reads_archive = true;
	view_init(&view, invocation);

	int status = ask_this_window(&view, &params);

	if (!status)
		status = compare(&view, params);
	cJSON_Delete(params);
	return view_finish(&view, status);
}

const struct command diff_command = {
	.name = "diff",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Say how this window differs from an earlier one, or from a capture",
	.details = "It lists the operations whose load or latency changed, by the time lost, and "
		   "names\n"
		   "the cause that grew. By default the earlier window is the one just before.\n",
	.examples = "  iolens diff --before 1d --window 1h\n"
		    "  iolens diff /data --against good-day.iolens\n",
	.options =
		(const struct command_option[]){
			{ "before", "SPAN", "compare with the same window, this much earlier" },
			{ "against", "FILE", "compare with all of a file from `iolens save`" },
			{ 0 },
		},
	.takes = TAKES_ALL,
	.timeout_ms = DIFF_TIMEOUT_MS,
	.run = run_diff,
};
