/* SPDX-License-Identifier: MIT */
/* The former name of sleep_causes.h. */
#include "daemon/kernel/sleep_causes.h"
