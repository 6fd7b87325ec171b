// SPDX-License-Identifier: MIT
/* One entry: its latency heat map, why it is slow, and its slow calls. */
#include "client/lib/answer.h"
#include "client/lib/bins.h"
#include "client/lib/call_text.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define AXIS_WIDTH 11
#define FEWEST_BANDS 4

/* Each line of the heat map is a band of one or more powers of two. */
struct bands {
	int lowest_bin, bins_each, count;
};

int heat_map_width(void)
{
	return COLS > AXIS_WIDTH ? COLS - AXIS_WIDTH : 1;
}

static struct bands choose_bands(const cJSON *row, int most)
{
	struct bins all = { 0 };
	int lowest = 0, highest = BIN_COUNT - 1;

	bins_add(&all, row);
	while (lowest < highest && !all.counts[lowest])
		lowest++;
	while (highest > lowest && !all.counts[highest])
		highest--;

	int each = (highest - lowest) / most + 1;

	return (struct bands){ lowest, each, (highest - lowest) / each + 1 };
}

static int top_bin(const struct bands *bands, int band)
{
	int bin = bands->lowest_bin + (band + 1) * bands->bins_each - 1;

	return bin < BIN_COUNT ? bin : BIN_COUNT - 1;
}

static double count_in_band(const struct bands *bands, const cJSON *point, int band)
{
	struct bins bins = { 0 };
	double count = 0;

	bins_add(&bins, point);
	for (int bin = bands->lowest_bin + band * bands->bins_each; bin <= top_bin(bands, band);
	     bin++)
		count += (double)bins.counts[bin];
	return count;
}

static void draw_time_axis(int line, const cJSON *result, const cJSON *first, int width)
{
	double start = json_number(first, "time") - json_number(result, "step");
	struct unit_text from = format_clock(start), to = format_clock(json_number(result, "end"));
	int gap = width - (int)strlen(from.text);

	if (gap > (int)strlen(to.text))
		paint_line(line, INK_DIM, "%*s%s%*s", AXIS_WIDTH, "", from.text, gap, to.text);
}

/* Shades are logarithmic, so that a single slow call shows. Returns the next free line. */
static int draw_heat_map(const cJSON *result, int line, int most_bands)
{
	const cJSON *row = first_row(result), *points = json_field(row, "points");
	const cJSON *first = last_points(points, heat_map_width());
	struct bands bands = choose_bands(row, most_bands);
	double fullest = 0;
	int columns = 0;

	for (const cJSON *point = first; point; point = point->next, columns++)
		for (int band = 0; band < bands.count; band++)
			fullest = fmax(fullest, count_in_band(&bands, point, band));

	int stretch = columns ? heat_map_width() / columns : 1;

	for (int band = bands.count - 1; band >= 0; band--, line++) {
		char *cells = xstrdup("");

		for (const cJSON *point = first; point; point = point->next) {
			double count = count_in_band(&bands, point, band);
			const char *glyph = !was_measured(point) ? unmeasured_glyph()
					    : count > 0 ? shade_glyph(log(count) / log(fullest + 1))
							: " ";

			for (int i = 0; i < stretch; i++)
				text_append(&cells, "%s", glyph);
		}
		paint_line(line, INK_DIM, "<=%7s |",
			   format_value(bin_edge(top_bin(&bands, band)), "ns").text);
		paint_field(line, AXIS_WIDTH, heat_map_width(), INK_CHART, cells);
		free(cells);
	}
	draw_time_axis(line, result, first, columns * stretch);
	return line + 1;
}

static int draw_latency(const struct request *latency, int line, int most_bands)
{
	const cJSON *result = latency->result, *row = first_row(result);

	if (!was_measured(result)) {
		paint_line(line, INK_WARNING, "Not measured in that span.");
		return line + 1;
	}
	paint_line(line++, INK_PLAIN, "count %s  rate %s  p50 %s  p99 %s  max %s",
		   format_stat(result, row, "count").text, format_stat(result, row, "rate").text,
		   format_stat(result, row, "p50").text, format_stat(result, row, "p99").text,
		   format_stat(result, row, "max").text);
	return json_number(row, "count") > 0 ? draw_heat_map(result, line, most_bands) : line;
}

static const char *or_dash(const char *text)
{
	return text && *text ? text : "-";
}

static void add_call(cJSON *lines, const cJSON *call, double time, double duration,
		     const char *cause)
{
	char *start =
		xasprintf("  %s %7s %-7s %-7s %s ", format_clock(time).text,
			  format_value(duration, "ns").text, or_dash(call_operation(call).text),
			  or_dash(cause), or_dash(json_text(call, "app")));
	char *line = text_safe(start), *holder = describe_holder(call);
	int room = COLS - (int)text_width(line);
	char *path = text_fit(or_dash(json_text(call, "path")), room > 0 ? (size_t)room : 0);

	text_append(&line, "%s", path);
	cJSON_AddItemToArray(lines, cJSON_CreateString(line));
	if (holder)
		wrap_text(lines, 4, holder);
	free(holder);
	free(path);
	free(line);
	free(start);
}

static void add_slow_calls(cJSON *lines, const struct request *slow)
{
	const cJSON *calls = json_field(slow->result, "calls"), *call;
	char *heading = xstrdup("SLOW CALLS");

	if (json_number(slow->result, "dropped") > 0)
		text_append(&heading, " (%.0f more were dropped)",
			    json_number(slow->result, "dropped"));
	wrap_text(lines, 0, heading);
	free(heading);
	if (!slow->result)
		wrap_text(lines, 2, slow->failure.message);
	else if (!cJSON_GetArraySize(calls))
		wrap_text(lines, 2, "None.");
	cJSON_ArrayForEach (call, calls)
		add_call(lines, call, json_number(call, "time"), json_number(call, "duration"),
			 call_main_cause(call));
	if (cJSON_IsTrue(json_field(slow->result, "truncated")))
		wrap_text(lines, 2, "There are more: see `iolens slow`.");
}

/* The figures above pool them, and many quick calls would hide a few slow ones. */
static int draw_operations(const cJSON *result, int line)
{
	const cJSON *row;
	char *text = NULL;

	if (cJSON_GetArraySize(json_field(result, "rows")) < 2)
		return line;
	cJSON_ArrayForEach (row, json_field(result, "rows")) {
		char *more = xasprintf("%s %s %s", text ? "," : "p99 of", row_label(row, "op"),
				       format_stat(result, row, "p99").text);

		if (!text || strlen(text) + strlen(more) <= (size_t)COLS)
			text_append(&text, "%s", more);
		free(more);
	}
	paint_line(line, INK_PLAIN, "%s", text);
	free(text);
	return line + 1;
}

void draw_entry(struct top *top, int first, int last)
{
	const struct question *question = &top->question;
	const struct answers *answers = top->figures;
	char *title = xasprintf("%s %s", pane_kinds[question->pane].heading, question->name);
	int room = last - first - 3;
	int most_bands = answers->slow ? room * 2 / 5 : room;

	paint_field(first++, 0, COLS, INK_BAR, title);
	free(title);
	if (!same_text(answers->question.key, question->key))
		return;
	cJSON *lines = cJSON_CreateArray();

	if (answers->latency && answers->latency->result)
		first = draw_operations(
			answers->by_op->result,
			draw_latency(answers->latency, first,
				     most_bands > FEWEST_BANDS ? most_bands : FEWEST_BANDS));
	else if (answers->latency)
		wrap_text(lines, 2, answers->latency->failure.message);
	if (question_has_findings(question)) {
		wrap_text(lines, 0, "WHY");
		add_findings(lines, top);
	}
	if (answers->slow)
		add_slow_calls(lines, answers->slow);
	paint_scrolled(lines, &top->scroll, first, last);
	cJSON_Delete(lines);
}
