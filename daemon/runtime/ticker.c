// SPDX-License-Identifier: MIT
#include "daemon/runtime/ticker.h"

#include <errno.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/log.h"

#define LATE_NS (NS_PER_SECOND / 2)

/* libuv's timers rearm from the time at which they ran, and so would drift. */
static int timer_fd = -1;
static uv_poll_t timer;
static void (*tick)(uint64_t now_ns);
static uint64_t due_ns;
static struct ticker_counts counts;

static void on_timer(uv_poll_t *handle, int status, int events)
{
	uint64_t expired;

	if (read(timer_fd, &expired, sizeof(expired)) != sizeof(expired))
		return;

	uint64_t now_ns = monotonic_ns();

	if (now_ns - due_ns > LATE_NS) {
		counts.late_ticks += expired > 1 ? expired - 1 : 1;
		log_debug("a tick came %s late", format_duration((double)(now_ns - due_ns)).text);
	}
	due_ns += expired * NS_PER_SECOND;
	counts.ticks++;
	tick(now_ns);
}

int ticker_start(uv_loop_t *loop, uint64_t first_tick_ns, void (*on_tick)(uint64_t now_ns))
{
	struct itimerspec schedule = {
		.it_value = { (time_t)(first_tick_ns / NS_PER_SECOND),
			      (long)(first_tick_ns % NS_PER_SECOND) },
		.it_interval = { 1, 0 },
	};
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	int err = fd < 0 || timerfd_settime(fd, TFD_TIMER_ABSTIME, &schedule, NULL)
			  ? -errno
			  : uv_poll_init(loop, &timer, fd);

	if (err) {
		log_error("cannot start the timer: %s", strerror(-err));
		if (fd >= 0)
			close(fd);
		return err;
	}
	timer_fd = fd;
	tick = on_tick;
	due_ns = first_tick_ns;
	return uv_poll_start(&timer, UV_READABLE, on_timer);
}

void ticker_stop(void)
{
	if (timer_fd < 0)
		return;
	uv_close((uv_handle_t *)&timer, NULL);
	close(timer_fd);
	timer_fd = -1;
}

struct ticker_counts ticker_counts(void)
{
	return counts;
}
