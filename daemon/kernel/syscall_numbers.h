/* SPDX-License-Identifier: MIT */
/* Tells the BPF programs what each system call number means on this architecture. */
#ifndef IOLENS_SYSCALL_NUMBERS_H
#define IOLENS_SYSCALL_NUMBERS_H

#include "bpf/layout.h"

void syscall_numbers_fill(__u8 kinds[SYSCALL_NUMBERS]);

#endif
