/* SPDX-License-Identifier: MIT */
/* Asks `why` whenever something may be wrong, and keeps the recording's board of findings. */
#ifndef IOLENS_WATCHER_H
#define IOLENS_WATCHER_H

#include "daemon/recording/recording.h"

struct watcher;

/* Release with watcher_free(), before the recording. */
struct watcher *watcher_new(struct recording *recording);
void watcher_free(struct watcher *watcher);

/* After each commit. Returns whether a look is under way, for watcher_work() to go on with. */
bool watcher_tick(struct watcher *watcher, struct moment now);
/* Does about a millisecond's work, and returns whether there is more. */
bool watcher_work(struct watcher *watcher);

#endif
