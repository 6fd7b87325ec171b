/* SPDX-License-Identifier: MIT */
/* A bounded walk from a dentry to the root. The verifier refuses bpf_d_path() in most hooks. */
#ifndef IOLENS_BPF_PATHS_H
#define IOLENS_BPF_PATHS_H

#include "bpf/shared.h"

struct path_cursor {
	__u64 dentry;
	__u64 mount; /* 0 stops at the filesystem's own root */
};

/* Returns whether there is more to walk. */
__noinline int path_step(struct kernel_path *path, struct path_cursor *cursor)
{
	if (!path || !cursor || !cursor->dentry)
		return false;
	struct dentry *dentry = (void *)cursor->dentry;
	struct mount *mount = (void *)cursor->mount;

	if (mount && dentry == PROBE(mount, mnt.mnt_root)) {
		cursor->dentry = (__u64)PROBE(mount, mnt_mountpoint);
		cursor->mount = (__u64)PROBE(mount, mnt_parent);
		path->complete = cursor->mount == (__u64)mount;
		return !path->complete;
	}
	cursor->dentry = (__u64)PROBE(dentry, d_parent);
	if (cursor->dentry == (__u64)dentry) {
		/* A dentry made from a file handle is its own parent too. */
		path->complete = dentry == PROBE(dentry, d_sb, s_root);
		return false;
	}
	const unsigned char *name = PROBE(dentry, d_name.name);
	__u64 length = path->length;

	barrier_var(length);
	if (length > PATH_LAST_START)
		return false;
	long copied = bpf_probe_read_kernel_str(&path->names[length], 256, name);

	if (copied <= 0)
		return false;
	path->length += copied;
	return true;
}

__noinline int path_walk(struct kernel_path *path, __u64 dentry, __u64 mount)
{
	struct path_cursor cursor = { dentry, mount };

	if (!path)
		return 0;
	path->length = 0;
	path->complete = false;
#pragma nounroll
	for (int step = 0; step < PATH_MAX_NAMES; step++)
		if (!path_step(path, &cursor))
			break;
	return 0;
}

#endif
