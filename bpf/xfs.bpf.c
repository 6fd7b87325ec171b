// SPDX-License-Identifier: MIT
/* Waits for the XFS log. The daemon loads one copy for the tracepoints, one for the functions. */
#include "bpf/filesystems.h"
#include "bpf/layers.h"
#include "bpf/rows.h"
#include "bpf/task_storage.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct xfs_mount {
	struct super_block *m_super;
};

struct xlog {
	struct xfs_mount *l_mp;
};

#pragma clang attribute pop

TASK_STORAGE(waiting_since, __u64);

static __always_inline int begin_wait(void)
{
	__u64 *since_ns = own_storage(&waiting_since, true);

	if (since_ns)
		*since_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void count(struct row_key *key, enum xfs_row_kind kind,
				  struct xfs_mount *mount, __u32 bucket, __u64 amount)
{
	int fs = fs_handle_of((__u64)BPF_CORE_READ(mount, m_super), 0);

	key->what = ROW_WHAT(COLLECTOR_XFS, kind, 0, fs) | ROW_ON_FILESYSTEM;
	/* It has no handle while it is being mounted or unmounted. */
	if (fs > 0)
		row_add(key, bucket, 0, amount);
	else if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_XFS, LOSS_FILESYSTEMS_FULL);
}

static __always_inline int end_wait(enum xfs_row_kind kind, struct xfs_mount *mount)
{
	__u64 *since_ns = own_storage(&waiting_since, false);
	struct row_key key;

	if (!since_ns || !*since_ns) {
		count_loss(COLLECTOR_XFS, LOSS_NO_ENTRY);
		return 0;
	}
	__u64 waited_ns = bpf_ktime_get_ns() - *since_ns;

	*since_ns = 0;
	who_is_running(&key.who);
	count(&key, kind, mount, bucket_of(waited_ns), waited_ns);
	return 0;
}

SEC("raw_tp/xfs_log_grant_sleep")
int iolens_space_in(__u64 *args)
{
	return begin_wait();
}

SEC("raw_tp/xfs_log_grant_wake")
int iolens_space_out(__u64 *args)
{
	struct xlog *log = (void *)args[0];

	return end_wait(XFS_ROW_SPACE, BPF_CORE_READ(log, l_mp));
}

SEC("raw_tp/xfs_log_cil_wait")
int iolens_cil_full(__u64 *args)
{
	struct xlog *log = (void *)args[0];
	struct row_key key = {};

	count(&key, XFS_ROW_CIL_FULL, BPF_CORE_READ(log, l_mp), NO_BUCKET, 1);
	return 0;
}

/* No tracepoint marks the end of a force. */
#define TIME_FORCE(name)                                                                           \
	SEC("fentry.aimed")                                                                        \
	int iolens_##name##_in(__u64 *args)                                                        \
	{                                                                                          \
		return begin_wait();                                                               \
	}                                                                                          \
	SEC("fexit.aimed")                                                                         \
	int iolens_##name##_out(__u64 *args)                                                       \
	{                                                                                          \
		return end_wait(XFS_ROW_FORCE, (void *)args[0]);                                   \
	}

TIME_FORCE(force)
TIME_FORCE(seq)
