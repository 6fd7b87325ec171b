// SPDX-License-Identifier: MIT
#include "client/lib/moment.h"

#include "proto/memory.h"
#include "proto/units.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The end of the year 9999. */
#define LAST_MOMENT 253402300799.0

static double stopped_at;

void stop_the_clock(double unix_seconds)
{
	stopped_at = unix_seconds;
}

double unix_now(void)
{
	struct timespec now;

	if (stopped_at > 0)
		return stopped_at;
	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / NS_PER_SECOND;
}

static bool take(const char **at, const char *any_of)
{
	if (!**at || !strchr(any_of, **at))
		return false;
	++*at;
	return true;
}

static bool take_number(const char **at, int fewest_digits, int most_digits, int most, int *number)
{
	int digits = 0;

	for (*number = 0; digits < most_digits && isdigit((unsigned char)**at); digits++)
		*number = 10 * *number + *(*at)++ - '0';
	return digits >= fewest_digits && *number <= most;
}

static double take_fraction(const char **at)
{
	double fraction = 0, place = 1;

	if ((**at != '.' && **at != ',') || !isdigit((unsigned char)(*at)[1]))
		return 0;
	for (++*at; isdigit((unsigned char)**at); ++*at) {
		place /= 10;
		fraction += place * (**at - '0');
	}
	return fraction;
}

static bool take_word(const char **at, const char *word, size_t length)
{
	if (!length || strncasecmp(*at, word, length) != 0 || isalpha((unsigned char)(*at)[length]))
		return false;
	*at += length;
	return true;
}

/* In full, or by its first three letters. */
static bool take_name(const char **at, const char *const *names, int *index)
{
	for (*index = 0; names[*index]; ++*index)
		if (take_word(at, names[*index], strlen(names[*index])) ||
		    take_word(at, names[*index], 3))
			return true;
	return false;
}

enum {
	HAS_WEEKDAY = 1 << 0,
	HAS_YEAR = 1 << 1,
	HAS_MONTH = 1 << 2,
	HAS_DAY = 1 << 3,
	HAS_CLOCK = 1 << 4,
	HAS_ZONE = 1 << 5,
	HAS_DATE = HAS_YEAR | HAS_MONTH | HAS_DAY,
};

/* A date and a time, as far as they were written. */
struct written {
	unsigned parts;
	struct tm tm;
	double fraction;
	bool is_relative; /* "today" or "yesterday" */
	int days_ago;
	bool has_offset; /* else the zone is the local one */
	int offset;
	int is_dst; /* by the local zone's abbreviation; -1 without one */
};

/* Each of these takes one part, and returns what it has read, or 0. */
typedef unsigned part_taker(const char **at, struct written *written);

static unsigned take_clock(const char **at, struct written *written)
{
	struct tm *tm = &written->tm;

	if (!take_number(at, 1, 2, 23, &tm->tm_hour) || !take(at, ":") ||
	    !take_number(at, 2, 2, 59, &tm->tm_min))
		return 0;
	if (!take(at, ":"))
		return HAS_CLOCK;
	if (!take_number(at, 2, 2, 60, &tm->tm_sec))
		return 0;
	written->fraction = take_fraction(at);
	return HAS_CLOCK;
}

static unsigned take_date(const char **at, struct written *written)
{
	struct tm *tm = &written->tm;

	if (!take_number(at, 4, 4, 9999, &tm->tm_year) || !take(at, "-/") ||
	    !take_number(at, 2, 2, 12, &tm->tm_mon) || !take(at, "-/") ||
	    !take_number(at, 2, 2, 31, &tm->tm_mday))
		return 0;
	tm->tm_year -= 1900;
	tm->tm_mon--;
	if (**at && isdigit((unsigned char)(*at)[1]))
		take(at, "Tt");
	return HAS_DATE;
}

static unsigned take_year_or_day(const char **at, struct written *written)
{
	const char *start = *at;
	int number;

	if (!take_number(at, 1, 4, 9999, &number) || isdigit((unsigned char)**at))
		return 0;
	if (*at - start == 4) {
		written->tm.tm_year = number - 1900;
		return HAS_YEAR;
	}
	written->tm.tm_mday = number;
	return *at - start <= 2 ? HAS_DAY : 0;
}

static unsigned take_named_part(const char **at, struct written *written)
{
	static const char *const months[] = { "january",   "february", "march",    "april",
					      "may",       "june",     "july",     "august",
					      "september", "october",  "november", "december",
					      NULL };
	static const char *const weekdays[] = { "sunday",   "monday", "tuesday",  "wednesday",
						"thursday", "friday", "saturday", NULL };
	static const char *const days[] = { "today", "yesterday", NULL };
	int index;

	if (take_name(at, months, &index)) {
		written->tm.tm_mon = index;
		return HAS_MONTH;
	}
	if (take_name(at, weekdays, &index)) {
		written->tm.tm_wday = index;
		return HAS_WEEKDAY;
	}
	written->is_relative = take_name(at, days, &written->days_ago);
	return written->is_relative ? HAS_DATE : 0;
}

/* An abbreviation means different zones in different places, so only this host's own is taken. */
static unsigned take_zone(const char **at, struct written *written)
{
	int sign = **at == '-' ? -1 : 1, hours, minutes = 0;

	if (!(written->parts & HAS_CLOCK))
		return 0;
	written->has_offset = true;
	if (take_word(at, "Z", 1) || take_word(at, "UTC", 3) || take_word(at, "GMT", 3))
		return HAS_ZONE;
	if (take(at, "+-")) {
		if (!take_number(at, 2, 2, 23, &hours) ||
		    ((take(at, ":") || isdigit((unsigned char)**at)) &&
		     !take_number(at, 2, 2, 59, &minutes)))
			return 0;
		written->offset = sign * (hours * 3600 + minutes * 60);
		return HAS_ZONE;
	}
	written->has_offset = false;
	tzset();
	for (written->is_dst = 0; written->is_dst < 2; written->is_dst++)
		if (take_word(at, tzname[written->is_dst], strlen(tzname[written->is_dst])))
			return HAS_ZONE;
	return 0;
}

static bool take_part(const char **at, struct written *written)
{
	static part_taker *const takers[] = { take_date, take_clock, take_year_or_day,
					      take_named_part, take_zone };

	for (size_t i = 0; i < ARRAY_SIZE(takers); i++) {
		struct written more = *written;
		const char *rest = *at;
		unsigned part = takers[i](&rest, &more);

		if (!part || part & written->parts)
			continue;
		*written = more;
		written->parts |= part;
		*at = rest + strspn(rest, " ,");
		return true;
	}
	return false;
}

/* On that day. False for a time that the clocks skipped, or that was in the other season. */
static bool moment_on(const struct written *written, struct tm day, int is_dst, double *moment)
{
	struct tm tm = written->tm;

	tm.tm_year = day.tm_year;
	tm.tm_mon = day.tm_mon;
	tm.tm_mday = day.tm_mday;
	tm.tm_isdst = is_dst;
	*moment = (double)(written->has_offset ? timegm(&tm) - written->offset : mktime(&tm)) +
		  written->fraction;
	return is_dst < 0 || written->tm.tm_sec == 60 ||
	       (tm.tm_hour == written->tm.tm_hour && tm.tm_min == written->tm.tm_min);
}

/* A day that does not exist is carried into another month. */
static bool day_exists(const struct written *written, struct tm day)
{
	int month = day.tm_mon;

	day.tm_hour = day.tm_min = day.tm_sec = 0;
	timegm(&day);
	return (written->is_relative || day.tm_mon == month) &&
	       (!(written->parts & HAS_WEEKDAY) || day.tm_wday == written->tm.tm_wday);
}

/* When the clocks change, a time of day comes twice or not at all: try it both ways. */
static bool last_time_of_day(const struct written *written, struct tm today, double now,
			     double *moment)
{
	*moment = -1;
	for (int attempt = 0; attempt < 6; attempt++) {
		struct tm day = today;
		double candidate;

		day.tm_mday -= attempt / 2;
		if (written->is_dst != !(attempt % 2) &&
		    moment_on(written, day, attempt % 2, &candidate) && candidate <= now &&
		    candidate > *moment)
			*moment = candidate;
	}
	return *moment >= 0;
}

static bool parse_written(const char *at, double now, double *moment)
{
	struct written written = { .is_dst = -1 };
	struct tm today;

	while (*at)
		if (!take_part(&at, &written))
			return false;

	time_t whole_now = (time_t)now + written.offset;
	unsigned date = written.parts & HAS_DATE;
	struct tm day = written.tm;

	if (!(written.has_offset ? gmtime_r : localtime_r)(&whole_now, &today))
		return false;
	if (!date)
		return (written.parts & ~HAS_ZONE) == HAS_CLOCK &&
		       last_time_of_day(&written, today, now, moment);
	if (written.is_relative) {
		day = today;
		day.tm_mday -= written.days_ago;
	} else if (date == (HAS_MONTH | HAS_DAY)) {
		day.tm_year = today.tm_year;
		day.tm_year -= day.tm_mon > today.tm_mon ||
			       (day.tm_mon == today.tm_mon && day.tm_mday > today.tm_mday);
	} else if (date != HAS_DATE) {
		return false;
	}
	return day_exists(&written, day) && moment_on(&written, day, written.is_dst, moment);
}

static bool parse_epoch(const char *at, double *moment)
{
	if (!isdigit((unsigned char)*at))
		return false;
	for (*moment = 0; isdigit((unsigned char)*at); at++)
		*moment = 10 * *moment + (*at - '0');
	*moment += take_fraction(&at);
	return !*at && *moment <= LAST_MOMENT;
}

/* "-2h", "2 hours ago" */
static bool parse_time_ago(const char *text, double now, double *moment)
{
	static const char ago[] = " ago";
	size_t length = strlen(text);
	uint64_t ns;

	if (*text != '-' &&
	    (length < sizeof(ago) || strcasecmp(text + length - strlen(ago), ago) != 0))
		return false;
	char *span = *text == '-' ? xstrdup(text + 1)
				  : xasprintf("%.*s", (int)(length - strlen(ago)), text);
	bool valid = parse_duration(span, *text == '-' ? NS_PER_SECOND : 0, &ns);

	free(span);
	if (valid)
		*moment = now - (double)ns / NS_PER_SECOND;
	return valid;
}

bool parse_moment(const char *text, double now, double *moment)
{
	if (!strcasecmp(text, "now")) {
		*moment = now;
		return true;
	}
	if (*text == '@')
		return parse_epoch(text + 1, moment);
	return parse_time_ago(text, now, moment) || parse_written(text, now, moment);
}
