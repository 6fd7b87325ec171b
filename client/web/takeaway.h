/* SPDX-License-Identifier: MIT */
/* A span as a file, made by the same programs that make it on the command line. */
#ifndef IOLENS_TAKEAWAY_H
#define IOLENS_TAKEAWAY_H

#include "client/web/site.h"

/* Each returns a descriptor of the file, which has no name, or -1. */
typedef int takeaway(const struct site *site, struct time_span span, struct failure *failure);

takeaway takeaway_capture, takeaway_report;

#endif
