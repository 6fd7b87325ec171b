// SPDX-License-Identifier: MIT
#include "client/lib/caveats.h"

#include "client/lib/answer.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/print.h"
#include "client/lib/text.h"

#include <stdlib.h>

/* Ticks are never exactly a second apart, and the last one may not have come yet. */
#define COVERAGE_SLACK_SECONDS 1.5
#define COVERAGE_SLACK_SHARE 0.01
#define MOST_SUBJECTS_NAMED 4

void caveat_add(cJSON *caveats, const char *format, ...)
{
	const cJSON *known;
	va_list args;

	va_start(args, format);
	char *text = text_vformat(format, args);
	va_end(args);
	cJSON_ArrayForEach (known, caveats)
		if (text_equal(known->valuestring, text))
			break;
	if (!known)
		cJSON_AddItemToArray(caveats, cJSON_CreateString(text));
	free(text);
}

static double seconds_asked(const cJSON *params, const cJSON *result)
{
	double given = json_number(result, "end") - json_number(result, "start");
	double asked = DEFAULT_WINDOW_SECONDS;

	if (json_field(params, "window"))
		asked = json_number(params, "window");
	else if (json_field(params, "start"))
		asked = json_number(result, "end") - json_number(params, "start");
	return asked > given ? asked : given;
}

void caveats_of_counting(cJSON *caveats, const cJSON *params, const cJSON *result)
{
	double asked = seconds_asked(params, result), covered = json_number(result, "covered");
	double lost = json_number(result, "lost");
	double unattributed = json_number(result, "unattributed");
	bool in_events = !text_equal(json_text(result, "kind"), "counter");

	if (!was_measured(result))
		caveat_add(caveats, "nothing was measured in that span: `iolens status` says "
				    "since when the daemon runs");
	else if (covered < asked * (1 - COVERAGE_SLACK_SHARE) - COVERAGE_SLACK_SECONDS)
		caveat_add(caveats, "measured for only %s of the %s asked for",
			   format_span(covered).text, format_span(asked).text);
	if (lost > 0)
		caveat_add(
			caveats,
			"%.0f %s lost in that span, so figures may be too low: see `iolens status`",
			lost, lost == 1 ? "event was" : "events were");
	if (unattributed > 0 && params_use_labels(params, WHO_LABELS))
		caveat_add(
			caveats, "%s %sof %s lost their cgroup or app, and %s",
			format_value(unattributed, in_events ? "count" : json_text(result, "unit"))
				.text,
			in_events ? "events " : "", json_text(result, "metric"),
			text_equal(json_text(params, "window"), "total")
				? "may be missing from a row"
				: "count as (other)");
}

static const cJSON *last_label(const cJSON *gap)
{
	const cJSON *labels = json_field(gap, "labels");

	return cJSON_GetArrayItem(labels, cJSON_GetArraySize(labels) - 1);
}

/* Gaps that differ in two labels stay apart: one sentence would claim every combination. */
static bool same_cause(const cJSON *a, const cJSON *b)
{
	int label_count = cJSON_GetArraySize(json_field(a, "labels"));

	return text_equal(json_text(a, "reason"), json_text(b, "reason")) &&
	       cJSON_IsTrue(json_field(a, "partial")) == cJSON_IsTrue(json_field(b, "partial")) &&
	       label_count == cJSON_GetArraySize(json_field(b, "labels")) &&
	       (label_count < 2 || cJSON_Compare(last_label(a), last_label(b), true));
}

/* Adds the values that a label has among the gaps with the same cause as the first. */
static void describe_label(char **text, const cJSON *first, const char *label)
{
	cJSON *values = cJSON_CreateArray();
	const cJSON *value;
	int named = 0;

	for (const cJSON *gap = first; gap; gap = gap->next)
		if (same_cause(gap, first) && row_label(gap, label))
			caveat_add(values, "%s", row_label(gap, label));
	text_append(text, " %s=", label);
	cJSON_ArrayForEach (value, values) {
		if (named == MOST_SUBJECTS_NAMED) {
			text_append(text, " and %d more", cJSON_GetArraySize(values) - named);
			break;
		}
		text_append(text, "%s%s", named++ ? "," : "", value->valuestring);
	}
	cJSON_Delete(values);
}

static void describe_gaps(cJSON *caveats, const cJSON *gaps)
{
	const cJSON *gap, *label;

	cJSON_ArrayForEach (gap, gaps) {
		const cJSON *first = gaps->child;
		char *subject = NULL;

		while (first != gap && !same_cause(first, gap))
			first = first->next;
		if (first != gap)
			continue;
		cJSON_ArrayForEach (label, json_field(gap, "labels"))
			if (!text_equal(label->string, "fsid"))
				describe_label(&subject, gap, label->string);
		caveat_add(caveats, "%s measured%s%s: %s",
			   cJSON_IsTrue(json_field(gap, "partial")) ? "partly" : "not",
			   subject ? " for" : "", subject ? subject : "", json_text(gap, "reason"));
		free(subject);
	}
}

bool gap_is_of_path_calls(const cJSON *gap)
{
	const char *op = row_label(gap, "op");

	return text_equal(op, "getattr") || text_equal(op, "unlink") || text_equal(op, "rename");
}

void caveats_of_main_scope(cJSON *caveats, const cJSON *params, const cJSON *result)
{
	bool names_ops = json_field(json_field(params, "where"), "op");
	cJSON *gaps = cJSON_CreateArray();
	cJSON *gap;

	cJSON_ArrayForEach (gap, json_field(result, "unmeasured"))
		if (names_ops || !gap_is_of_path_calls(gap))
			cJSON_AddItemReferenceToArray(gaps, gap);
	describe_gaps(caveats, gaps);
	cJSON_Delete(gaps);
}

void caveats_of_scope(cJSON *caveats, const cJSON *params, const cJSON *result)
{
	if (!params || params_use_labels(params, "op"))
		describe_gaps(caveats, json_field(result, "unmeasured"));
	else
		caveats_of_main_scope(caveats, params, result);
}

void caveats_of_unseen(cJSON *caveats, const cJSON *result)
{
	const cJSON *unseen;

	cJSON_ArrayForEach (unseen, json_field(result, "unseen"))
		caveat_add(caveats, "%s", json_text(unseen, "message"));
}

void remark_add(cJSON *remarks, const char *subject, const char *remark)
{
	cJSON *subjects = cJSON_GetObjectItemCaseSensitive(remarks, remark);

	caveat_add(subjects ? subjects : cJSON_AddArrayToObject(remarks, remark), "%s", subject);
}

void remarks_finish(cJSON *remarks)
{
	const cJSON *subjects;

	if (remarks->child)
		print_line(STYLE_PLAIN, "%s", "");
	cJSON_ArrayForEach (subjects, remarks) {
		char *names = text_join(subjects, ", ");

		if (subjects == remarks->child || !cJSON_Compare(subjects, subjects->prev, true))
			print_line(STYLE_PLAIN, "%s:", names);
		print_line(STYLE_PLAIN, "  %s", subjects->string);
		free(names);
	}
	cJSON_Delete(remarks);
}

void caveats_finish(cJSON *caveats)
{
	const cJSON *caveat;

	cJSON_ArrayForEach (caveat, caveats)
		print_warning("%s", caveat->valuestring);
	cJSON_Delete(caveats);
}
