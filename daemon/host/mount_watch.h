/* SPDX-License-Identifier: MIT */
/* Keeps the table of filesystems in step with the kernel. */
#ifndef IOLENS_WATCH_H
#define IOLENS_WATCH_H

#include <uv.h>

#include "daemon/config/config.h"
#include "daemon/recording/mount_log.h"
#include "daemon/recording/filesystems.h"
#include "daemon/recording/store/store.h"

/* Returns 0, or a negative errno after logging it. `changed` follows each change of the table. */
int mount_watch_start(uv_loop_t *loop, const struct config *config, struct store *store,
		      void (*changed)(void));
void mount_watch_stop(void);
void mount_watch_tick(uint64_t now_ns);
/* Takes in any change that is still waiting. Call it before answering about mount points. */
void mount_watch_catch_up(void);

/* The filesystem that a BPF program numbered, or NULL. */
struct filesystem *mount_watch_resolve(uint32_t kernel_id);

#endif
