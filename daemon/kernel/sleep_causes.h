/* SPDX-License-Identifier: MIT */
/* Finds the kernel functions in which a sleep has a known cause, and tells the BPF programs. */
#ifndef IOLENS_SLEEP_CAUSES_H
#define IOLENS_SLEEP_CAUSES_H

#include <stdbool.h>

#include "proto/names.h"

/* Starts a search, unless the loaded modules are the same as at the last one. */
void sleep_causes_refresh(void);
/* Reads a piece of the kernel's symbols. Returns whether there was anything to do. */
bool sleep_causes_work(void);
void sleep_causes_stop(void);
/* Whether the functions that stand for this cause were found. */
bool sleep_causes_can_tell(enum cause cause);

#endif
