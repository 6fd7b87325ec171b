// SPDX-License-Identifier: MIT
/*
 * Path components. A hit is known when lookup_fast() returns. A miss is noted then, and counted
 * when the filesystem answers, so that lookups which are no part of a path walk count as neither.
 */
#include "bpf/filesystems.h"
#include "bpf/layers.h"
#include "bpf/rows.h"
#include "bpf/task_storage.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr___hashed {
	__u32 hash;
};

struct dentry___hashed {
	struct qstr___hashed d_name;
};

struct nameidata {
	struct path path;
	struct qstr___hashed last;
};

#pragma clang attribute pop

#define ENOENT 2
#define MAX_ERRNO 4095

/* The name that a task did not find in the cache, and is asking the filesystem for. */
struct question {
	__u64 directory;
	__u32 name_hash;
};

TASK_STORAGE(questions, struct question);

static __always_inline bool is_error(const void *pointer)
{
	return address_of(pointer) >= (__u64)-MAX_ERRNO;
}

/* Filesystems without a handle, such as proc and overlays, are counted together. */
static __always_inline void count(struct super_block *sb, bool missed, bool found)
{
	int fs = fs_handle_of_typed(sb);
	struct row_key key;

	key.what = ROW_WHAT(COLLECTOR_DCACHE, 0, 0, fs > 0 ? fs : 0) | ROW_ON_FILESYSTEM;
	who_is(&key.who, bpf_get_current_task_btf());
	struct kernel_row *row = row_take(&key, NO_BUCKET);

	if (unlikely(!row))
		return;
	if (found)
		row->values[missed ? LOOKUP_MISS : LOOKUP_HIT]++;
	else
		row->values[missed ? LOOKUP_MISS_ABSENT : LOOKUP_HIT_ABSENT]++;
	row_release(row);
}

static __always_inline int looked_in_cache(struct nameidata *walk, struct dentry *dentry)
{
	if (likely(dentry)) {
		/* After an error the walk fails, or starts again. */
		if (likely(!is_error(dentry)))
			count(dentry->d_sb, false, dentry->d_inode);
		return 0;
	}
	struct question *question = own_storage(&questions, true);

	if (question)
		*question = (struct question){ (__u64)walk->path.dentry, walk->last.hash };
	else
		count_loss(COLLECTOR_DCACHE, LOSS_CALLS_FULL);
	return 0;
}

SEC("fexit/lookup_fast")
int iolens_lookup(__u64 *args)
{
	return looked_in_cache((void *)args[0], (void *)args[1]);
}

/* Before Linux 6.0 it took three arguments. */
SEC("fexit/lookup_fast")
int iolens_lookup3(__u64 *args)
{
	return looked_in_cache((void *)args[0], (void *)args[3]);
}

static __always_inline int answered(struct dentry *directory, __u32 name_hash, bool found)
{
	struct question *question = own_storage(&questions, false);

	if (question && question->directory == address_of(directory) &&
	    question->name_hash == name_hash) {
		question->directory = 0;
		count(directory->d_sb, true, found);
	}
	return 0;
}

/* An open asks from a function that is inlined, so listen for the filesystem's answer itself. */
static __always_inline int entry_added(struct dentry *dentry, struct inode *inode)
{
	if (is_error(inode))
		return 0;
	return answered(dentry->d_parent, ((struct dentry___hashed *)dentry)->d_name.hash, inode);
}

SEC("fentry/d_splice_alias")
int iolens_splice(__u64 *args)
{
	return entry_added((void *)args[1], (void *)args[0]);
}

SEC("fentry/d_add")
int iolens_add(__u64 *args)
{
	return entry_added((void *)args[0], (void *)args[1]);
}

/* For answers that add no entry, and those that another task asked for first. */
SEC("fexit/__lookup_slow")
int iolens_slow(__u64 *args)
{
	struct qstr___hashed *name = (void *)args[0];
	struct dentry *dentry = (void *)args[3];

	if (!is_error(dentry))
		return answered((void *)args[1], name->hash, dentry->d_inode);
	if (address_of(dentry) == (__u64)-ENOENT)
		return answered((void *)args[1], name->hash, false);
	return 0;
}
