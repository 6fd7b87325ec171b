/* SPDX-License-Identifier: MIT */
/* Joins the answers of `why`, which each stand alone, into findings that open, change and end. */
#ifndef IOLENS_WATCH_TRACKING_H
#define IOLENS_WATCH_TRACKING_H

#include "daemon/recording/recording.h"

/* `answer` is NULL when `why` refused. `now` is the moment at which it was asked. */
void tracking_update(struct recording *recording, const cJSON *answer, struct moment now);

#endif
