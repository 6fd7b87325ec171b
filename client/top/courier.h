/* SPDX-License-Identifier: MIT */
/* A thread that asks the latest question again and again, so that keys never wait for answers. */
#ifndef IOLENS_TOP_COURIER_H
#define IOLENS_TOP_COURIER_H

#include "client/top/question.h"

struct courier;

/* From here on the invocation's source is the thread's. NULL when it cannot be started. */
struct courier *courier_start(struct invocation *invocation, const struct question *question);
void courier_ask(struct courier *courier, const struct question *question);
/* Readable when there is something to take. */
int courier_fd(const struct courier *courier);
/* Replaces each of these, if newer ones have come. */
void courier_take(struct courier *courier, struct answers **figures, struct answers **findings);
/* False when the thread is still waiting for the daemon: then nothing is released. */
bool courier_stop(struct courier *courier);

#endif
