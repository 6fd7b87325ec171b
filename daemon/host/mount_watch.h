/* SPDX-License-Identifier: MIT */
/* Keeps the recording's filesystems and disks in step with the kernel. */
#ifndef IOLENS_WATCH_H
#define IOLENS_WATCH_H

#include <uv.h>

#include "daemon/host/host.h"

/*
 * Returns 0, or a negative errno after logging it. The host must last until the stop. `changed`
 * follows each change of the filesystems or the disks.
 */
int mount_watch_start(uv_loop_t *loop, const struct host *host, void (*changed)(void));
void mount_watch_stop(void);
void mount_watch_tick(void);
/*
 * Takes in any change that is still waiting, unless a storm of mounts has made that too dear. Call
 * it before answering about mount points.
 */
void mount_watch_catch_up(void);

/* The filesystem that a BPF program numbered, or NULL. */
struct filesystem *mount_watch_resolve(uint32_t kernel_id);

#endif
