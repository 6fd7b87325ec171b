// SPDX-License-Identifier: MIT
/* iolens check: a monitoring plugin. This file asks and judges; plugin.c words the verdict. */
#include "client/cli/commands.h"
#include "client/cli/plugin.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/call_text.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/path.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <math.h>
#include <stdlib.h>

/* Monitoring systems kill a plugin after ten seconds. */
#define CHECK_TIMEOUT_MS 4000
#define MOST_MISSING_SHARE 0.01

struct check {
	struct view view;
	cJSON *catalogue;
	const cJSON *metric;
	const char *stat, *unit;
	struct request *query;
	struct request *mounts,
		*picked;        /* all filesystems, and those of the filters; may be NULL */
	struct request *events; /* counts what the figure rests on; may be NULL, or the query */
	struct request *stuck;  /* NULL when no filesystem is being checked */
	struct threshold warn, crit;
	double min_count;
	enum plugin_state without_data;
	struct verdict verdict;
};

static int read_threshold(struct check *check, const char *name, struct threshold *threshold)
{
	const char *text = invocation_option(check->view.invocation, name);
	const char *example = text_equal(check->unit, "ns")      ? "10ms"
			      : text_equal(check->unit, "bytes") ? "64M"
			      : text_equal(check->unit, "ratio") ? "5%"
								 : "100";

	threshold->given = text;
	if (!text || parse_range(text, check->unit, &threshold->range))
		return 0;
	return usage_error(check->view.invocation,
			   "--%s takes a value or a range, such as %s or %s:, not \"%s\"", name,
			   example, example, text);
}

static int read_options(struct check *check)
{
	const struct invocation *invocation = check->view.invocation;
	const char *min_count = invocation_option(invocation, "min-count");
	const char *no_data = invocation_option(invocation, "no-data");
	int status;

	if ((status = read_threshold(check, "warn", &check->warn)) ||
	    (status = read_threshold(check, "crit", &check->crit)))
		return status;
	if (min_count && !parse_threshold(min_count, "count", &check->min_count))
		return usage_error(invocation, "--min-count takes a number, not \"%s\"", min_count);
	if (min_count && !check->events)
		return usage_error(invocation, "%s has no events for --min-count to count",
				   invocation->words[0]);
	if (no_data && !parse_plugin_state(no_data, &check->without_data))
		return usage_error(invocation,
				   "--no-data takes ok, warning, critical or unknown, not \"%s\"",
				   no_data);
	return add_query_options(invocation, check->query->params);
}

static bool has_label(const cJSON *metric, const char *name)
{
	const cJSON *label;

	cJSON_ArrayForEach (label, json_field(metric, "labels"))
		if (text_equal(label->valuestring, name))
			return true;
	return false;
}

/* A histogram counts its own events. Bytes and ratios rest on those of their collector. */
static void add_events_request(struct check *check)
{
	const cJSON *other, *label;

	if (text_equal(json_text(check->metric, "kind"), "histogram")) {
		check->events = check->query;
		return;
	}
	cJSON_ArrayForEach (other, json_field(check->catalogue, "metrics")) {
		const char *kind = json_text(other, "kind");
		bool counts = text_equal(kind, "histogram") ||
			      (text_equal(kind, "counter") &&
			       text_equal(json_text(other, "unit"), "count"));

		if (counts && !json_field(other, "distinct") &&
		    text_equal(json_text(other, "collector"),
			       json_text(check->metric, "collector")))
			break;
	}
	if (!other)
		return;
	char *labels = xstrdup(has_label(other, "cgroup") ? "mount," WHO_LABELS : "mount");

	if (has_label(other, "fsid"))
		text_append(&labels, ",%s", FILESYSTEM_LABELS);
	cJSON_ArrayForEach (label, json_field(other, "labels"))
		text_append(&labels, ",%s", label->valuestring);
	check->events = view_query(&check->view, json_text(other, "name"), NULL);
	filter_keep_labels(check->events->params, labels);
	free(labels);
}

static void add_filesystem_requests(struct check *check)
{
	struct view *view = &check->view;
	const struct invocation *invocation = view->invocation;

	/* A hung filesystem is critical whichever operation or app the figure is about. */
	check->stuck = view_add(view, "stuck", "stuck", ask_params(invocation));
	filter_keep_labels(check->stuck->params, FILESYSTEM_LABELS);
	if (invocation->end)
		return;
	/* A span that lasts until now is also a question about how things stand now. */
	cJSON_DeleteItemFromObject(check->stuck->params, "window");
	cJSON_DeleteItemFromObject(check->stuck->params, "start");
	check->mounts = check->picked = view_add(view, "mounts", "mounts", NULL);
	if (params_use_labels(check->stuck->params, FILESYSTEM_LABELS))
		check->picked = view_mounts(view, check->stuck);
}

static void add_requests(struct check *check)
{
	const struct invocation *invocation = check->view.invocation;

	check->query = view_query(&check->view, invocation->words[0], NULL);
	add_events_request(check);
	if (has_label(check->metric, "mount") || json_field(invocation->where, "mount"))
		add_filesystem_requests(check);
}

static void judge_stuck(struct check *check)
{
	const cJSON *call, *oldest[2] = { NULL, NULL };
	double unplaced = stuck_unplaced(check->stuck->result);
	double counts[2] = { unplaced, stuck_count(check->stuck->result) - unplaced };

	if (!check->stuck->result && check->query->result)
		caveat_add(check->verdict.notes, "cannot tell what is stuck: %s",
			   check->stuck->failure.message);
	cJSON_ArrayForEach (call, json_field(check->stuck->result, "calls")) {
		bool here = json_field(call, "mount");

		if (!oldest[here] || json_number(call, "age") > json_number(oldest[here], "age"))
			oldest[here] = call;
	}
	if (oldest[true])
		verdict_add(&check->verdict, PLUGIN_CRITICAL,
			    "%.0f%s stuck on %s, the oldest for %s (%s)", counts[true],
			    stuck_or_more(check->stuck->result), json_text(oldest[true], "mount"),
			    format_value(json_number(oldest[true], "age"), "ns").text,
			    json_text(oldest[true], "app"));
	if (oldest[false])
		verdict_add(&check->verdict, PLUGIN_WARNING,
			    "%.0f stuck on an unknown filesystem, the oldest for %s (%s)",
			    counts[false],
			    format_value(json_number(oldest[false], "age"), "ns").text,
			    json_text(oldest[false], "app"));
	if (check->stuck->result)
		verdict_measure(&check->verdict, "stuck", counts[true] + counts[false], "count",
				NULL, NULL);
}

/* The daemon answers for an unmounted filesystem from its history. */
static bool judge_mounted(struct check *check)
{
	const cJSON *params = check->query->params, *mounts = check->mounts->result, *item;

	if (!mounts || !check->picked->result) {
		verdict_add(&check->verdict, PLUGIN_UNKNOWN, "cannot tell what is mounted: %s",
			    (mounts ? check->picked : check->mounts)->failure.message);
		return false;
	}
	cJSON_ArrayForEach (item, json_field(json_field(params, "where"), "mount")) {
		if (pattern_has_wildcard(item->valuestring) ||
		    is_mount_point_now(mounts, item->valuestring))
			continue;
		verdict_add(&check->verdict, PLUGIN_UNKNOWN, "%s is not mounted",
			    item->valuestring);
		return false;
	}
	cJSON_ArrayForEach (item, json_field(check->picked->result, "filesystems"))
		if (cJSON_IsTrue(json_field(item, "mounted")))
			return true;
	verdict_add(&check->verdict, PLUGIN_UNKNOWN, "no such filesystem is mounted");
	return false;
}

static double events_in(const struct request *request)
{
	const cJSON *row = first_row(request ? request->result : NULL);

	return json_number(row, json_field(row, "count") ? "count" : "sum");
}

/* Losses fall on slow calls, and could all belong to this figure: they are held against it. */
static bool judge_missing(struct check *check, double missing, double present, const char *what)
{
	double share = missing / (missing + (present > 0 ? present : 0));

	if (!(share > MOST_MISSING_SHARE))
		return true;
	char *filters = filter_describe(check->query->params);

	verdict_add(&check->verdict, PLUGIN_UNKNOWN, "up to %s of %s%s%s %s: see `iolens status`",
		    format_value(share, "ratio").text, check->view.invocation->words[0],
		    *filters ? " with " : "", filters, what);
	free(filters);
	return false;
}

static bool judge_completeness(struct check *check)
{
	const struct request *query = check->query;
	const struct request *attributed =
		text_equal(json_text(query->result, "kind"), "counter") ? query : check->events;

	if (!was_measured(query->result)) {
		verdict_add(&check->verdict, PLUGIN_UNKNOWN, "nothing was measured in that span");
		return false;
	}
	if (!judge_missing(check, json_number(query->result, "lost"), events_in(check->events),
			   "was lost"))
		return false;
	return !attributed || !params_use_labels(query->params, WHO_LABELS) ||
	       judge_missing(check, json_number(attributed->result, "unattributed"),
			     events_in(attributed), "lost its cgroup and app");
}

static void judge_figure(struct check *check)
{
	const cJSON *result = check->query->result, *row = first_row(result), *unseen;
	double value = json_number(row, check->stat), count = events_in(check->events);
	bool too_few = check->min_count > 0 && !(count >= check->min_count);
	enum plugin_state state = PLUGIN_OK;
	char *filters = filter_describe(check->query->params);
	char *text = xasprintf("%s %s", json_text(result, "metric"), check->stat);

	if (isnan(value) || too_few)
		state = check->without_data;
	else if (check->crit.given && range_alerts(&check->crit.range, value))
		state = PLUGIN_CRITICAL;
	else if (check->warn.given && range_alerts(&check->warn.range, value))
		state = PLUGIN_WARNING;
	if (isnan(value))
		text_append(&text, " has no data");
	else
		text_append(&text, " is %s",
			    format_stat_in(json_text(result, "kind"), check->unit, row, check->stat)
				    .text);
	text_append(&text, " in %s%s%s", format_span(json_number(result, "covered")).text,
		    *filters ? " with " : "", filters);
	if (too_few && !isnan(value))
		text_append(&text, ", from too few events to judge (%.0f)", count);
	verdict_add(&check->verdict, state, "%s", text);
	/* A service that has not started yet is no alarm, but a mistyped one must not pass unseen.
	 */
	cJSON_ArrayForEach (unseen, json_field(result, "unseen"))
		verdict_add(&check->verdict, PLUGIN_OK, "%s", json_text(unseen, "message"));
	verdict_measure(&check->verdict, check->stat, value,
			text_equal(check->stat, "rate") ? "count" : check->unit, &check->warn,
			&check->crit);
	if (!isnan(count) && !text_equal(check->stat, "count"))
		verdict_measure(&check->verdict, "count", count, "count", NULL, NULL);
	caveats_of_counting(check->verdict.notes, check->query->params, result);
	caveats_of_scope(check->verdict.notes, check->query->params, result);
	free(text);
	free(filters);
}

static int judge(struct check *check)
{
	struct request *query = check->query;
	int status;

	ask_batch(check->view.invocation, check->view.requests, check->view.count);
	if (query->result && check_stat(query->result, check->stat, &query->failure))
		return plugin_report(&query->failure);
	if (query->result && (status = check_over_unit(check->view.invocation, query)))
		return status;
	verdict_init(&check->verdict);
	if (!query->result)
		verdict_add(&check->verdict, PLUGIN_UNKNOWN, "%s", query->failure.message);
	else if ((!check->mounts || judge_mounted(check)) && judge_completeness(check))
		judge_figure(check);
	if (check->stuck)
		judge_stuck(check);
	return verdict_finish(&check->verdict);
}

/* Calls that fail or do not return are worse than slow ones. */
static enum plugin_state state_of_finding(const cJSON *finding)
{
	const char *symptom = json_text(finding, "symptom");

	return text_equal(symptom, "stuck") || text_equal(symptom, "errors") ? PLUGIN_CRITICAL
									     : PLUGIN_WARNING;
}

/* The summary has a sentence for each finding, or one for the verdict, and then the caveats. */
static void judge_findings(struct check *check)
{
	const cJSON *result = check->query->result, *findings = json_field(result, "findings");
	const cJSON *finding = findings ? findings->child : NULL, *sentence;
	const cJSON *summary = json_field(result, "summary");
	bool healthy = text_equal(json_text(result, "verdict"), "healthy");

	cJSON_ArrayForEach (sentence, summary) {
		const char *text = cJSON_GetStringValue(sentence);

		if (finding) {
			verdict_add(&check->verdict, state_of_finding(finding), "%s", text);
			if (json_text(finding, "advice"))
				caveat_add(check->verdict.notes, "%s",
					   json_text(finding, "advice"));
			finding = finding->next;
		} else if (sentence == summary->child) {
			verdict_add(&check->verdict, healthy ? PLUGIN_OK : PLUGIN_UNKNOWN, "%s",
				    text);
		} else {
			caveat_add(check->verdict.notes, "%s", text);
		}
	}
	if (healthy || cJSON_GetArraySize(findings))
		verdict_measure(&check->verdict, "findings", cJSON_GetArraySize(findings), "count",
				NULL, NULL);
}

static int run_findings_check(struct invocation *invocation)
{
	struct check check = { 0 };
	cJSON *params;

	for (const struct command_option *own = invocation->command->options; own->name; own++)
		if (own->argument && invocation_option(invocation, own->name))
			return usage_error(invocation,
					   "--%s is for a figure, and does not go with --findings",
					   own->name);
	view_init(&check.view, invocation);
	params = ask_params(invocation);
	/* A plugin's output is mailed and kept. */
	cJSON_AddTrueToObject(params, "redact");
	check.query = view_add(&check.view, "why", "why", params);
	add_filesystem_requests(&check);
	ask_batch(invocation, check.view.requests, check.view.count);
	verdict_init(&check.verdict);
	if (!check.query->result)
		verdict_add(&check.verdict, PLUGIN_UNKNOWN, "%s", check.query->failure.message);
	else if (!check.mounts || judge_mounted(&check))
		judge_findings(&check);
	judge_stuck(&check);
	return view_finish(&check.view, verdict_finish(&check.verdict));
}

static int run_check(struct invocation *invocation)
{
	if (invocation_option(invocation, "findings"))
		return run_findings_check(invocation);

	struct check check = { .stat = invocation->words[1] };
	int status = ask(invocation, "metrics", NULL, &check.catalogue);

	if (status)
		return status;
	view_init(&check.view, invocation);
	check.metric = catalogue_metric(check.catalogue, invocation->words[0]);
	if (check.metric) {
		add_requests(&check);
		check.unit = stat_unit(check.stat, json_text(check.metric, "kind"),
				       catalogue_unit(check.metric, check.query->params, NULL));
		status = read_options(&check);
	} else {
		status = refuse_metric(invocation, check.catalogue, invocation->words[0]);
	}
	status = view_finish(&check.view, status ? status : judge(&check));
	cJSON_Delete(check.catalogue);
	return status;
}

static const struct command_option options[] = {
	{ "findings", NULL, "judge what `iolens why` finds, in place of METRIC and STAT" },
	{ "warn", "RANGE", "WARNING above 10ms, below 10ms:, outside 1:5, or inside @1:5" },
	{ "crit", "RANGE", "the same for CRITICAL" },
	OVER_OPTION,
	{ "min-count", "N", "treat fewer events than this as no data" },
	{ "no-data", "STATE", "ok (the default), warning, critical or unknown" },
	{ 0 },
};

/* As the monitoring plugins spell them. */
static const struct option_alias aliases[] = {
	{ "-w", "warn" },         { "--warning", "warn" }, { "-c", "crit" },
	{ "--critical", "crit" }, { "-t", "timeout" },     { 0 },
};

const struct command check_command = {
	.name = "check",
	.synopsis = "METRIC STAT [FILTER...]",
	.summary = "Judge a figure, as a plugin for Nagios, Icinga and the like",
	.details = "Exit codes: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN. It is UNKNOWN when the "
		   "figure\n"
		   "is not measured, the filesystem is not mounted, or over 1% is lost or\n"
		   "unattributed; CRITICAL when a call on the filesystem is stuck; and at least\n"
		   "WARNING while a task is stuck on an unknown one.\n"
		   "With --findings, any finding in the window is WARNING, and one of failed or "
		   "stuck\n"
		   "calls is CRITICAL.\n",
	.examples =
		"  iolens check fs.latency p99 mount=/data op=fsync --warn 10ms --crit 50ms\n"
		"  iolens check fs.latency over_share op=fsync --over 10ms --warn 1% --crit 5%\n"
		"  iolens check fs.errors sum error=ENOSPC error=EIO --window 5m --crit 0\n"
		"  iolens check --findings /data --window 5m\n",
	.options = options,
	.aliases = aliases,
	.takes = TAKES_FILTERS | TAKES_PATH | TAKES_TIME,
	.word_count = 2,
	.wordless_switch = "findings",
	.timeout_ms = CHECK_TIMEOUT_MS,
	.for_scripts = true,
	.run = run_check,
	.report = plugin_report,
};
