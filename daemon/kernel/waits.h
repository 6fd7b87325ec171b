/* SPDX-License-Identifier: MIT */
/* Finds the kernel functions in which a sleep has a known cause, and tells the BPF programs. */
#ifndef IOLENS_WAITS_H
#define IOLENS_WAITS_H

#include <stdbool.h>

#include "proto/names.h"

/* Starts a search, unless the loaded modules are the same as at the last one. */
void waits_refresh(void);
/* Reads a piece of the kernel's symbols. Returns whether there was anything to do. */
bool waits_work(void);
void waits_stop(void);
bool waits_can_tell(enum cause cause);

#endif
