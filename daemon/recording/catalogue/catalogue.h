/* SPDX-License-Identifier: MIT */
/* Every metric. Each collector's are declared in the file of its name. */
#ifndef IOLENS_CATALOGUE_H
#define IOLENS_CATALOGUE_H

#include "daemon/recording/metric.h"

extern const struct metric fs_latency_metric, fs_bytes_metric, fs_errors_metric, fs_queued_metric,
	fs_time_metric, fs_stuck_metric, fs_stuck_age_metric, fs_other_latency_metric,
	fs_other_time_metric, fs_other_errors_metric;
extern const struct metric dcache_lookups_metric, dcache_hit_ratio_metric, dcache_entries_metric;
extern const struct metric pagecache_reads_metric, pagecache_read_bytes_metric,
	pagecache_faults_metric, pagecache_filled_metric, pagecache_evicted_metric,
	pagecache_miss_ratio_metric;
extern const struct metric ext4_commit_metric, ext4_stats_metric;
extern const struct metric xfs_log_wait_metric, xfs_stats_metric;
extern const struct metric block_latency_metric, block_queue_metric, block_size_metric,
	block_errors_metric, block_requests_metric, block_bytes_metric, block_inflight_metric,
	block_busy_metric, block_stuck_age_metric, volume_latency_metric;
extern const struct metric runq_latency_metric, cpu_usage_metric, cpu_throttled_metric;
extern const struct metric wait_latency_metric, wait_stuck_metric, wait_stuck_age_metric,
	memory_refaults_metric, memory_limit_hits_metric, host_settings_metric;
extern const struct metric fs_async_metric, fs_async_bytes_metric, fs_async_errors_metric;
extern const struct metric cpu_cycles_metric, cpu_instructions_metric;
extern const struct metric self_cpu_metric, self_memory_metric, self_map_memory_metric,
	self_map_entries_metric, self_lost_metric;

/* Ends with NULL. */
extern const struct metric *const built_in_catalogue[];

/* NULL when there is none. */
const struct metric *metric_by_name(const struct metric *const *catalogue, const char *name);

#endif
