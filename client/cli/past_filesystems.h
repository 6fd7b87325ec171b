/* SPDX-License-Identifier: MIT */
/* Saying which filesystem a mount point stood for, when that is not simply the one there now. */
#ifndef IOLENS_PAST_FILESYSTEMS_H
#define IOLENS_PAST_FILESYSTEMS_H

#include "proto/json.h"

#include <stdbool.h>

/* One dim line, if any of the result's `filesystems` has been unmounted. Returns whether so. */
bool print_past_filesystems(const cJSON *result);

#endif
