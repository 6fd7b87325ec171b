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

size_t table_rows(const struct table *table);
/* Prints the table and releases it. Without rows it prints if_empty, unless that is NULL. */
void table_finish(struct table *table, const char *if_empty);

#endif
