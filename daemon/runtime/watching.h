/* SPDX-License-Identifier: MIT */
/* Drives the watcher from the loop, a piece at each turn. */
#ifndef IOLENS_WATCHING_H
#define IOLENS_WATCHING_H

#include <uv.h>

#include "daemon/recording/recording.h"

void watching_start(uv_loop_t *loop, struct recording *recording);
/* After each commit. */
void watching_tick(void);
/* Closes its handle, so the loop must turn once more. */
void watching_stop(void);

#endif
