/* SPDX-License-Identifier: MIT */
/* Times the turns of the loop: while one lasts, no client is answered and no tick is taken. */
#ifndef IOLENS_TURNS_H
#define IOLENS_TURNS_H

#include <stdint.h>
#include <uv.h>

struct turn_times {
	uint64_t wall_ns; /* with whatever the daemon had to wait for, a CPU too */
	uint64_t cpu_ns;
};

void turns_start(uv_loop_t *loop);
/* Closes its handle, so the loop must turn once more. */
void turns_stop(void);
/* Each is the longest of its kind since the last turns_forget(). */
struct turn_times turns_longest(void);
void turns_forget(void);

#endif
