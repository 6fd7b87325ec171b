/* SPDX-License-Identifier: MIT */
/* Calls that took longer than their threshold, for those who read them. */
#ifndef IOLENS_SLOW_LOG_H
#define IOLENS_SLOW_LOG_H

#include "daemon/events/call_log.h"

typedef void slow_listener(const struct call_record *record, void *context);

const struct call_log *slow_log(void);
/* The one listener hears of each call as it is added. NULL: none. */
void slow_log_listen(slow_listener *listener, void *context);

#endif
