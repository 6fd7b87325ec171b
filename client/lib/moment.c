// SPDX-License-Identifier: MIT
#include "client/lib/moment.h"

#include "proto/units.h"

#include <ctype.h>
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

	if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
		return 0;
	for (++*at; isdigit((unsigned char)**at); ++*at) {
		place /= 10;
		fraction += place * (**at - '0');
	}
	return fraction;
}

static bool take_clock(const char **at, struct tm *tm, double *fraction)
{
	tm->tm_sec = 0;
	if (!take_number(at, 1, 2, 23, &tm->tm_hour) || !take(at, ":") ||
	    !take_number(at, 2, 2, 59, &tm->tm_min))
		return false;
	if (!take(at, ":"))
		return true;
	if (!take_number(at, 2, 2, 60, &tm->tm_sec))
		return false;
	*fraction = take_fraction(at);
	return true;
}

static bool take_date(const char **at, struct tm *tm)
{
	if (!take_number(at, 4, 4, 9999, &tm->tm_year) || !take(at, "-") ||
	    !take_number(at, 2, 2, 12, &tm->tm_mon) || !take(at, "-") ||
	    !take_number(at, 2, 2, 31, &tm->tm_mday))
		return false;
	tm->tm_year -= 1900;
	tm->tm_mon--;

	/* A day that does not exist is carried into another month. */
	struct tm carried = *tm;

	timegm(&carried);
	return carried.tm_mon == tm->tm_mon;
}

static bool take_offset(const char **at, int *seconds)
{
	int sign = **at == '-' ? -1 : 1, hours, minutes = 0;

	*seconds = 0;
	if (take(at, "Zz"))
		return true;
	if (!take(at, "+-") || !take_number(at, 2, 2, 23, &hours))
		return false;
	if ((take(at, ":") || **at) && !take_number(at, 2, 2, 59, &minutes))
		return false;
	*seconds = sign * (hours * 3600 + minutes * 60);
	return true;
}

static bool parse_date(const char *at, double *moment)
{
	struct tm tm = { 0 };
	double fraction = 0;
	int offset;

	if (!take_date(&at, &tm) || (*at && !(take(&at, "Tt ") && take_clock(&at, &tm, &fraction))))
		return false;
	if (!*at) {
		tm.tm_isdst = -1;
		*moment = (double)mktime(&tm) + fraction;
		return true;
	}
	if (!take_offset(&at, &offset) || *at)
		return false;
	*moment = (double)(timegm(&tm) - offset) + fraction;
	return true;
}

/* When the clocks change, a time of day comes twice or not at all: try it both ways. */
static bool parse_time_of_day(const char *at, double now, double *moment)
{
	time_t whole_now = (time_t)now;
	struct tm wanted;
	double fraction = 0;

	if (!localtime_r(&whole_now, &wanted) || !take_clock(&at, &wanted, &fraction) || *at)
		return false;
	*moment = -1;
	for (int attempt = 0; attempt < 6; attempt++) {
		struct tm tm = wanted;

		tm.tm_mday -= attempt / 2;
		tm.tm_isdst = attempt % 2;
		double candidate = (double)mktime(&tm) + fraction;

		if (tm.tm_hour == wanted.tm_hour && tm.tm_min == wanted.tm_min &&
		    candidate <= now && candidate > *moment)
			*moment = candidate;
	}
	return *moment >= 0;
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

bool parse_moment(const char *text, double now, double *moment)
{
	uint64_t ago;

	if (!strcmp(text, "now")) {
		*moment = now;
		return true;
	}
	if (*text == '@')
		return parse_epoch(text + 1, moment);
	if (*text != '-')
		return parse_date(text, moment) || parse_time_of_day(text, now, moment);
	if (!parse_duration(text + 1, NS_PER_SECOND, &ago))
		return false;
	*moment = now - (double)ago / NS_PER_SECOND;
	return true;
}
