// SPDX-License-Identifier: MIT
/* What every screen has: the title, what is stuck, how complete the figures are, and the keys. */
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/call_text.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/heavy_text.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FEWEST_LINES 12
#define FEWEST_COLUMNS 40
#define MOST_CAVEAT_LINES 2
#define MOST_HEADLINES 6
#define KEYS_WIDTH 14

static const char *const help[][2] = {
	{ "w", "the findings, with process and file" },
	{ "Up Down j k", "choose an entry, or scroll" },
	{ "Enter, Esc", "heat map, why and slow calls; back" },
	{ "Tab", "next pane" },
	{ "m d a u p f", "mounts, disks, apps, units, processes, files" },
	{ "e", "measure files and processes for a time (root only)" },
	{ "Left Right", "move half a window in time" },
	{ "[ ]", "move ten windows" },
	{ "t", "go to a time, such as 14:05" },
	{ "n, Space", "back to now; pause" },
	{ "+ -", "longer or shorter window" },
	{ "o", "next operation" },
	{ "s, r", "sort by the next column; reverse" },
	{ "/", "filter by name; a filesystem keeps its disks and apps" },
	{ "q", "quit" },
};

static const char *const legend[] = {
	"WORST is the operation with the highest p99, and P99 and the chart are its own. WAITED is "
	"the time that all calls took together.",
	"BUSY is a disk's utilisation, QUEUE its mean number of requests in flight, and OWNERS the "
	"apps with most of its bytes.",
	"In a chart, a blank step had no calls and a dotted one was not measured.",
};

static const char *mode_of(const struct top *top)
{
	if (top->invocation->source->from)
		return "RECORDING";
	if (json_field(top->figures->status->result, "recording"))
		return top->question.end > 0 ? "ARCHIVE" : "LIVE+ARCHIVE";
	return top->question.end > 0 ? "HISTORY" : "LIVE";
}

/* Whether the figures at hand are to an earlier question. */
static bool is_waiting(const struct top *top)
{
	return !top->figures || !same_question(&top->figures->question, &top->question);
}

static void draw_title(const struct top *top)
{
	const struct question *question = &top->question;
	const cJSON *status = top->figures ? top->figures->status->result : NULL;
	cJSON *params = ask_params(top->invocation);

	if (question->op)
		filter_set(params, "op", question->op);

	char *filters = filter_describe(params);

	if (!status)
		paint_line(0, INK_BOLD, "iolens top");
	else
		paint_line(0,
			   question->end > 0 || top->invocation->source->from ? INK_WARNING
									      : INK_BOLD,
			   "%s  %s until %s  %s%s  %s", mode_of(top),
			   format_span(question->window).text,
			   format_clock(question->end > 0 ? question->end
							  : json_number(status, "time"))
				   .text,
			   is_waiting(top) ? "(asking)  " : "", json_text(status, "host"), filters);
	free(filters);
	cJSON_Delete(params);
}

/* Returns the next free line. */
static int draw_stuck(const struct top *top, int line)
{
	const cJSON *calls = json_field(top->figures->stuck->result, "calls"), *call,
		    *oldest = NULL;

	cJSON_ArrayForEach (call, calls)
		if (!oldest || json_number(call, "age") > json_number(oldest, "age"))
			oldest = call;
	if (!oldest)
		return line;
	const char *mount = json_text(oldest, "mount");
	struct call_words op = call_operation(oldest);
	char *holder = describe_holder(oldest);

	paint_line(line, INK_ALERT, "%.0f%s stuck, the oldest for %s: %s by %s on %s%s%s",
		   stuck_count(top->figures->stuck->result),
		   stuck_or_more(top->figures->stuck->result),
		   format_value(json_number(oldest, "age"), "ns").text,
		   *op.text ? op.text : "a wait", json_text(oldest, "app"),
		   mount ? mount : "an unknown filesystem", holder ? "; " : "",
		   holder ? holder : "");
	free(holder);
	return line + 1;
}

static void add_caveats_of_pane(cJSON *caveats, const struct answers *figures, enum pane_id id)
{
	const struct pane_answers *pane = &figures->panes[id];
	const cJSON *result = pane->rows ? pane->rows->result : NULL;

	if (!result)
		return;
	if (pane->has_more ||
	    (pane_kinds[id].method && cJSON_IsTrue(json_field(result, "truncated"))))
		caveat_add(caveats, "long lists hold only their largest");
	if (pane_kinds[id].method)
		caveats_of_error(caveats, result);
}

static cJSON *gather_caveats(const struct top *top, bool in_full)
{
	const struct answers *figures = top->figures;
	cJSON *caveats = cJSON_Duplicate(figures->caveats, true), *gaps = cJSON_CreateArray();

	for (const struct request *request = figures->requests;
	     request < figures->requests + figures->count; request++) {
		if (!request->result || (!json_field(request->params, "step") &&
					 !json_field(request->result, "max_error")))
			continue;
		caveats_of_counting(caveats, request->params, request->result);
		if (in_full)
			caveats_of_scope(caveats, NULL, request->result);
		else
			caveats_of_main_scope(gaps, request->params, request->result);
	}
	for (enum pane_id id = 0; id < PANE_COUNT; id++)
		add_caveats_of_pane(caveats, figures, id);
	if (gaps->child)
		caveat_add(caveats, "some calls are not measured (? says which)");
	cJSON_Delete(gaps);
	return caveats;
}

/* Returns the last free line above them. */
static int draw_caveats(const struct top *top, int last)
{
	cJSON *caveats = gather_caveats(top, false), *lines = cJSON_CreateArray();
	char *text = text_join(caveats, "; ");

	wrap_text(lines, 0, text);

	int count = cJSON_GetArraySize(lines);

	count = count < MOST_CAVEAT_LINES ? count : MOST_CAVEAT_LINES;
	for (int i = 0; i < count; i++)
		paint_line(last - count + 1 + i, INK_WARNING, "%s",
			   cJSON_GetArrayItem(lines, i)->valuestring);
	free(text);
	cJSON_Delete(lines);
	cJSON_Delete(caveats);
	return last - count;
}

static void draw_paragraph(int *line, enum ink ink, const char *text)
{
	cJSON *lines = cJSON_CreateArray();
	const cJSON *wrapped;

	wrap_text(lines, 0, text);
	cJSON_ArrayForEach (wrapped, lines)
		paint_line((*line)++, ink, "%s", wrapped->valuestring);
	cJSON_Delete(lines);
}

static void add_key_help(cJSON *lines, const char *keys, const char *meaning)
{
	int first = cJSON_GetArraySize(lines);

	wrap_text(lines, KEYS_WIDTH, meaning);
	memcpy(cJSON_GetArrayItem(lines, first)->valuestring + 1, keys, strlen(keys));
}

static void draw_help(struct top *top)
{
	cJSON *caveats = top->figures ? gather_caveats(top, true) : NULL,
	      *lines = cJSON_CreateArray();
	const cJSON *caveat;

	wrap_text(lines, 0, "KEYS");
	for (size_t i = 0; i < ARRAY_SIZE(help); i++)
		add_key_help(lines, help[i][0], help[i][1]);
	wrap_text(lines, 0, "COLUMNS");
	for (size_t i = 0; i < ARRAY_SIZE(legend); i++)
		wrap_text(lines, 1, legend[i]);
	if (cJSON_GetArraySize(caveats))
		wrap_text(lines, 0, "WHAT IS MISSING");
	cJSON_ArrayForEach (caveat, caveats)
		wrap_text(lines, 1, caveat->valuestring);
	paint_scrolled(lines, &top->help_scroll, 1, LINES - 2);
	cJSON_Delete(lines);
	cJSON_Delete(caveats);
}

/* As many as fit whole. */
static void draw_hints(const char *hints)
{
	const char *end = hints + strlen(hints);

	while (end - hints > COLS || (*end && strncmp(end, "  ", 2) != 0))
		end--;
	paint_line(LINES - 1, INK_DIM, "%.*s", (int)(end - hints), hints);
}

static void draw_keys(const struct top *top)
{
	const struct question *question = &top->question;

	if (top->prompt == PROMPT_TIME)
		paint_line(LINES - 1, INK_BOLD, "Go to: %s_", top->time);
	else if (top->prompt == PROMPT_SEARCH)
		paint_line(LINES - 1, INK_BOLD, "Filter: %s_", question->search);
	else if (top->notice)
		paint_line(LINES - 1, INK_WARNING, "%s", top->notice);
	else if (top->shows_help)
		draw_hints("Up/Down scroll  Any other key goes back");
	else if (question->screen != SCREEN_PANES)
		draw_hints("q quit  ? help  Esc back  Up/Down scroll  p procs  f files  o op  t "
			   "time  +/- window");
	else if (*question->search)
		paint_line(LINES - 1, INK_BOLD, "Filter: %s  (Esc clears it)", question->search);
	else
		draw_hints("q quit  ? help  w why  Enter open  p procs  f files  s sort  / filter  "
			   "t time  o op  Left/Right move  +/- window");
}

static void draw_answers(struct top *top)
{
	enum screen_id screen = top->question.screen;
	int first = draw_stuck(top, 1), last = draw_caveats(top, LINES - 2);

	if (screen == SCREEN_FINDINGS) {
		draw_findings(top, first, last);
		return;
	}
	if (screen == SCREEN_PANES)
		first = draw_headlines(top, first,
				       MAX(MIN(LINES / 4, MOST_HEADLINES) - (first - 1), 2));
	paint_fade(is_waiting(top));
	(screen == SCREEN_PANES ? draw_panes : draw_entry)(top, first, last);
	paint_fade(false);
}

static void draw_body(struct top *top)
{
	int line = 2;

	if (top->shows_help) {
		draw_help(top);
	} else if (!top->figures) {
		paint_line(line, INK_DIM, "Asking...");
	} else if (!top->figures->status->result) {
		draw_paragraph(&line, INK_ALERT, top->figures->status->failure.message);
		paint_line(line + 1, INK_PLAIN, "Trying again every second.");
	} else {
		draw_answers(top);
	}
}

void draw_screen(struct top *top)
{
	erase();
	if (LINES < FEWEST_LINES || COLS < FEWEST_COLUMNS) {
		paint_line(0, INK_WARNING, "Needs %dx%d.", FEWEST_COLUMNS, FEWEST_LINES);
	} else {
		draw_title(top);
		draw_body(top);
		draw_keys(top);
	}
	refresh();
}
