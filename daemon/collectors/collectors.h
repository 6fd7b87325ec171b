/* SPDX-License-Identifier: MIT */
/* All collectors together: their life cycle, and what they can say about themselves. */
#ifndef IOLENS_TABLE_H
#define IOLENS_TABLE_H

#include <uv.h>

#include "daemon/collectors/collector.h"

enum collector_state {
	COLLECTOR_OFF,
	COLLECTOR_ON,
	COLLECTOR_UNAVAILABLE,
};

struct collector_status {
	enum collector_state state;
	const char *hooks;  /* may be NULL */
	const char *reason; /* NULL when it is on */
	bool attribution;
	uint64_t until_ns; /* when a timed enable or disable ends; 0: never */
};

/*
 * Loads the core BPF object, reads the mounts and starts the enabled collectors. On failure it has
 * logged the cause and the remedy. The config must last until the next reload, or the stop.
 */
int collectors_start(uv_loop_t *loop, const struct config *config, struct store *store);
void collectors_reload(const struct config *config);
/* Reads the kernel's rows into the store, and commits the tick. */
void collectors_tick(uint64_t now_ns);
/* Closes its handles, so the loop must turn once more. Safe after a failed start. */
void collectors_stop(void);
uv_loop_t *collectors_loop(void);

/* for_ns of 0 makes the change last. The status tells whether it worked. */
void collector_switch(enum collector_id id, bool on, uint64_t for_ns);
/* Whether hooks may still be on their way in or out, a piece at each turn of the loop. */
bool collectors_are_busy(void);
struct collector_status collector_status(enum collector_id id);
bool collector_report(enum collector_id id, size_t index, struct coverage_report *report);

/* The catalogue. metric_at() gives NULL past its end. */
const struct metric *metric_at(size_t index);
const struct metric *metric_by_name(const char *name);
/* How a metric is measured now. A collector that is off measures nothing, and says so. */
struct coverage metric_coverage(const struct metric *metric, struct coverage_subject subject);

/* The method that times a filesystem's calls, or NULL. */
const char *filesystem_hooks(const struct filesystem *fs);
const char *mount_event_hooks(void);
bool cause_is_told_apart(enum cause cause);

#endif
