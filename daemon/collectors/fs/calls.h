/* SPDX-License-Identifier: MIT */
/* Single calls: slow ones from the ring, and stuck ones from the task iterator. */
#ifndef IOLENS_FS_CALLS_H
#define IOLENS_FS_CALLS_H

#include <uv.h>

#include "bpf/layout.h"
#include "daemon/recording/recording.h"

/* The waits collector lists its own, and what is stuck while fs is off. */
int waits_calls_start(uv_loop_t *loop, struct recording *recording, bool attribution);
void waits_calls_stop(void);
void waits_calls_sample(void);

/* Returns 0 or a negative errno. */
int fs_calls_start(uv_loop_t *loop, struct recording *recording, bool attribution);
void fs_calls_stop(void);
/* After a change of shared.slow_ns or shared.usage_wanted. */
void fs_calls_set_thresholds(void);
/* Records the slow calls that are waiting, and what is stuck now. */
void fs_calls_sample(void);
/* Why stuck calls could not be looked for the last time, or NULL. */
const char *fs_calls_blindness(void);

/* With its labels and its path from the mount point. Release with call_forget(). */
struct call_identity call_identify(const struct call_report *report, enum fs_io io,
				   bool attributed);
/* Sets its `path` and `path_cut`. */
void call_locate(struct call_identity *call, const struct filesystem *fs,
		 const struct kernel_path *walked);
void call_forget(struct call_identity *call);

/* "ENOSPC"; the kernel's own, such as "ERESTARTSYS", too. Valid until the next call. */
/* Without the switch hook, the programs take all of a call's time for `cpu`. */
enum cause cause_as_known(enum cause cause);

const char *errno_label(unsigned int number);

#endif
