/* SPDX-License-Identifier: MIT */
/* The function hooks that all filesystem types share. They come before the first type's own. */
#ifndef IOLENS_FS_VFS_H
#define IOLENS_FS_VFS_H

#include "daemon/collectors/fs/functions.h"
#include "daemon/recording/coverage.h"

/* Takes the next step towards attaching them. Returns whether there was one. */
bool vfs_hooks_work(bool attribution);
void vfs_hooks_stop(void);
/* NULL if no method worked. */
const struct function_hooks *vfs_hooks(void);
uint64_t vfs_hooks_new_skips(void);
/* Of an operation that the type's own hooks have no gap in. */
struct coverage vfs_coverage(enum fs_op op);

#endif
