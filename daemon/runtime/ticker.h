/* SPDX-License-Identifier: MIT */
/* A tick every second, on a fixed grid: a late one does not move those after it. */
#ifndef IOLENS_TICKER_H
#define IOLENS_TICKER_H

#include <stdint.h>
#include <uv.h>

struct ticker_counts {
	uint64_t ticks;
	uint64_t late_ticks; /* taken over half a second late, or missed */
};

/* Missed ticks are not made up for: the next one covers their time. Logs a failure. */
int ticker_start(uv_loop_t *loop, uint64_t first_tick_ns, void (*on_tick)(uint64_t now_ns));
/* Closes its handle, so the loop must turn once more. Safe without a start. */
void ticker_stop(void);
struct ticker_counts ticker_counts(void);

#endif
