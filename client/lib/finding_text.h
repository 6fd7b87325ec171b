/* SPDX-License-Identifier: MIT */
/* When a finding of `why` was, to the precision that history has left. Release with free(). */
#ifndef IOLENS_FINDING_TEXT_H
#define IOLENS_FINDING_TEXT_H

#include "client/lib/format.h"

typedef struct unit_text time_format(double unix_seconds);

/* "03:00:12", "03:00:12 or earlier", "03:00:00 (to within 2m)". */
char *finding_start_text(const cJSON *finding, time_format *format);
/* NULL for one that is ongoing. */
char *finding_end_text(const cJSON *finding, time_format *format);
/* "Since: 03:00:12, until 03:04:40." */
char *finding_time_line(const cJSON *finding);

#endif
