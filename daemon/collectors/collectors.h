/* SPDX-License-Identifier: MIT */
/* All collectors together: turning them on and off, and recording how they stand. */
#ifndef IOLENS_COLLECTORS_H
#define IOLENS_COLLECTORS_H

#include <uv.h>

#include "daemon/collectors/settings.h"
#include "daemon/recording/recording.h"

/* Starts the enabled ones, and returns when their hooks are in place. The core must be loaded. */
void collectors_start(uv_loop_t *loop, struct recording *recording,
		      const struct collector_settings *settings);
void collectors_reload(const struct collector_settings *settings);
/* After the filesystems or the disks changed. Does nothing before the start. */
void collectors_refresh(void);
/* Reads all that they have counted into the open tick. */
void collectors_sample(uint64_t now_ns);
/* Closes its handle, so the loop must turn once more. Safe without a start. */
void collectors_stop(void);

/* for_ns of 0 makes the change last. The recording's status tells whether it worked. */
void collector_switch(enum collector_id id, bool on, uint64_t for_ns);
/* Whether hooks may still be on their way in or out, a piece at each turn of the loop. */
bool collectors_are_busy(void);

#endif
