/* SPDX-License-Identifier: MIT */
/* Answers clients on a listening socket. */
#ifndef IOLENS_SERVER_H
#define IOLENS_SERVER_H

#include <uv.h>

#include "daemon/server/service.h"

/* The socket stays the caller's. The service must last until the stop. */
int server_start(uv_loop_t *loop, int listener, const struct service *service);
/* After each tick, and after the service's limits have changed. */
void server_review(void);
/* Closes its handles, so the loop must turn once more. Safe without a start. */
void server_stop(void);

#endif
