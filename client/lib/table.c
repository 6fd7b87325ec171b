// SPDX-License-Identifier: MIT
#include "client/lib/table.h"

#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define COLUMN_GAP 2

struct cell {
	char *text;
	size_t width;
	enum style style;
	char *notes; /* safe lines, in a row's last cell */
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
	char *text = text_vformat(format, args);
	va_end(args);

	char *safe = text_safe(text);

	text_append(&table->cells[table->cell_count - 1].notes, "%s\n", safe);
	free(safe);
	free(text);
}

size_t table_rows(const struct table *table)
{
	return table->cell_count / table->column_count - 1;
}

static size_t shown_width(const struct table *table)
{
	size_t width = 0;

	for (size_t i = 0; i < table->column_count; i++)
		if (!table->columns[i].hidden)
			width += table->columns[i].width + (i ? COLUMN_GAP : 0);
	return width;
}

void table_shed_columns(struct table *table, const char *const *headings)
{
	size_t room = table->csv ? 0 : output_width();

	for (; room && *headings && shown_width(table) > room; headings++)
		for (size_t i = 1; i + 1 < table->column_count; i++)
			table->columns[i].hidden |= !strcasecmp(table->cells[i].text, *headings);
}

static void print_cells(const struct table *table)
{
	for (size_t i = 0; i < table->cell_count; i++) {
		const struct cell *cell = &table->cells[i];
		const struct column *column = &table->columns[i % table->column_count];
		int padding = (int)(column->width - cell->width);
		bool right = column->align == ALIGN_RIGHT;

		if (column->hidden)
			continue;
		printf("%*s", right ? padding : 0, "");
		print_text(cell->style, "%s", cell->text);
		if ((i + 1) % table->column_count)
			printf("%*s", COLUMN_GAP + (right ? 0 : padding), "");
		else
			printf("\n%s", cell->notes ? cell->notes : "");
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
		free(table->cells[i].notes);
	}
	free(table->cells);
	free(table->columns);
	free(table);
}
