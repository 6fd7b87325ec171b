// SPDX-License-Identifier: MIT
/* iolens why: what is slow, since when, and where the time went. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/cli/why_follow.h"
#include "client/lib/format.h"
#include "client/lib/text.h"

#include <stdio.h>

/* A day of history on a busy host takes many queries. */
#define WHY_TIMEOUT_MS 30000

/* clang-format off */
static const char *const csv_fields[] = {
	"mount", "fstype", "device", "devnum", "fsid", "op", "io", "cause", "share", "symptom",
	"since", "ongoing", "start", "end", "delay", NULL,
};
/* clang-format on */

static void print_finding(const cJSON *finding, const char *headline)
{
	bool ongoing = cJSON_IsTrue(json_field(finding, "ongoing"));
	double step = json_number(finding, "since_step");
	const cJSON *line;

	print_line(ongoing ? STYLE_ALERT : STYLE_WARNING, "%s", headline);
	print_text(STYLE_PLAIN, "  Since: %s", format_clock(json_number(finding, "since")).text);
	if (cJSON_IsTrue(json_field(finding, "may_be_older")))
		print_text(STYLE_PLAIN, " or earlier");
	else if (step > 2)
		print_text(STYLE_PLAIN, " (to within %s)", format_span(step).text);
	if (!ongoing)
		print_text(STYLE_PLAIN, ", until %s",
			   format_clock(json_number(finding, "end")).text);
	print_line(STYLE_PLAIN, ".");
	cJSON_ArrayForEach (line, json_field(finding, "lines"))
		print_line(STYLE_PLAIN, "  %s", cJSON_GetStringValue(line));
}

/* The summary begins with a sentence for each finding. */
static void print_report(struct view *view, const cJSON *result)
{
	const cJSON *findings = json_field(result, "findings");
	const cJSON *finding = findings ? findings->child : NULL, *sentence;
	bool after_finding = false;

	view_heading(view, result, "Findings");
	cJSON_ArrayForEach (sentence, json_field(result, "summary")) {
		if (after_finding)
			putchar('\n');
		after_finding = finding;
		if (finding) {
			print_finding(finding, cJSON_GetStringValue(sentence));
			finding = finding->next;
		} else {
			print_line(STYLE_PLAIN, "%s", cJSON_GetStringValue(sentence));
		}
	}
}

static void print_csv(const cJSON *result)
{
	const cJSON *findings = json_field(result, "findings"), *sentence;
	int skipped =
		cJSON_GetArraySize(findings) + text_equal(json_text(result, "verdict"), "healthy");

	print_csv_list(csv_fields, findings);
	cJSON_ArrayForEach (sentence, json_field(result, "summary"))
		if (skipped-- <= 0)
			print_warning("%s", cJSON_GetStringValue(sentence));
}

static int run_why(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);
	if (invocation_option(invocation, "follow"))
		return view_finish(&view, follow_findings(&view));

	struct request *why = view_add(&view, "why", "why", call_params(invocation));
	int status = view_ask(&view, why);

	if (status)
		return view_finish(&view, status);
	if (invocation->json)
		print_json(why->result);
	else if (view_is_csv(&view))
		print_csv(why->result);
	else
		print_report(&view, why->result);
	return view_finish(&view, EXIT_ANSWERED);
}

static const struct command_option options[] = {
	{ "follow", NULL, "print a line when a finding opens, changes cause or ends" },
	REDACT_OPTION,
	{ "csv", NULL, "print CSV, a row for each finding" },
	{ 0 },
};

const struct command why_command = {
	.name = "why",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Say what is slow, for whom, since when, and why",
	.details = "It looks at the last minute, or at any window that the daemon or the archive "
		   "holds.\n",
	.examples = "  iolens why\n"
		    "  iolens why /data --start 03:00 --window 10m\n"
		    "  iolens why unit=postgresql.service --window 1h\n"
		    "  iolens why /data --follow\n",
	.options = options,
	.takes = TAKES_ALL,
	.timeout_ms = WHY_TIMEOUT_MS,
	.run = run_why,
};
