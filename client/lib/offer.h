/* SPDX-License-Identifier: MIT */
/* Turning on, for a time, a collector that an answer needs. */
#ifndef IOLENS_OFFER_H
#define IOLENS_OFFER_H

#include "client/lib/source.h"

#define OFFERED_SECONDS 600

/* In the running daemon; false for a recording. */
bool collector_is_off(struct source *source, const char *name);
/* Returns 0, or -1 when it was refused or is unavailable. */
int collector_enable_for_a_time(struct source *source, const char *name, struct failure *failure);

#endif
