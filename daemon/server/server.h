/* SPDX-License-Identifier: MIT */
/* Answers clients on a listening socket. */
#ifndef IOLENS_SERVER_H
#define IOLENS_SERVER_H

#include <uv.h>

#include "daemon/config/config.h"
#include "daemon/recording/store/store.h"

/* The socket stays the caller's. The config must last until the next reload, or the stop. */
int server_start(uv_loop_t *loop, int listener, struct store *store, const struct config *config);
void server_reload(const struct config *config);
/* After a tick has been committed. */
void server_tick(void);
/* Closes its handles, so the loop must turn once more. Safe without a start. */
void server_stop(void);

#endif
