/* SPDX-License-Identifier: MIT */
/* Tells the BPF programs what each system call number means on this architecture. */
#ifndef IOLENS_SYSCALL_NUMBERS_H
#define IOLENS_SYSCALL_NUMBERS_H

#include "bpf/layout.h"

/* The table must be zeroed, and no program may be reading it yet. */
void syscall_numbers_fill(struct syscall_table *table);

#endif
