/* SPDX-License-Identifier: MIT */
/* The clients' sockets, and who may have one. */
#ifndef IOLENS_CONNECTIONS_H
#define IOLENS_CONNECTIONS_H

#include <uv.h>

#include "daemon/server/session.h"

/* The service must last until the stop. */
void connections_start(uv_loop_t *loop, const struct service *service);
/* Takes over the socket, which must be non-blocking. */
void connections_add(int fd);
/* After each tick, and after the limits have changed. */
void connections_review(void);
/* Has subscribers told without waiting for the tick. Cheap, and safe to call anywhere. */
void connections_wake(enum news news);
size_t connection_count(void);
/* Closes its handles, so the loop must turn once more. */
void connections_stop(void);

#endif
