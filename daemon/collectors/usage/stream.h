/* SPDX-License-Identifier: MIT */
/* The cells and the ring that the collectors `files` and `processes` share. */
#ifndef IOLENS_USAGE_STREAM_H
#define IOLENS_USAGE_STREAM_H

#include "bpf/usage_types.h"
#include "daemon/collectors/collector.h"
#include "daemon/host/who.h"

/* Returns NULL, or why it cannot be had. usage_stream_leave() follows either way. */
const char *usage_stream_join(const struct collector_context *context, enum usage_of of);
void usage_stream_leave(enum usage_of of);
/* Hands over all that the kernel holds. */
void usage_stream_drain(void);
/* For the calls that had no cell. */
void usage_stream_take_row(struct recording *recording, struct series_key key,
			   const struct kernel_row *row);

/* An entry with the task's user, cgroup and app. Its strings may point into `labels`. */
struct usage_entry usage_entry_of_task(enum usage_of of, const struct task_note *task,
				       struct who_labels *labels);
struct usage_figures usage_figures_of_calls(const struct call_sums *sums);
uint32_t usage_fsid_of(uint32_t handle);

/* Where the messages go. */
void files_take_calls(struct recording *recording, const struct calls_message *calls);
void processes_take(struct recording *recording, const struct task_note *message);

#endif
