// SPDX-License-Identifier: MIT
#include "daemon/runtime/manager.h"

#include <inttypes.h>
#include <stdbool.h>
#include <systemd/sd-daemon.h>

#include "proto/clock.h"

static uv_timer_t watchdog;

static void feed_watchdog(uv_timer_t *timer)
{
	sd_notify(false, "WATCHDOG=1");
}

void manager_start(uv_loop_t *loop)
{
	uint64_t timeout_us;

	uv_timer_init(loop, &watchdog);
	if (sd_watchdog_enabled(false, &timeout_us) > 0)
		uv_timer_start(&watchdog, feed_watchdog, 0, timeout_us / 1000 / 3 + 1);
}

void manager_ready(const char *status)
{
	sd_notifyf(false, "READY=1\nSTATUS=%s", status);
}

void manager_reloading(void)
{
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		   (uint64_t)(monotonic_ns() / NS_PER_US));
}

void manager_stop(void)
{
	sd_notify(false, "STOPPING=1");
	uv_close((uv_handle_t *)&watchdog, NULL);
}
