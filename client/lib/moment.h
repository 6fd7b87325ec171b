/* SPDX-License-Identifier: MIT */
/* Points in time as people write them. */
#ifndef IOLENS_MOMENT_H
#define IOLENS_MOMENT_H

#include <stdbool.h>

/*
 * "now", "@1798000000", "-1h", "2 hours ago", or a date and a time as logs write them. Without a
 * zone it is local, and without a year or a date, the last time it was that. now and the result
 * are Unix seconds.
 */
bool parse_moment(const char *text, double now, double *moment);
double unix_now(void);
/* From here on it is always this time: a recording's end. */
void stop_the_clock(double unix_seconds);

#endif
