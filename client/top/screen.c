// SPDX-License-Identifier: MIT
/* What every screen has: the title, what is stuck, how complete the figures are, and the keys. */
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/call_text.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <curses.h>
#include <stdlib.h>

#define FEWEST_LINES 12
#define FEWEST_COLUMNS 40
#define MOST_CAVEAT_LINES 2

static const char *const help[] = {
	"Up Down, j k   choose an entry, or scroll     Tab    next pane",
	"Enter          heat map, why and slow calls   Esc    back",
	"Left Right     move half a window in time     [ ]    move ten windows",
	"n, End         back to now                    Space  pause",
	"+ -            longer or shorter window       o      next operation",
	"s              sort by the next column        r      reverse the order",
	"/              filter by name                 q      quit",
	"",
	"In a chart, a blank step had no calls and a dotted one was not measured.",
};

static const struct request *main_query(const struct top *top)
{
	return top->detail.name ? top->detail.latency : top->panes[PANE_FILESYSTEMS].latency;
}

static const char *mode_of(const struct top *top)
{
	if (top->invocation->source->from)
		return "RECORDING";
	if (json_field(top->status->result, "recording"))
		return top->end > 0 ? "ARCHIVE" : "LIVE+ARCHIVE";
	return top->end > 0 ? "HISTORY" : "LIVE";
}

static void draw_title(const struct top *top)
{
	const char *host = json_text(top->status->result, "host");
	double end = json_number(main_query(top)->result, "end");
	cJSON *params = ask_params(top->invocation);

	if (top->op)
		filter_set(params, "op", top->op);

	char *filters = filter_describe(params);

	if (top->end > 0 || !(end > 0))
		end = top->end > 0 ? top->end : json_number(top->status->result, "time");
	if (!host)
		paint_line(0, INK_BOLD, "iolens top");
	else
		paint_line(0,
			   top->end > 0 || top->invocation->source->from ? INK_WARNING : INK_BOLD,
			   "%s  %s until %s  %s  %s", mode_of(top), format_span(top->window).text,
			   format_clock(end).text, host, filters);
	free(filters);
	cJSON_Delete(params);
}

/* Returns the next free line. */
static int draw_stuck(const struct top *top, int line)
{
	const cJSON *calls = json_field(top->stuck->result, "calls"), *call, *oldest = NULL;

	cJSON_ArrayForEach (call, calls)
		if (!oldest || json_number(call, "age") > json_number(oldest, "age"))
			oldest = call;
	if (!oldest)
		return line;
	const char *mount = json_text(oldest, "mount");
	struct call_words op = call_operation(oldest);
	char *holder = describe_holder(oldest);

	paint_line(line, INK_ALERT, "%.0f%s stuck, the oldest for %s: %s by %s on %s%s%s",
		   stuck_count(top->stuck->result), stuck_or_more(top->stuck->result),
		   format_value(json_number(oldest, "age"), "ns").text,
		   *op.text ? op.text : "a wait", json_text(oldest, "app"),
		   mount ? mount : "an unknown filesystem", holder ? "; " : "",
		   holder ? holder : "");
	free(holder);
	return line + 1;
}

static cJSON *gather_caveats(const struct top *top, bool in_full)
{
	cJSON *caveats = cJSON_CreateArray();
	bool has_gaps = false;
	const cJSON *caveat;

	cJSON_ArrayForEach (caveat, top->invocation->source->caveats)
		caveat_add(caveats, "%s", caveat->valuestring);
	caveats_of_recording(caveats, top->status->result,
			     requests_span(top->requests, top->request_count));
	for (const struct request *request = top->requests;
	     request < top->requests + top->request_count; request++) {
		if (!text_equal(json_text(request->result, "kind"), "histogram") ||
		    !json_field(request->params, "step"))
			continue;
		caveats_of_counting(caveats, request->params, request->result);
		if (cJSON_IsTrue(json_field(request->result, "truncated")))
			caveat_add(caveats, "only the first %.0f apps are listed",
				   json_number(request->params, "limit"));
		if (in_full)
			caveats_of_scope(caveats, NULL, request->result);
		has_gaps |= cJSON_GetArraySize(json_field(request->result, "unmeasured")) > 0;
	}
	if (has_gaps && !in_full)
		caveat_add(caveats, "some calls are not measured (? says which)");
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

static void draw_help(const struct top *top)
{
	cJSON *caveats = gather_caveats(top, true);
	const cJSON *caveat;
	int line = 2;

	for (size_t i = 0; i < ARRAY_SIZE(help); i++)
		paint_line(line++, INK_PLAIN, "%s", help[i]);
	line++;
	cJSON_ArrayForEach (caveat, caveats)
		draw_paragraph(&line, INK_WARNING, caveat->valuestring);
	cJSON_Delete(caveats);
}

static void draw_keys(const struct top *top)
{
	if (top->typing)
		paint_line(LINES - 1, INK_BOLD, "Filter: %s_", top->search);
	else if (top->shows_help)
		paint_line(LINES - 1, INK_DIM, "Any key goes back.");
	else if (top->detail.name)
		paint_line(LINES - 1, INK_DIM,
			   "q quit  ? help  Esc back  Up/Down scroll  o op  Left/Right time  +/- "
			   "window");
	else if (*top->search)
		paint_line(LINES - 1, INK_BOLD, "Filter: %s  (Esc clears it)", top->search);
	else
		paint_line(LINES - 1, INK_DIM,
			   "q quit  ? help  Enter open  s sort  / filter  o op  Left/Right time  "
			   "+/- window");
}

static void draw_body(struct top *top)
{
	int line = 2;

	if (top->shows_help) {
		draw_help(top);
	} else if (!top->status->result) {
		draw_paragraph(&line, INK_ALERT, top->status->failure.message);
		paint_line(line + 1, INK_PLAIN, "Trying again every second.");
	} else if (top->detail.name) {
		draw_detail(top, draw_stuck(top, 1), draw_caveats(top, LINES - 2));
	} else {
		draw_panes(top, draw_stuck(top, 1), draw_caveats(top, LINES - 2));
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
