/* SPDX-License-Identifier: MIT */
/* What a collector provides, and what it is given. It knows nothing of JSON or sockets. */
#ifndef IOLENS_COLLECTOR_H
#define IOLENS_COLLECTOR_H

#include <uv.h>

#include "bpf/layout.h"
#include "daemon/collectors/settings.h"
#include "daemon/kernel/hook_set.h"
#include "daemon/recording/recording.h"

/* Lasts as long as the collectors do. The settings change at a reload. */
struct collector_context {
	uv_loop_t *loop;
	struct recording *recording;
	struct collector_settings settings;
};

struct collector {
	/* Returns NULL, or why it is unavailable. stop() follows either way. */
	const char *(*start)(const struct collector_context *context);
	void (*stop)(void);
	/* The name of what it hooks with, for `status`, or NULL. */
	const char *(*method)(void);

	/* The rest may be NULL. */
	/* Loading and attaching, one piece a call. Returns whether more is waiting. */
	bool (*work)(void);
	/* After the filesystems or the settings changed. work() follows. */
	void (*refresh)(const struct collector_context *context);
	/*
	 * At each tick, before the kernel's rows are drained. Returns whether it has found that its
	 * coverage of some filesystem has changed.
	 */
	bool (*sample)(struct recording *recording, uint64_t now_ns);
	/* Turns one of its rows into series. The key has its filesystem and WHO filled in. */
	void (*take_row)(struct recording *recording, struct series_key key,
			 const struct kernel_row *row);
	/* At each tick, when every collector's samples and rows are in it. */
	void (*conclude)(struct recording *recording);
	/* Asked after each of the above while it is on, and recorded. NULL: all is measured. */
	coverage_source *coverage;
	/* When it began to see a filesystem, if that may be later than the mount; else 0. */
	uint64_t (*seen_since)(const struct filesystem *fs);
	/* Fills in what only it can say of the recording's status. */
	void (*describe)(struct recording *recording);
};

/* Gives the set up, if the settings rule function hooks out. */
bool may_hook_functions(struct hook_set *hooks, const struct collector_settings *settings);
struct coverage coverage_of_hooks(const struct hook_set *hooks);
/* Records the runs that the kernel has skipped since the last call. */
void report_skips(struct recording *recording, struct hook_set *hooks, enum collector_id collector);
/* Adds the row's buckets, if it has any, to a histogram. */
void row_add_histogram(struct store *store, const struct series_key *key,
		       const struct kernel_row *row, uint64_t sum);

#endif
