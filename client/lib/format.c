// SPDX-License-Identifier: MIT
#include "client/lib/format.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

__attribute__((format(printf, 1, 2))) static struct unit_text unit_printf(const char *format, ...)
{
	struct unit_text out;
	va_list args;

	va_start(args, format);
	vsnprintf(out.text, sizeof(out.text), format, args);
	va_end(args);
	return out;
}

/* Rounding never turns "a few" into none, nor "nearly all" into all. */
static struct unit_text format_share(double share)
{
	if (share > 0 && share < 0.0001)
		return unit_printf("<0.01%%");
	if (share > 0.9999 && share < 1)
		return unit_printf(">99.99%%");
	if (share == 0 || share >= 1)
		return unit_printf("%.0f%%", 100 * share);
	return unit_printf("%.*f%%", share < 0.01 || share > 0.99 ? 2 : 1, 100 * share);
}

struct unit_text format_value(double value, const char *unit)
{
	if (isnan(value))
		return unit_printf("-");
	if (text_equal(unit, "ns"))
		return format_duration(value);
	if (text_equal(unit, "bytes"))
		return format_size(value);
	if (text_equal(unit, "ratio"))
		return format_share(value);
	if (value >= 0 && value < 0x1p63 && value == (double)(uint64_t)value)
		return unit_printf("%.0f", value);
	return format_count(value);
}

struct unit_text format_rate(double value, const char *unit)
{
	if (isnan(value))
		return unit_printf("-");
	if (text_equal(unit, "ns") || text_equal(unit, "bytes"))
		return unit_printf("%s/s", format_value(value, unit).text);
	if (value > 0 && value < 0.01)
		return unit_printf("<0.01/s");
	return unit_printf("%s/s", format_count(value).text);
}

struct unit_text format_span(double seconds)
{
	static const struct {
		uint64_t seconds;
		char letter;
	} units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' }, { 1, 's' } };

	if (!(seconds >= 0 && seconds < 0x1p62))
		return unit_printf("-");
	unsigned long long whole = (unsigned long long)(seconds + 0.5);

	for (size_t i = 0; i + 1 < ARRAY_SIZE(units); i++) {
		unsigned long long large = whole / units[i].seconds;
		unsigned long long small = whole % units[i].seconds / units[i + 1].seconds;

		if (large && small)
			return unit_printf("%llu%c%llu%c", large, units[i].letter, small,
					   units[i + 1].letter);
		if (large)
			return unit_printf("%llu%c", large, units[i].letter);
	}
	return unit_printf("%llus", whole);
}

static struct unit_text format_local(double unix_seconds, bool always_date)
{
	struct unit_text out = { "-" };
	struct tm then, today;

	if (!(unix_seconds > -1e11 && unix_seconds < 1e11))
		return out;
	time_t moment = (time_t)unix_seconds, now = time(NULL);

	if (!localtime_r(&moment, &then) || !localtime_r(&now, &today))
		return out;
	bool is_today = then.tm_year == today.tm_year && then.tm_yday == today.tm_yday;

	strftime(out.text, sizeof(out.text), is_today && !always_date ? "%T" : "%F %T", &then);
	return out;
}

struct unit_text format_clock(double unix_seconds)
{
	return format_local(unix_seconds, false);
}

struct unit_text format_date(double unix_seconds)
{
	return format_local(unix_seconds, true);
}

const char *stat_unit(const char *stat, const char *kind, const char *unit)
{
	if (text_equal(stat, "over_share"))
		return "ratio";
	if (text_equal(stat, "count") || text_equal(stat, "over") ||
	    (text_equal(stat, "rate") && text_equal(kind, "histogram")))
		return "count";
	return unit;
}

struct unit_text format_stat_in(const char *kind, const char *unit, const cJSON *row,
				const char *stat)
{
	double value = json_number(row, stat);

	unit = stat_unit(stat, kind, unit);
	return text_equal(stat, "rate") ? format_rate(value, unit) : format_value(value, unit);
}

struct unit_text format_stat(const cJSON *result, const cJSON *row, const char *stat)
{
	return format_stat_in(json_text(result, "kind"), json_text(result, "unit"), row, stat);
}
