/* SPDX-License-Identifier: MIT */
/* Single calls: slow ones from the ring, and stuck ones from the task iterator. */
#ifndef IOLENS_FS_CALLS_H
#define IOLENS_FS_CALLS_H

#include <uv.h>

#include "daemon/recording/events.h"

/* Returns 0 or a negative errno. */
int fs_calls_start(uv_loop_t *loop, bool attribution);
void fs_calls_stop(void);
/* Updates the stuck list, and returns it. Valid until the next call. */
const struct stuck_call *fs_calls_find_stuck(uint64_t now_ns, size_t *count);

/* "ENOSPC"; the kernel's own, such as "ERESTARTSYS", too. Valid until the next call. */
const char *errno_label(unsigned int number);

#endif
