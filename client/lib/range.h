/* SPDX-License-Identifier: MIT */
/* Thresholds, and the ranges of monitoring plugins. Pure functions. */
#ifndef IOLENS_RANGE_H
#define IOLENS_RANGE_H

#include <stdbool.h>

/* Both ends belong to it, and may be infinite. */
struct range {
	double low, high;
	bool alert_inside;
};

/*
 * "10ms" for the unit "ns", "4K" for "bytes", "5%" for "ratio", "2k" for "count"; "/s" may follow.
 * A bare number is in the unit itself.
 */
bool parse_threshold(const char *text, const char *unit, double *value);
/* The same before the unit is known: a duration, else a size. "1m" is a minute and "1M" a MiB. */
bool guess_threshold(const char *text, double *value);
/* Whether that guess was right, now that the unit is known. */
bool threshold_has_unit(const char *text, const char *unit);
/* "10" alerts outside 0..10, "10:" below 10, "~:10" above, "10:20" outside, "@10:20" inside. */
bool parse_range(const char *text, const char *unit, struct range *range);
bool range_alerts(const struct range *range, double value);

#endif
