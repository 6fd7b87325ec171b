/* SPDX-License-Identifier: MIT */
/* History, as collectors write it. The store knows nothing of BPF, and is told the time. */
#ifndef IOLENS_STORE_H
#define IOLENS_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/recording/metric.h"

/* Strings are label values (see proto/label.h), and are copied. NULL reads as "". */
struct series_key {
	const struct metric *metric;
	uint32_t fsid; /* 0: no filesystem, or one that is not monitored: `(other)` */
	/* Both empty with attribution off; both LABEL_OTHER when the kernel's rows ran out. */
	const char *cgroup;
	const char *app;
	const char *labels[METRIC_OWN_LABELS];
};

struct bucket_count {
	uint32_t bucket; /* see proto/buckets.h */
	uint32_t count;
};

/* What is given up for want of memory. docs/limits.md has the order. */
enum sacrifice {
	SACRIFICE_RUNNING_NAMES = 1,
	SACRIFICE_BRIEF_NAMES = 2,
	SACRIFICE_WHO = 4,
	SACRIFICE_STEPS = 8,
};

struct store;

/* Release with store_free(). */
struct store *store_new(uint64_t start_ns, uint64_t budget_bytes);
void store_free(struct store *store);
/* Takes effect at the next commit. */
void store_set_budget(struct store *store, uint64_t budget_bytes);

/* These add to the open tick. A series may be given several times, and buckets in any order. */
void store_add_counter(struct store *store, const struct series_key *key, uint64_t increase);
void store_add_histogram(struct store *store, const struct series_key *key, uint64_t sum,
			 const struct bucket_count *buckets, size_t bucket_count);
/* A gauge that is not set in a measured tick was 0. Gauges in ns combine by maximum, others add. */
void store_set_gauge(struct store *store, const struct series_key *key, uint64_t value);

/* Closes the open tick. `measuring` has the bit of each collector that was on during it. */
void store_commit(struct store *store, uint64_t now_ns, uint32_t measuring);

/* Drops the running totals of a filesystem that has left the table. */
void store_forget_filesystem(struct store *store, uint32_t fsid);
/* Those made since the last call. */
unsigned int store_take_sacrifices(struct store *store);
uint64_t store_start_ns(const struct store *store);
/* Where the oldest step that is still kept begins. */
uint64_t store_oldest_ns(const struct store *store);
/* The same, of the finest steps. */
uint64_t store_oldest_tick_ns(const struct store *store);
/* Where the open tick begins. */
uint64_t store_end_ns(const struct store *store);
uint64_t store_budget(const struct store *store);
uint64_t store_bytes(const struct store *store);
size_t store_series_count(const struct store *store);

#endif
