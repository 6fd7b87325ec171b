/* SPDX-License-Identifier: MIT */
/*
 * While a task is preempted inside a trampoline's program, or from Linux 7.0 a raw tracepoint's,
 * the kernel skips that program on its CPU. Kprobes and perf's tracepoints cannot be preempted.
 */
#ifndef IOLENS_PREEMPTION_H
#define IOLENS_PREEMPTION_H

#include <stdbool.h>

#include "proto/names.h"

/* As at the first call. In doubt it says yes: that costs time, where a wrong no loses calls. */
bool kernel_preempts(void);
bool kernel_preempts_tracepoints(void);
/* The next method to try, the best one after HOOKS_AUTO. The last is HOOKS_SYSCALL. */
enum hook_method hook_method_after(enum hook_method method);

#endif
