// SPDX-License-Identifier: MIT
/* The panes: filesystems, disks, apps, units, processes and files. */
#include "client/lib/answer.h"
#include "client/lib/format.h"
#include "client/lib/shorten.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CURSOR_WIDTH 2
#define WIDE_SCREEN 120
#define WIDE_OWNERS 32

static const struct {
	const char *heading;
	int width;
} columns[COLUMN_COUNT] = {
	[COLUMN_RATE] = { "RATE", 9 },         [COLUMN_READ] = { "READ", 10 },
	[COLUMN_WRITE] = { "WRITE", 10 },      [COLUMN_WAITED] = { "WAITED", 9 },
	[COLUMN_P99] = { "P99", 8 },           [COLUMN_MAX] = { "MAX", 8 },
	[COLUMN_BUSY] = { "BUSY", 6 },         [COLUMN_QUEUE] = { "QUEUE", 6 },
	[COLUMN_OP] = { "WORST", 8 },          [COLUMN_OWNER] = { "OWNERS", 17 },
	[COLUMN_CHART] = { "P99 HISTORY", 0 },
};

static const enum column_id left_to_right[] = {
	COLUMN_NAME,  COLUMN_RATE, COLUMN_READ, COLUMN_WRITE, COLUMN_WAITED, COLUMN_BUSY,
	COLUMN_QUEUE, COLUMN_OP,   COLUMN_P99,  COLUMN_MAX,   COLUMN_OWNER,  COLUMN_CHART,
};

/* A pane's columns, from the most wanted. The list ends with COLUMN_NAME. */
struct wishes {
	int narrowest_name;
	enum column_id columns[COLUMN_COUNT];
};

static const struct wishes of_calls = { 16,
					{ COLUMN_P99, COLUMN_OP, COLUMN_WAITED, COLUMN_READ,
					  COLUMN_WRITE, COLUMN_CHART, COLUMN_RATE, COLUMN_MAX } };
static const struct wishes of_disks = { 14,
					{ COLUMN_P99, COLUMN_OP, COLUMN_BUSY, COLUMN_QUEUE,
					  COLUMN_OWNER, COLUMN_READ, COLUMN_WRITE, COLUMN_CHART,
					  COLUMN_RATE, COLUMN_WAITED, COLUMN_MAX } };
static const struct wishes of_processes = {
	28, { COLUMN_WAITED, COLUMN_READ, COLUMN_WRITE, COLUMN_MAX, COLUMN_RATE }
};
static const struct wishes of_files = {
	28, { COLUMN_WAITED, COLUMN_READ, COLUMN_WRITE, COLUMN_OWNER, COLUMN_MAX, COLUMN_RATE }
};
static const struct wishes *const wishes[PANE_COUNT] = { &of_calls, &of_disks,     &of_calls,
							 &of_calls, &of_processes, &of_files };

/* 0 for a column that is left out: cut short, a figure would read as another number. */
struct layout {
	int widths[COLUMN_COUNT];
};

/* Each width divides the minute, so that the line spans the whole window. */
int sparkline_width(void)
{
	return COLS >= 180           ? 60
	       : COLS >= 140         ? 30
	       : COLS >= WIDE_SCREEN ? 20
	       : COLS >= 100         ? 12
				     : 6;
}

static int width_of(enum pane_id id, enum column_id column)
{
	if (column == COLUMN_CHART)
		return 1 + sparkline_width();
	if (column == COLUMN_OWNER && id == PANE_DISKS && COLS >= WIDE_SCREEN)
		return WIDE_OWNERS;
	/* The other operations have longer names. */
	return columns[column].width + (column == COLUMN_OP && COLS >= 100 ? 2 : 0);
}

static struct layout lay_out(const struct top *top, enum pane_id id)
{
	enum column_id order = pane_order(top, id);
	struct layout layout = { 0 };
	int room = COLS - columns[order].width;

	layout.widths[order] = columns[order].width;
	for (const enum column_id *column = wishes[id]->columns; *column; column++) {
		int width = width_of(id, *column);

		if (*column == order)
			continue;
		if (room - width < wishes[id]->narrowest_name)
			break;
		layout.widths[*column] = width;
		room -= width;
	}
	layout.widths[COLUMN_NAME] = room;
	return layout;
}

/* Takes the cells. */
static void draw_cells(int line, enum ink ink, const struct layout *layout, char **cells)
{
	int at = 0;

	paint_line(line, ink, "%s", "");
	for (size_t i = 0; i < ARRAY_SIZE(left_to_right); i++) {
		enum column_id id = left_to_right[i];
		int width = layout->widths[id];
		char *text = displayable(cells[id]);
		int spare = width - (int)text_width(text);
		int gap = id == COLUMN_NAME ? 0 : id >= COLUMN_OWNER || spare < 1 ? 1 : spare;

		/* The largest owner comes first, and matters most. */
		if (id >= COLUMN_OWNER && width)
			text[text_prefix_length(text, (size_t)(width - gap))] = '\0';
		paint_field(line, at + gap, width - gap,
			    id == COLUMN_CHART && ink == INK_PLAIN ? INK_CHART : ink, text);
		at += width;
		free(text);
		free(cells[id]);
	}
}

static void draw_heading(const struct top *top, enum pane_id id, const struct layout *layout,
			 int line, size_t shown)
{
	const struct pane *pane = &top->panes[id];
	char *cells[COLUMN_COUNT];

	for (enum column_id column = 0; column < COLUMN_COUNT; column++) {
		bool falling = top->reversed == (column == COLUMN_NAME);

		cells[column] =
			xstrdup(column == COLUMN_NAME ? pane_kinds[id].heading
				: column == COLUMN_OWNER && id == PANE_FILES ? "APP"
				: column == COLUMN_CHART && COLS < 100       ? "P99"
								       : columns[column].heading);
		if (column == pane_order(top, id))
			text_append(&cells[column], "%s", falling ? " v" : " ^");
	}
	if (shown < pane->count)
		text_append(&cells[COLUMN_NAME], " %zu-%zu/%zu", pane->first_shown + 1,
			    pane->first_shown + shown, pane->count);
	draw_cells(line, INK_BAR, layout, cells);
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

static char *cell_of(const struct entry *entry, enum column_id column)
{
	double figure = entry->figures[column];

	switch (column) {
	case COLUMN_RATE:
		return xstrdup(format_rate(figure, "count").text);
	case COLUMN_READ:
	case COLUMN_WRITE:
		return xstrdup(format_rate(figure, "bytes").text);
	case COLUMN_BUSY:
		return isnan(figure)                 ? xstrdup("-")
		       : figure > 0 && figure < 0.01 ? xstrdup("<1%")
						     : xasprintf("%.0f%%", 100 * figure);
	case COLUMN_QUEUE:
		return isnan(figure) ? xstrdup("-")
				     : xasprintf("%.*f", figure < 10 ? 2 : 0, figure);
	case COLUMN_OP:
		return xstrdup(entry->op ? entry->op : "-");
	case COLUMN_OWNER:
		return xstrdup(entry->owners ? entry->owners : "-");
	case COLUMN_CHART:
		return sparkline(entry->points);
	default:
		return xstrdup(format_value(figure, "ns").text);
	}
}

static char *name_of(const struct entry *entry)
{
	const char *remark = entry->stuck ? "STUCK" : entry->remark;
	char *name = displayable(*entry->name ? entry->name : "-");

	if (remark)
		text_append(&name, " (%s)", remark);
	return name;
}

static void draw_entries(const struct top *top, enum pane_id id, const struct layout *layout,
			 int line, size_t count)
{
	const struct pane *pane = &top->panes[id];
	const struct entry *entries = pane->entries + pane->first_shown;
	char **names = xcalloc(count + 1, sizeof(char *));

	for (size_t i = 0; i < count; i++)
		names[i] = name_of(&entries[i]);
	shorten_names(names, count, (size_t)(layout->widths[COLUMN_NAME] - CURSOR_WIDTH));
	for (size_t i = 0; i < count; i++) {
		bool chosen = id == top->focus && pane->first_shown + i == pane->cursor;
		char *cells[COLUMN_COUNT] = { xasprintf("%s%s", chosen ? "> " : "  ", names[i]) };

		for (enum column_id column = COLUMN_NAME + 1; column < COLUMN_COUNT; column++)
			cells[column] = cell_of(&entries[i], column);
		draw_cells(line++,
			   entries[i].stuck ? INK_ALERT
			   : chosen         ? INK_BOLD
					    : INK_PLAIN,
			   layout, cells);
		free(names[i]);
	}
	free(names);
}

/* What an empty pane says instead. */
static cJSON *explanation(const struct top *top, enum pane_id id)
{
	const struct request *rows = top->figures->panes[id].rows;
	cJSON *lines = cJSON_CreateArray();

	if (!rows)
		wrap_text(lines, 2, "...");
	else if (rows->failure.code == RPC_NOT_MEASURED && pane_kinds[id].method &&
		 top_can_enable(top))
		wrap_text(lines, 2,
			  "Not measured: its collector is off. e turns it on for a time.");
	else if (!rows->result)
		wrap_text(lines, 2, rows->failure.message);
	else if (!was_measured(rows->result))
		wrap_text(lines, 2, "Not measured in that span.");
	else
		wrap_text(lines, 2, *top->question.search ? "Nothing matches." : "None.");
	return lines;
}

static void draw_pane(struct top *top, enum pane_id id, int line, size_t height, const cJSON *note)
{
	const struct request *rows = top->figures->panes[id].rows;
	struct pane *pane = &top->panes[id];
	struct layout layout = lay_out(top, id);

	if (pane->first_shown + height > pane->count)
		pane->first_shown = pane->count > height ? pane->count - height : 0;
	if (pane->cursor < pane->first_shown)
		pane->first_shown = pane->cursor;
	if (height && pane->cursor >= pane->first_shown + height)
		pane->first_shown = pane->cursor + 1 - height;
	draw_heading(top, id, &layout, line++, height);
	if (pane->count)
		draw_entries(top, id, &layout, line, height);
	for (size_t i = 0; !pane->count && i < height; i++)
		paint_line(line++, !rows || rows->result ? INK_DIM : INK_WARNING, "%s",
			   cJSON_GetArrayItem(note, (int)i)->valuestring);
}

void draw_panes(struct top *top, int first, int last)
{
	enum pane_id first_pane = top->question.first_pane, end = top->question.end_pane;
	size_t wanted[PANE_COUNT] = { 0 }, heights[PANE_COUNT] = { 0 };
	cJSON *notes[PANE_COUNT] = { NULL };
	int room = last - first + 1 - (int)(end - first_pane);

	for (enum pane_id id = first_pane; id < end; id++) {
		notes[id] = explanation(top, id);
		wanted[id] = top->panes[id].count ? top->panes[id].count
						  : (size_t)cJSON_GetArraySize(notes[id]);
	}
	/* Lines are dealt out in turn, so that a short pane leaves its share to the others. */
	for (int round = room; round > 0; round--)
		for (enum pane_id id = first_pane; id < end; id++)
			if (room > 0 && heights[id] < wanted[id]) {
				heights[id]++;
				room--;
			}
	for (enum pane_id id = first_pane; id < end; id++) {
		draw_pane(top, id, first, heights[id], notes[id]);
		first += 1 + (int)heights[id];
		cJSON_Delete(notes[id]);
	}
}
