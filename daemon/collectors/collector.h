/* SPDX-License-Identifier: MIT */
/* What a collector provides. It knows nothing of JSON or sockets. */
#ifndef IOLENS_COLLECTOR_H
#define IOLENS_COLLECTOR_H

#include <stdbool.h>
#include <stdint.h>

#include "daemon/config/config.h"
#include "daemon/recording/filesystems.h"
#include "daemon/recording/store/store.h"

enum coverage_level {
	MEASURED,
	PARTLY_MEASURED, /* some such events are counted, and some are not */
	NOT_MEASURED,
	NOT_APPLICABLE, /* there is nothing to measure: ext4.commit on XFS */
};

struct coverage {
	enum coverage_level level;
	const char *reason; /* completes "not measured, because ..."; NULL when MEASURED */
};

/* A NULL field asks about any. */
struct coverage_subject {
	const struct filesystem *fs;
	const char *value; /* of the metric's first own label: an op, a disk, a stat */
};

/* What `status` shows of one filesystem type, or of a collector as a whole. */
#define REPORT_MAX_ITEMS 12
struct coverage_report {
	const char *subject;
	const char *hooks;  /* may be NULL */
	const char *reason; /* may be NULL */
	struct {
		const char *name;
		struct coverage coverage;
	} items[REPORT_MAX_ITEMS];
	size_t item_count;
};

struct kernel_row;

struct collector {
	enum collector_id id;
	const struct metric *const *metrics; /* ends with NULL */
	/* Returns NULL, or why it is unavailable. stop() follows either way. */
	const char *(*start)(const struct config *config);
	void (*stop)(void);

	/* The rest may be NULL. */
	/* Loading and attaching, one piece a call. Returns whether more is waiting. */
	bool (*work)(void);
	/* After the table of filesystems or the settings changed. work() follows. */
	void (*refresh)(const struct config *config);
	/* At each tick, before the kernel's rows are drained. */
	void (*sample)(struct store *store, uint64_t now_ns);
	/* Turns one of its rows into series. The key has its filesystem and WHO filled in. */
	void (*take_row)(struct store *store, struct series_key key, const struct kernel_row *row);
	/* Asked only while it is on. NULL: everything is measured. */
	struct coverage (*coverage)(const struct metric *metric, struct coverage_subject subject);
	const char *(*hooks)(void);
	/* Fills in the index-th report, or returns false. NULL: one report that lists the metrics.
	 */
	bool (*report)(size_t index, struct coverage_report *report);
};

#endif
