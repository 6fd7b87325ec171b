// SPDX-License-Identifier: MIT
#include "daemon/runtime/watching.h"

#include "daemon/answers/watch/watcher.h"
#include "proto/clock.h"

static struct watcher *watcher;
static uv_idle_t worker;

static void on_turn(uv_idle_t *handle)
{
	if (!watcher_work(watcher))
		uv_idle_stop(handle);
}

void watching_start(uv_loop_t *loop, struct recording *recording)
{
	watcher = watcher_new(recording);
	uv_idle_init(loop, &worker);
}

void watching_tick(void)
{
	if (watcher_tick(watcher, moment_now()))
		uv_idle_start(&worker, on_turn);
}

void watching_stop(void)
{
	uv_close((uv_handle_t *)&worker, NULL);
	watcher_free(watcher);
	watcher = NULL;
}
