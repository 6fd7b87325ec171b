/* SPDX-License-Identifier: MIT */
/* An aligned table. Add the columns, then the cells from left to right, row after row. */
#ifndef IOLENS_TABLE_H
#define IOLENS_TABLE_H

#include "client/lib/print.h"

enum align {
	ALIGN_LEFT,
	ALIGN_RIGHT,
};

struct table;

struct table *table_new(void);
/* With csv, it prints CSV: headings as given, figures in base units, and no data as nothing. */
struct table *table_new_as(bool csv);
/* The heading is shown in capitals. */
void table_column(struct table *table, enum align align, const char *heading);
/* Several at once; the list ends with NULL. */
void table_columns(struct table *table, enum align align, ...) __attribute__((sentinel));

/* A NULL or empty text shows as "-". */
void table_text(struct table *table, const char *text);
void table_styled(struct table *table, enum style style, const char *text);
void table_format(struct table *table, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* As format_value() gives it. */
void table_value(struct table *table, double value, const char *unit);
void table_rate(struct table *table, double value, const char *unit);
/* A field of a row of a query's result. CSV gets the daemon's own digits. */
void table_stat(struct table *table, const cJSON *result, const cJSON *row, const char *stat);
/* A row's labels, in the order of a request's `by`: first their columns, then their cells. */
void table_label_columns(struct table *table, const cJSON *params);
void table_labels(struct table *table, const cJSON *params, const cJSON *row);
/* One line of its own below the last whole row, which does not widen the columns. */
void table_note(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Hides these inner columns in turn, until the table fits the terminal. The list ends with NULL. */
void table_shed_columns(struct table *table, const char *const *headings);
size_t table_rows(const struct table *table);
/*
 * Prints the table, with names shortened to fit a terminal, and releases it. Without rows it
 * prints if_empty, unless that is NULL.
 */
void table_finish(struct table *table, const char *if_empty);

#endif
