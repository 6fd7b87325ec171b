/* SPDX-License-Identifier: MIT */
/* The methods that change the daemon. */
#ifndef IOLENS_SWITCH_H
#define IOLENS_SWITCH_H

#include "daemon/answers/method.h"

extern const struct method enable_method, disable_method;

#endif
