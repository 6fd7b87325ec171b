/* SPDX-License-Identifier: MIT */
/* The `syscall` method: two hooks for all types, and each type's markers. */
#ifndef IOLENS_FS_SYSCALLS_H
#define IOLENS_FS_SYSCALLS_H

#include <stdint.h>

#include "daemon/collectors/fs/types.h"
#include "daemon/recording/coverage.h"

/* Does nothing if they are attached already. Returns 0 or a negative errno. */
int syscall_hooks_start(bool attribution);
void syscall_hooks_stop(void);
bool syscall_hooks_attached(void);
/* An upper bound: the kernel does not say which system calls they were. */
uint64_t syscall_hooks_new_skips(void);

/* Attaches those that this kernel has. They keep the type's module loaded. */
void markers_attach(enum fs_type type);
void markers_detach(enum fs_type type);
/* How much of an operation this method sees on the type, or saw while it was mounted. */
struct coverage syscall_coverage(enum fs_type type, enum fs_op op);

#endif
