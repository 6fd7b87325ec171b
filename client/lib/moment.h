/* SPDX-License-Identifier: MIT */
/* Points in time as people write them. */
#ifndef IOLENS_MOMENT_H
#define IOLENS_MOMENT_H

#include <stdbool.h>

/*
 * RFC 3339 (local time without an offset), "@1798000000", "-1h", "now", or "14:05": the last time
 * it was that, locally. now and the result are Unix seconds.
 */
bool parse_moment(const char *text, double now, double *moment);
double unix_now(void);
/* From here on it is always this time: a recording's end. */
void stop_the_clock(double unix_seconds);

#endif
