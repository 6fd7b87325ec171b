/* SPDX-License-Identifier: MIT */
/* The protocol's figures in human units. No data (NAN) is "-". */
#ifndef IOLENS_FORMAT_H
#define IOLENS_FORMAT_H

#include "proto/json.h"
#include "proto/units.h"

/* unit is the catalogue's: "ns", "bytes", "count" or "ratio". Whole counts come in full. */
struct unit_text format_value(double value, const char *unit);
/* The same for each second: "12.3k/s", "4.00MiB/s". */
struct unit_text format_rate(double value, const char *unit);
/* A span in whole seconds: "45s", "5m", "1h30m", "2d3h". */
struct unit_text format_span(double seconds);
/* Local time: "14:05:09", and with the date when that is not today. */
struct unit_text format_clock(double unix_seconds);
/* Always with the date. */
struct unit_text format_date(double unix_seconds);

/* The unit of a row's field, such as "count" for the count of a histogram of "ns". */
const char *stat_unit(const char *stat, const char *kind, const char *unit);
/* A field of a row, or of a point, of a query's result. */
struct unit_text format_stat(const cJSON *result, const cJSON *row, const char *stat);
/* The same, when the unit is not the result's own. */
struct unit_text format_stat_in(const char *kind, const char *unit, const cJSON *row,
				const char *stat);

#endif
