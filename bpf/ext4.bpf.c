// SPDX-License-Identifier: MIT
/* ext4's journal, writeback and block allocator, from tracepoints alone. */
#include "bpf/filesystems.h"
#include "bpf/layers.h"
#include "bpf/rows.h"
#include "bpf/task_storage.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct journal_s {
	int j_blocksize;
	void *j_private;
};

struct transaction_run_stats_s {
	unsigned long rs_request_delay, rs_running, rs_locked, rs_flushing, rs_logging;
	__u32 rs_handle_count, rs_blocks_logged;
};

struct transaction_chp_stats_s {
	unsigned long cs_chp_time;
	__u32 cs_written;
};

struct transaction_s {
	struct journal_s *t_journal;
	struct transaction_chp_stats_s t_chp_stats;
};

struct ext4_free_extent {
	int fe_len;
};

struct ext4_allocation_context {
	struct super_block *ac_sb;
	struct ext4_free_extent ac_b_ex;
	__u16 ac_groups_scanned, ac_found;
};

struct ext4_sb_info {
	unsigned int s_cluster_bits;
};

struct super_block___sized {
	unsigned long s_blocksize;
};

#pragma clang attribute pop

#define FAST_COMMIT_OK 0

const volatile __u64 jiffy_ns, page_bytes;

/* A commit in progress. jbd2's own times are whole jiffies, longer than a commit on a fast disk. */
struct commit {
	__u64 locked_ns, flushing_ns, logging_ns;
	__u64 sb, block_bytes;
};

TASK_STORAGE(commits, struct commit);

/* 0 while it is being mounted or unmounted, and for jbd2's other user, ocfs2. */
__noinline int ext4_handle_of(__u64 sb)
{
	int fs = fs_handle_of(sb, 0);

	if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_EXT4, LOSS_FILESYSTEMS_FULL);
	return fs > 0 ? fs : 0;
}

__noinline int count_phase(__u32 fs, __u32 phase, __u64 ns)
{
	struct row_key key = { ROW_WHAT(COLLECTOR_EXT4, EXT4_ROW_PHASE, phase, fs) |
			       ROW_ON_FILESYSTEM };
	struct kernel_row *row = fs ? row_take(&key, bucket_of(ns)) : NULL;

	if (row) {
		row->values[0] += ns;
		row_release(row);
	}
	return 0;
}

/* One row holds them all, and the compiler drops the additions of 0. */
static __always_inline void count_stats(__u32 fs, const __u64 amounts[EXT4_STAT_COUNT])
{
	struct row_key key = { ROW_WHAT(COLLECTOR_EXT4, EXT4_ROW_STATS, 0, fs) |
			       ROW_ON_FILESYSTEM };
	struct kernel_row *row = fs ? row_take(&key, NO_BUCKET) : NULL;

	if (!row)
		return;
#pragma unroll
	for (int stat = 0; stat < EXT4_STAT_COUNT; stat++)
		row->values[stat] += amounts[stat];
	row_release(row);
}

#define COUNT_STATS(fs, ...) count_stats(fs, (const __u64[EXT4_STAT_COUNT]){ __VA_ARGS__ })

/* Each journal has a thread of its own. */
static __always_inline struct commit *commit_in(struct journal_s *journal)
{
	struct commit *commit = own_storage(&commits, true);

	if (commit && !commit->sb) {
		commit->sb = (__u64)BPF_CORE_READ(journal, j_private);
		commit->block_bytes = BPF_CORE_READ(journal, j_blocksize);
	}
	return commit;
}

#define PHASE_BEGINS(phase, stamp)                                                                 \
	SEC("raw_tp/jbd2_commit_" #phase)                                                          \
	int iolens_##phase(__u64 *args)                                                            \
	{                                                                                          \
		struct commit *commit = commit_in((void *)args[0]);                                \
                                                                                                   \
		if (commit)                                                                        \
			commit->stamp = bpf_ktime_get_ns();                                        \
		return 0;                                                                          \
	}

PHASE_BEGINS(locking, locked_ns)
PHASE_BEGINS(flushing, flushing_ns)
PHASE_BEGINS(logging, logging_ns)

SEC("raw_tp/jbd2_run_stats")
int iolens_commit(__u64 *args)
{
	struct transaction_run_stats_s *stats = (void *)args[2];
	struct commit *commit = own_storage(&commits, false);
	__u64 now = bpf_ktime_get_ns();

	if (!commit) {
		count_loss(COLLECTOR_EXT4, LOSS_NO_ENTRY);
		return 0;
	}
	__u64 locked = commit->flushing_ns - commit->locked_ns;
	__u64 flushing = commit->logging_ns - commit->flushing_ns;
	__u64 logging = now - commit->logging_ns;
	__u32 fs = ext4_handle_of(commit->sb);

	/* A stamp is missing, or is left from a commit whose end was skipped. */
	if (!commit->locked_ns || (__s64)locked < 0 || (__s64)flushing < 0) {
		locked = BPF_CORE_READ(stats, rs_locked) * jiffy_ns;
		flushing = BPF_CORE_READ(stats, rs_flushing) * jiffy_ns;
		logging = BPF_CORE_READ(stats, rs_logging) * jiffy_ns;
	}
	commit->locked_ns = 0;
	count_phase(fs, PHASE_RUNNING, BPF_CORE_READ(stats, rs_running) * jiffy_ns);
	count_phase(fs, PHASE_REQUEST_DELAY, BPF_CORE_READ(stats, rs_request_delay) * jiffy_ns);
	count_phase(fs, PHASE_LOCKED, locked);
	count_phase(fs, PHASE_FLUSHING, flushing);
	count_phase(fs, PHASE_LOGGING, logging);
	count_phase(fs, PHASE_COMMIT, locked + flushing + logging);
	COUNT_STATS(fs, [EXT4_COMMITS] = 1,
		    [EXT4_JOURNAL_HANDLES] = BPF_CORE_READ(stats, rs_handle_count),
		    [EXT4_JOURNAL_BYTES] =
			    BPF_CORE_READ(stats, rs_blocks_logged) * commit->block_bytes);
	return 0;
}

SEC("raw_tp/jbd2_checkpoint_stats")
int iolens_checkpt(__u64 *args)
{
	struct transaction_s *transaction =
		(void *)(args[2] - bpf_core_field_offset(struct transaction_s, t_chp_stats));
	__u64 jiffies = BPF_CORE_READ(transaction, t_chp_stats.cs_chp_time);
	__u64 written = BPF_CORE_READ(transaction, t_chp_stats.cs_written);

	/* Usually writeback has done the work by then, and nobody waited. */
	if (!jiffies && !written)
		return 0;
	struct journal_s *journal = BPF_CORE_READ(transaction, t_journal);
	__u32 fs = ext4_handle_of((__u64)BPF_CORE_READ(journal, j_private));

	count_phase(fs, PHASE_CHECKPOINT, jiffies * jiffy_ns);
	COUNT_STATS(fs, [EXT4_CHECKPOINT_BYTES] = written * BPF_CORE_READ(journal, j_blocksize));
	return 0;
}

/* The caller of fsync makes a fast commit itself, and is never the journal's thread. */
SEC("raw_tp/ext4_fc_commit_start")
int iolens_fc_start(__u64 *args)
{
	struct commit *commit = own_storage(&commits, true);

	if (commit)
		commit->logging_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp/ext4_fc_commit_stop")
int iolens_fc_stop(__u64 *args)
{
	struct super_block___sized *sb = (void *)args[0];
	struct commit *commit = own_storage(&commits, false);
	__u64 began_ns = commit ? commit->logging_ns : 0;

	if (commit)
		commit->logging_ns = 0;
	if ((int)args[2] != FAST_COMMIT_OK)
		return 0;
	__u32 fs = ext4_handle_of((__u64)sb);

	COUNT_STATS(fs, [EXT4_FAST_COMMITS] = 1,
		    [EXT4_JOURNAL_BYTES] = (__u32)args[1] * BPF_CORE_READ(sb, s_blocksize));
	if (began_ns)
		count_phase(fs, PHASE_FAST_COMMIT, bpf_ktime_get_ns() - began_ns);
	else
		count_loss(COLLECTOR_EXT4, LOSS_NO_ENTRY);
	return 0;
}

SEC("raw_tp/ext4_writepages_result")
int iolens_written(__u64 *args)
{
	struct inode *inode = (void *)args[0];
	int pages = args[3];

	if (pages > 0)
		COUNT_STATS(
			ext4_handle_of((__u64)BPF_CORE_READ(inode, i_sb)), [EXT4_WRITEBACK_BYTES] =
										   pages *
										   page_bytes);
	return 0;
}

/* The allocator counts in clusters, which are several blocks with bigalloc. */
static __always_inline __u64 as_blocks(struct super_block *sb, __u32 clusters)
{
	struct ext4_sb_info *info = BPF_CORE_READ(sb, s_fs_info);

	return (__u64)clusters << BPF_CORE_READ(info, s_cluster_bits);
}

static __always_inline int count_allocation(struct ext4_allocation_context *request,
					    bool preallocated)
{
	struct super_block *sb = BPF_CORE_READ(request, ac_sb);

	COUNT_STATS(ext4_handle_of((__u64)sb), [EXT4_ALLOC_REQUESTS] = 1,
		    [EXT4_ALLOC_PREALLOCATED] = preallocated,
		    [EXT4_ALLOC_BLOCKS] = as_blocks(sb, BPF_CORE_READ(request, ac_b_ex.fe_len)),
		    [EXT4_ALLOC_EXTENTS_SCANNED] =
			    preallocated ? 0 : BPF_CORE_READ(request, ac_found),
		    [EXT4_ALLOC_GROUPS_SCANNED] =
			    preallocated ? 0 : BPF_CORE_READ(request, ac_groups_scanned));
	return 0;
}

SEC("raw_tp/ext4_mballoc_alloc")
int iolens_alloc(__u64 *args)
{
	return count_allocation((void *)args[0], false);
}

SEC("raw_tp/ext4_mballoc_prealloc")
int iolens_prealloc(__u64 *args)
{
	return count_allocation((void *)args[0], true);
}

SEC("raw_tp/ext4_mballoc_free")
int iolens_free(__u64 *args)
{
	COUNT_STATS(ext4_handle_of(args[0]), [EXT4_FREES] = 1,
		    [EXT4_FREED_BLOCKS] = as_blocks((void *)args[0], args[4]));
	return 0;
}
