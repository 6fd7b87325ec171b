// SPDX-License-Identifier: MIT
/* What `why` says: in brief above the panes, and in full with each culprit's process and file. */
#include "client/lib/answer.h"
#include "client/lib/call_text.h"
#include "client/lib/finding_text.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>

#define LOOKING "Looking for trouble..."

/* NULL until it has come. An answer about another span would pass for this one's. */
static const struct request *why_of(const struct top *top)
{
	return top->findings && same_subject(&top->findings->question, &top->question)
		       ? top->findings->why
		       : NULL;
}

bool top_can_enable(const struct top *top)
{
	const cJSON *collectors = json_field(top->figures->status->result, "collectors");

	for (enum pane_id id = PANE_PROCESSES; id < PANE_COUNT && !top->invocation->source->from;
	     id++)
		if (text_equal(
			    json_text(find_by(collectors, "name", pane_kinds[id].method), "state"),
			    "off"))
			return true;
	return false;
}

int draw_headlines(const struct top *top, int first, int most_lines)
{
	const struct request *why = why_of(top);
	const cJSON *summary = json_field(why ? why->result : NULL, "summary"), *line;
	int count = cJSON_GetArraySize(json_field(why ? why->result : NULL, "findings"));
	cJSON *lines = cJSON_CreateArray();
	int last = first + (count ? most_lines : 1) - 1, at = first;

	if (!summary)
		wrap_text(lines, 0, why ? why->failure.message : LOOKING);
	/* The summary begins with a sentence for each finding. */
	for (int i = 0; summary && (i < count || !i); i++)
		wrap_text(lines, 0, cJSON_GetStringValue(cJSON_GetArrayItem(summary, i)));
	for (line = lines->child; line && at <= last - (count > 0); line = line->next)
		paint_line(at++, count ? INK_ALERT : INK_DIM, "%s", line->valuestring);
	if (count)
		paint_line(at++, INK_BOLD, "%sw shows %s, with process and file",
			   line ? "... " : "", count > 1 ? "all" : "it");
	cJSON_Delete(lines);
	return at;
}

static void add_line(cJSON *lines, int indent, char *text)
{
	wrap_text(lines, indent, text);
	free(text);
}

/* Where `why` knows of no main process or file, a slow call of theirs is the next best. */
static void add_party(cJSON *lines, const struct top *top, const char *role, const cJSON *who,
		      const struct request *slow)
{
	const cJSON *call = cJSON_GetArrayItem(json_field(slow ? slow->result : NULL, "calls"), 0);
	const cJSON *process = json_field(who, "pid") ? who : call;
	bool is_same_process = json_number(call, "pid") == json_number(process, "pid");
	const cJSON *file = json_field(who, "path") ? who : is_same_process ? call : NULL;

	if (!json_text(who, "app"))
		return;
	char *text = xasprintf("%s: %s", role, json_text(who, "app"));

	if (json_field(process, "pid"))
		text_append(&text, ", pid %.0f", json_number(process, "pid"));
	if (json_field(file, "path"))
		text_append(&text, ", file %s", json_text(file, "path"));
	if (cJSON_IsTrue(json_field(process, "redacted")))
		text_append(&text, "; its process and file are shown to root only");
	else if (!process && !file)
		text_append(&text, "; its process and file are not known%s",
			    top_can_enable(top) ? ": e measures them" : "");
	else if ((call && process == call) || (file == call && json_field(file, "path")))
		text_append(&text, " (in its longest slow call)");
	add_line(lines, 4, text);
}

static bool is_about(const cJSON *sentence, const char *role)
{
	return !strncmp(sentence->valuestring, role, strlen(role)) &&
	       sentence->valuestring[strlen(role)] == ':';
}

static void add_finding(cJSON *lines, const struct top *top, const cJSON *finding, size_t index)
{
	const struct answers *answers = top->findings;
	bool is_traced =
		answers->question.screen == SCREEN_FINDINGS && index < MOST_FINDINGS_TRACED;
	const cJSON *sentence;

	if (is_traced) {
		add_party(lines, top, "Culprit", finding_culprit(finding),
			  answers->culprit_calls[index]);
		add_party(lines, top, "Victim", finding_victim(finding),
			  answers->victim_calls[index]);
	}
	add_line(lines, 4, finding_time_line(finding));
	cJSON_ArrayForEach (sentence, json_field(finding, "lines"))
		if (!is_traced || !(is_about(sentence, "Culprit") || is_about(sentence, "Victim")))
			wrap_text(lines, 4, sentence->valuestring);
}

void add_findings(cJSON *lines, const struct top *top)
{
	const struct request *why = why_of(top);
	const cJSON *sentence;
	size_t index = 0;

	if (!why || !why->result) {
		wrap_text(lines, 2, why ? why->failure.message : LOOKING);
		return;
	}
	const cJSON *finding = cJSON_GetArrayItem(json_field(why->result, "findings"), 0);

	cJSON_ArrayForEach (sentence, json_field(why->result, "summary")) {
		wrap_text(lines, 2, sentence->valuestring);
		if (finding) {
			add_finding(lines, top, finding, index++);
			finding = finding->next;
		}
	}
}

void draw_findings(struct top *top, int first, int last)
{
	cJSON *lines = cJSON_CreateArray();

	paint_line(first, INK_BAR, "FINDINGS");
	add_findings(lines, top);
	paint_scrolled(lines, &top->scroll, first + 1, last);
	cJSON_Delete(lines);
}
