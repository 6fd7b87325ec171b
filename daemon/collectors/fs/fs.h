/* SPDX-License-Identifier: MIT */
/* What the fs collector can say beyond a collector's usual answers. */
#ifndef IOLENS_FS_H
#define IOLENS_FS_H

#include "daemon/recording/filesystems.h"

/* The method that times this filesystem's calls, or NULL. */
const char *fs_method_of(const struct filesystem *fs);
bool fs_watches_syscalls(void);

#endif
