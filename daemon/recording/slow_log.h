/* SPDX-License-Identifier: MIT */
/* Calls that took longer than their threshold, for those who read them. */
#ifndef IOLENS_SLOW_LOG_H
#define IOLENS_SLOW_LOG_H

#include "daemon/recording/call_log.h"

const struct call_log *slow_log(void);
/* The one listener is called after each call is added. */
void slow_log_listen(void (*listener)(void));

#endif
