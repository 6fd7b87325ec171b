// SPDX-License-Identifier: MIT
#include "daemon/runtime/turns.h"

#include <sys/param.h>

#include "proto/clock.h"

static uv_check_t turn_end;
static struct turn_times at_last_turn, longest;

/* libuv calls back from within its poll, so only it can tell how long it slept there. */
static struct turn_times busy_clocks(void)
{
	return (struct turn_times){ monotonic_ns() - uv_metrics_idle_time(turn_end.loop),
				    clock_ns(CLOCK_THREAD_CPUTIME_ID) };
}

static void on_turn_end(uv_check_t *handle)
{
	struct turn_times now = busy_clocks();

	if (now.wall_ns > at_last_turn.wall_ns)
		longest.wall_ns = MAX(longest.wall_ns, now.wall_ns - at_last_turn.wall_ns);
	longest.cpu_ns = MAX(longest.cpu_ns, now.cpu_ns - at_last_turn.cpu_ns);
	at_last_turn = now;
}

void turns_start(uv_loop_t *loop)
{
	uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
	uv_check_init(loop, &turn_end);
	uv_check_start(&turn_end, on_turn_end);
	turns_forget();
}

void turns_stop(void)
{
	uv_close((uv_handle_t *)&turn_end, NULL);
}

struct turn_times turns_longest(void)
{
	return longest;
}

void turns_forget(void)
{
	at_last_turn = busy_clocks();
	longest = (struct turn_times){ 0 };
}
