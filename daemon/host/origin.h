/* SPDX-License-Identifier: MIT */
/* Which daemon this is, and on which host. */
#ifndef IOLENS_HOST_ORIGIN_H
#define IOLENS_HOST_ORIGIN_H

#include "daemon/recording/recording.h"

/* Once: it draws the instance. */
void origin_describe(struct origin *origin);
/* The host can be renamed at any time. */
void origin_catch_up(struct origin *origin);

#endif
