/* SPDX-License-Identifier: MIT */
/* The system calls that a task may be blocked in: their names, and where their files are found. */
#ifndef IOLENS_WAIT_CALLS_H
#define IOLENS_WAIT_CALLS_H

#include "bpf/layout.h"

void wait_calls_fill(struct wait_call_kind kinds[WAIT_CALL_COUNT]);
/* Of an enum wait_call. A call that is newer than the build is "syscall_NUMBER". It lasts. */
const char *wait_call_name(unsigned int call);

#endif
