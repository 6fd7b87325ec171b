// SPDX-License-Identifier: MIT
/* iolens why: what is slow, since when, and where the time went. */
#include "client/cli/calls.h"
#include "client/cli/commands.h"
#include "client/cli/why_follow.h"
#include "client/lib/finding_text.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdio.h>
#include <stdlib.h>

/* A day of history on a busy host takes many queries. */
#define WHY_TIMEOUT_MS 30000

/* clang-format off */
static const char *const csv_fields[] = {
	"mount", "fstype", "device", "devnum", "fsid", "op", "io", "cause", "share", "symptom",
	"since", "ongoing", "start", "end", "delay", "id", "source", "disk", "call", "root_cause",
	"share_of", "slow_device", "waiter.cgroup", "waiter.app", "neighbour.cgroup",
	"neighbour.app", "holder.cgroup", "holder.app", "own_load.cgroup", "own_load.app",
	"unowned_load.origin", "limit.cgroup", "limit.file", "limit.value", "failure.error",
	"failure.count", "advice", NULL,
};
/* clang-format on */

static void print_finding(const cJSON *finding, const char *headline)
{
	bool ongoing = cJSON_IsTrue(json_field(finding, "ongoing"));
	char *when = finding_time_line(finding);
	const cJSON *line;

	print_line(ongoing ? STYLE_ALERT : STYLE_WARNING, "%s", headline);
	print_line(STYLE_PLAIN, "  %s", when);
	free(when);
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

/* A row has room for the first of each list. */
static void print_csv_finding(const cJSON *finding)
{
	static const struct {
		const char *list, *first;
	} lists[] = { { "waiters", "waiter" },
		      { "neighbours", "neighbour" },
		      { "holders", "holder" },
		      { "unowned", "unowned_load" },
		      { "errors", "failure" } };
	cJSON *row = cJSON_Duplicate(finding, true);

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		cJSON_AddItemToObject(
			row, lists[i].first,
			cJSON_DetachItemFromArray(
				cJSON_GetObjectItemCaseSensitive(row, lists[i].list), 0));
	print_csv_row(csv_fields, row);
	cJSON_Delete(row);
}

static void print_csv(const cJSON *result)
{
	const cJSON *findings = json_field(result, "findings"), *finding, *sentence;
	bool is_all_clear = text_equal(json_text(result, "verdict"), "healthy") &&
			    !json_field(result, "unseen");
	int skipped = cJSON_GetArraySize(findings) + is_all_clear;

	print_csv_heading(csv_fields);
	cJSON_ArrayForEach (finding, findings)
		print_csv_finding(finding);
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
		    "  iolens why unit=postgresql --since '2 hours ago'\n"
		    "  iolens why /data --follow\n",
	.options = options,
	.takes = TAKES_ALL,
	.timeout_ms = WHY_TIMEOUT_MS,
	.run = run_why,
};
