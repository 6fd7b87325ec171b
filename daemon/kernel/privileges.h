/* SPDX-License-Identifier: MIT */
/* What the kernel allows this process, so that a refusal can be given its cause. */
#ifndef IOLENS_PRIVILEGES_H
#define IOLENS_PRIVILEGES_H

#include <stdbool.h>

bool has_capability(unsigned int capability);
bool may_trace(void);
bool kernel_has_btf(const char *path);
/* False in a container with process ids of its own. */
bool sees_all_processes(void);
/* Whether lockdown forbids reading kernel memory; `integrity` does not. */
bool kernel_is_locked_down(void);

#endif
