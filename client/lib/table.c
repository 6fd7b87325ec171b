// SPDX-License-Identifier: MIT
#include "client/lib/table.h"

#include "client/lib/format.h"
#include "client/lib/shorten.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COLUMN_GAP 2
/* Spare columns go before names get shorter than the first. */
#define READABLE_NAME 20
#define SHORTEST_NAME 10

struct cell {
	char *text;
	size_t width;
	enum style style;
	char *note; /* in a row's last cell */
};

struct column {
	enum align align;
	size_t width;
	bool hidden;
};

/* The headings are the first row of cells. */
struct table {
	bool csv;
	struct column *columns;
	size_t column_count;
	struct cell *cells;
	size_t cell_count, cell_room;
};

struct table *table_new_as(bool csv)
{
	struct table *table = xcalloc(1, sizeof(*table));

	table->csv = csv;
	return table;
}

struct table *table_new(void)
{
	return table_new_as(false);
}

void table_styled(struct table *table, enum style style, const char *text)
{
	struct column *column = &table->columns[table->cell_count % table->column_count];
	char *safe =
		table->csv ? text_csv(text ? text : "") : text_safe(text && *text ? text : "-");
	size_t width = text_width(safe);

	if (table->cell_count == table->cell_room) {
		table->cell_room = 2 * table->cell_room + 64;
		table->cells = xreallocarray(table->cells, table->cell_room, sizeof(struct cell));
	}
	table->cells[table->cell_count++] = (struct cell){ safe, width, style, NULL };
	if (width > column->width)
		column->width = width;
}

void table_column(struct table *table, enum align align, const char *heading)
{
	char *capitals = xstrdup(heading);

	for (char *at = capitals; *at && !table->csv; at++)
		*at = (char)toupper((unsigned char)*at);
	table->columns =
		xreallocarray(table->columns, table->column_count + 1, sizeof(struct column));
	table->columns[table->column_count++] = (struct column){ .align = align };
	table_styled(table, STYLE_HEADING, capitals);
	free(capitals);
}

void table_columns(struct table *table, enum align align, ...)
{
	va_list args;

	va_start(args, align);
	for (const char *heading; (heading = va_arg(args, const char *));)
		table_column(table, align, heading);
	va_end(args);
}

void table_text(struct table *table, const char *text)
{
	table_styled(table, STYLE_PLAIN, text);
}

void table_format(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = text_vformat(format, args);
	va_end(args);
	table_text(table, text);
	free(text);
}

void table_value(struct table *table, double value, const char *unit)
{
	if (!table->csv)
		table_text(table, format_value(value, unit).text);
	else if (isnan(value))
		table_text(table, NULL);
	else
		table_format(table, value < 1e9 ? "%.10g" : "%.0f", value);
}

void table_rate(struct table *table, double value, const char *unit)
{
	if (table->csv)
		table_value(table, value, unit);
	else
		table_text(table, format_rate(value, unit).text);
}

void table_stat(struct table *table, const cJSON *result, const cJSON *row, const char *stat)
{
	if (table->csv)
		table_text(table, json_number_text(json_field(row, stat)));
	else
		table_text(table, format_stat(result, row, stat).text);
}

void table_label_columns(struct table *table, const cJSON *params)
{
	const cJSON *label;

	cJSON_ArrayForEach (label, json_field(params, "by"))
		table_column(table, ALIGN_LEFT, label->valuestring);
}

void table_labels(struct table *table, const cJSON *params, const cJSON *row)
{
	const cJSON *label;

	cJSON_ArrayForEach (label, json_field(params, "by"))
		table_text(table, json_text(json_field(row, "labels"), label->valuestring));
}

void table_note(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	table->cells[table->cell_count - 1].note = text_vformat(format, args);
	va_end(args);
}

size_t table_rows(const struct table *table)
{
	return table->cell_count / table->column_count - 1;
}

static bool holds_names(const char *heading)
{
	static const char *const headings[] = {
		"mount",  "device",   "file",      "dir",    "cgroup",           "app",
		"unit",   "pod",      "user",      "serial", "container",        "command",
		"thread", "pod_name", "namespace", "model",  "persistentvolume",
	};

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		if (!strcasecmp(heading, headings[i]))
			return true;
	return false;
}

/* Were no name wider than that. */
static size_t width_with_names_of(const struct table *table, size_t name_width)
{
	size_t width = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];

		if (!column->hidden)
			width += (holds_names(table->cells[i].text) ? MIN(column->width, name_width)
								    : column->width) +
				 (i ? COLUMN_GAP : 0);
	}
	return width;
}

void table_shed_columns(struct table *table, const char *const *headings)
{
	size_t room = table->csv ? 0 : output_width();

	for (; room && *headings && width_with_names_of(table, READABLE_NAME) > room; headings++)
		for (size_t i = 1; i + 1 < table->column_count; i++)
			table->columns[i].hidden |= !strcasecmp(table->cells[i].text, *headings);
}

static void shorten_column(struct table *table, size_t index, size_t width)
{
	size_t count = table_rows(table);
	char **names = xcalloc(count, sizeof(char *));
	struct cell *cells = table->cells + table->column_count + index;

	for (size_t i = 0; i < count; i++)
		names[i] = cells[i * table->column_count].text;
	shorten_names(names, count, width);
	table->columns[index].width = table->cells[index].width;
	for (size_t i = 0; i < count; i++) {
		struct cell *cell = &cells[i * table->column_count];

		cell->text = names[i];
		cell->width = text_width(cell->text);
		table->columns[index].width = MAX(table->columns[index].width, cell->width);
	}
	free(names);
}

/* The widest names give way first. */
static void fit_names(struct table *table, size_t room)
{
	size_t width = room;

	while (width > SHORTEST_NAME && width_with_names_of(table, width) > room)
		width--;
	for (size_t i = 0; i < table->column_count; i++)
		if (holds_names(table->cells[i].text) && !table->columns[i].hidden &&
		    table->columns[i].width > width)
			shorten_column(table, i, width);
}

/* A last column of prose goes on beneath itself. */
static void print_last_cell(const struct cell *cell, size_t indent, size_t room)
{
	const char *rest = cell->text;

	while (room >= indent + SHORTEST_NAME && indent + text_width(rest) > room) {
		size_t length = text_line_length(rest, room - indent);
		char *line = xasprintf("%.*s", (int)length, rest);

		print_cell(cell->style, line);
		printf("\n%*s", (int)indent, "");
		rest += length + strspn(rest + length, " ");
		free(line);
	}
	print_cell(cell->style, rest);
	putchar('\n');
	if (cell->note)
		print_line(STYLE_PLAIN, "%s", cell->note);
}

static void print_cells(struct table *table)
{
	size_t room = output_width(), at = 0;

	if (room)
		fit_names(table, room);
	for (size_t i = 0; i < table->cell_count; i++) {
		const struct cell *cell = &table->cells[i];
		const struct column *column = &table->columns[i % table->column_count];
		int padding = (int)(column->width - cell->width);
		bool right = column->align == ALIGN_RIGHT;

		if (column->hidden)
			continue;
		printf("%*s", right ? padding : 0, "");
		if ((i + 1) % table->column_count) {
			print_cell(cell->style, cell->text);
			printf("%*s", COLUMN_GAP + (right ? 0 : padding), "");
			at += column->width + COLUMN_GAP;
		} else {
			print_last_cell(cell, at, right ? 0 : room);
			at = 0;
		}
	}
}

static void print_csv(const struct table *table)
{
	for (size_t i = 0; i < table->cell_count; i++)
		printf("%s%c", table->cells[i].text, (i + 1) % table->column_count ? ',' : '\n');
}

void table_finish(struct table *table, const char *if_empty)
{
	if (table->csv)
		print_csv(table);
	else if (table_rows(table))
		print_cells(table);
	else if (if_empty)
		print_line(STYLE_PLAIN, "%s", if_empty);
	for (size_t i = 0; i < table->cell_count; i++) {
		free(table->cells[i].text);
		free(table->cells[i].note);
	}
	free(table->cells);
	free(table->columns);
	free(table);
}
