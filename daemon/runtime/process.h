/* SPDX-License-Identifier: MIT */
/* The daemon as a process: its streams, limits and memory. */
#ifndef IOLENS_PROCESS_H
#define IOLENS_PROCESS_H

#include <stdbool.h>

/* Before anything else. */
void process_prepare(void);
/* So that it never has to read itself from a disk that hangs. Returns whether all is locked. */
bool process_lock_memory(void);

#endif
