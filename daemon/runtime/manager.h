/* SPDX-License-Identifier: MIT */
/* What the service manager is told. Without one, these do nothing. */
#ifndef IOLENS_MANAGER_H
#define IOLENS_MANAGER_H

#include <uv.h>

/* Feeds the watchdog from the loop, so that a loop that hangs gets the daemon restarted. */
void manager_start(uv_loop_t *loop);
void manager_ready(const char *status);
void manager_reloading(void);
/* Closes its handle, so the loop must turn once more. */
void manager_stop(void);

#endif
