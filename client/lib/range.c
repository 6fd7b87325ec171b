// SPDX-License-Identifier: MIT
#include "client/lib/range.h"

#include "proto/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_THRESHOLD 63

/* Digits with at most one point. Returns where they end, or NULL. */
static const char *read_number(const char *text, double *value)
{
	size_t length = strspn(text, "0123456789.");
	char *end;

	*value = strtod(text, &end);
	return length && end == text + length ? end + strspn(end, " ") : NULL;
}

static bool parse_count(const char *text, double *value)
{
	const char *suffix = read_number(text, value);

	if (!suffix || !*suffix)
		return suffix;
	*value *= *suffix == 'G' ? 1e9 : *suffix == 'M' ? 1e6 : 1e3;
	return strchr("kKMG", *suffix) && !suffix[1];
}

static bool parse_share(const char *text, double *value)
{
	const char *suffix = read_number(text, value);
	char scaled[LONGEST_THRESHOLD + sizeof("e-2")];

	if (!suffix || (*suffix && strcmp(suffix, "%") != 0))
		return false;
	if (*suffix) {
		/* Dividing would round twice, and put 0.7% on the wrong side of 7 in 1,000. */
		snprintf(scaled, sizeof(scaled), "%.*se-2", (int)strcspn(text, " %"), text);
		*value = strtod(scaled, NULL);
	}
	return *value <= 1;
}

static bool parse_part(const char *text, size_t length, const char *unit, double *value)
{
	char part[LONGEST_THRESHOLD + 1];
	uint64_t whole = 0;

	if (length >= 2 && !memcmp(text + length - 2, "/s", 2))
		length -= 2;
	if (length > LONGEST_THRESHOLD)
		return false;
	memcpy(part, text, length);
	part[length] = '\0';
	if (!strcmp(unit, "ratio"))
		return parse_share(part, value);
	if (!strcmp(unit, "count"))
		return parse_count(part, value);
	bool valid =
		strcmp(unit, "ns") ? parse_size(part, &whole) : parse_duration(part, 1, &whole);

	*value = (double)whole;
	return valid;
}

bool parse_threshold(const char *text, const char *unit, double *value)
{
	return parse_part(text, strlen(text), unit, value);
}

bool guess_threshold(const char *text, double *value)
{
	bool is_mebibytes = *text && text[strlen(text) - 1] == 'M';

	return (!is_mebibytes && parse_threshold(text, "ns", value)) ||
	       parse_threshold(text, "bytes", value);
}

bool parse_range(const char *text, const char *unit, struct range *range)
{
	*range = (struct range){ .high = INFINITY, .alert_inside = *text == '@' };
	text += range->alert_inside;

	const char *colon = strchr(text, ':');

	if (!colon)
		return parse_threshold(text, unit, &range->high);
	if (colon == text + 1 && *text == '~')
		range->low = -INFINITY;
	else if (colon != text && !parse_part(text, (size_t)(colon - text), unit, &range->low))
		return false;
	if (!colon[1])
		return colon != text;
	return parse_threshold(colon + 1, unit, &range->high) && range->low <= range->high;
}

bool range_alerts(const struct range *range, double value)
{
	return (value >= range->low && value <= range->high) == range->alert_inside;
}

bool threshold_has_unit(const char *text, const char *unit)
{
	double guessed, meant;

	return unit && guess_threshold(text, &guessed) && parse_threshold(text, unit, &meant) &&
	       guessed == meant;
}
