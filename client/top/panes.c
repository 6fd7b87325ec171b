// SPDX-License-Identifier: MIT
/* The first screen: filesystems, disks and apps. */
#include "client/lib/answer.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <ctype.h>
#include <curses.h>
#include <math.h>
#include <stdlib.h>

#define FIGURES_WIDTH 45
#define NARROWEST_NAME 12

static const int column_widths[COLUMN_COUNT] = { 0, 9, 11, 8, 8, 8 };

/* Each width divides the minute, so that the line spans the whole window. */
int sparkline_width(void)
{
	static const int widths[] = { 60, 30, 20, 12, 6 };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (COLS - FIGURES_WIDTH - widths[i] >= NARROWEST_NAME + widths[i] * 3 / 4)
			return widths[i];
	return 0;
}

static int name_width(void)
{
	int width = COLS - FIGURES_WIDTH - sparkline_width();

	return width < NARROWEST_NAME ? NARROWEST_NAME : width;
}

/* A figure that does not fit is left out: cut short, it would read as another number. */
static void draw_cells(int line, enum ink ink, const char *const *cells, const char *chart)
{
	int column = name_width();

	paint_line(line, ink, "%s", "");
	paint_field(line, 0, column, ink, cells[COLUMN_NAME]);
	for (enum column_id id = COLUMN_RATE; id < COLUMN_COUNT; id++) {
		char *cell = xasprintf("%*s", column_widths[id], cells[id]);

		if (column + column_widths[id] <= COLS)
			paint_field(line, column, column_widths[id], ink, cell);
		column += column_widths[id];
		free(cell);
	}
	paint_field(line, column + 1, sparkline_width(), ink == INK_PLAIN ? INK_CHART : ink, chart);
}

static void draw_heading(const struct top *top, enum pane_id id, int line, size_t shown)
{
	const struct pane *pane = &top->panes[id];
	char *cells[COLUMN_COUNT];

	for (enum column_id column = 0; column < COLUMN_COUNT; column++) {
		bool falling = top->reversed == (column == COLUMN_NAME);

		cells[column] = xstrdup(column ? column_names[column] : pane_kinds[id].heading);
		for (char *at = cells[column]; *at; at++)
			*at = (char)toupper((unsigned char)*at);
		if (column == top->sort)
			text_append(&cells[column], "%s", falling ? " v" : " ^");
	}
	if (shown < pane->count)
		text_append(&cells[COLUMN_NAME], " %zu-%zu/%zu", pane->first_shown + 1,
			    pane->first_shown + shown, pane->count);
	draw_cells(line, INK_BAR, (const char *const *)cells,
		   sparkline_width() >= 12 ? "P99 HISTORY" : "P99");
	for (enum column_id column = 0; column < COLUMN_COUNT; column++)
		free(cells[column]);
}

/* Scaled to its own highest point. A step without calls is blank. */
static char *sparkline(const cJSON *points)
{
	int width = sparkline_width(), count = cJSON_GetArraySize(points);
	char *line = xstrdup("");
	double highest = 0;

	for (const cJSON *point = last_points(points, width); point; point = point->next)
		highest = fmax(highest, json_number(point, "p99"));
	text_append(&line, "%*s", count < width ? width - count : 0, "");
	for (const cJSON *point = last_points(points, width); point; point = point->next) {
		double p99 = json_number(point, "p99");

		text_append(&line, "%s",
			    !was_measured(point) ? unmeasured_glyph()
			    : isnan(p99)         ? " "
						 : spark_glyph(p99 / highest));
	}
	return line;
}

static void draw_entry(const struct entry *entry, int line, bool chosen)
{
	const char *remark = entry->stuck ? "STUCK" : entry->remark;
	char *name = xasprintf("%s%s", chosen ? "> " : "  ", *entry->name ? entry->name : "-");
	char *chart = sparkline(entry->points);
	struct unit_text texts[COLUMN_COUNT];
	const char *cells[COLUMN_COUNT];

	if (remark)
		text_append(&name, " (%s)", remark);
	texts[COLUMN_RATE] = format_rate(entry->figures[COLUMN_RATE], "count");
	texts[COLUMN_BYTES] = format_rate(entry->figures[COLUMN_BYTES], "bytes");
	for (enum column_id id = COLUMN_P50; id < COLUMN_COUNT; id++)
		texts[id] = format_value(entry->figures[id], "ns");
	for (enum column_id id = 0; id < COLUMN_COUNT; id++)
		cells[id] = id == COLUMN_NAME ? name : texts[id].text;
	draw_cells(line, entry->stuck ? INK_ALERT : chosen ? INK_BOLD : INK_PLAIN, cells, chart);
	free(chart);
	free(name);
}

/* What an empty pane says instead. */
static cJSON *explanation(const struct top *top, enum pane_id id)
{
	const struct request *latency = top->panes[id].latency;
	cJSON *lines = cJSON_CreateArray();

	if (!latency->result)
		wrap_text(lines, 2, latency->failure.message);
	else if (!was_measured(latency->result))
		wrap_text(lines, 2, "Not measured in that span.");
	else
		wrap_text(lines, 2, *top->search ? "Nothing matches." : "None.");
	return lines;
}

static void draw_pane(struct top *top, enum pane_id id, int line, size_t height, const cJSON *note)
{
	struct pane *pane = &top->panes[id];

	if (pane->first_shown + height > pane->count)
		pane->first_shown = pane->count > height ? pane->count - height : 0;
	if (pane->cursor < pane->first_shown)
		pane->first_shown = pane->cursor;
	if (height && pane->cursor >= pane->first_shown + height)
		pane->first_shown = pane->cursor + 1 - height;
	draw_heading(top, id, line++, height);
	for (size_t i = 0; i < height; i++) {
		size_t index = pane->first_shown + i;

		if (pane->count)
			draw_entry(&pane->entries[index], line++,
				   id == top->focus && index == pane->cursor);
		else
			paint_line(line++, pane->latency->result ? INK_DIM : INK_WARNING, "%s",
				   cJSON_GetArrayItem(note, (int)i)->valuestring);
	}
}

void draw_panes(struct top *top, int first, int last)
{
	size_t wanted[PANE_COUNT], heights[PANE_COUNT] = { 0 };
	cJSON *notes[PANE_COUNT];
	int room = last - first + 1 - PANE_COUNT;

	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		notes[id] = explanation(top, id);
		wanted[id] = top->panes[id].count ? top->panes[id].count
						  : (size_t)cJSON_GetArraySize(notes[id]);
	}
	/* Lines are dealt out in turn, so that a short pane leaves its share to the others. */
	for (int round = room; round > 0; round--)
		for (enum pane_id id = 0; id < PANE_COUNT; id++)
			if (room > 0 && heights[id] < wanted[id]) {
				heights[id]++;
				room--;
			}
	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		draw_pane(top, id, first, heights[id], notes[id]);
		first += 1 + (int)heights[id];
		cJSON_Delete(notes[id]);
	}
}
