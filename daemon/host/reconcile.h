/* SPDX-License-Identifier: MIT */
/*
 * Brings the recording's filesystems in line with two sources. The kernel's superblocks say which
 * filesystems exist, and mountinfo says what they are called.
 */
#ifndef IOLENS_RECONCILE_H
#define IOLENS_RECONCILE_H

#include "daemon/host/host.h"
#include "daemon/host/mountinfo.h"
#include "daemon/host/superblocks.h"

/* What the name of a filesystem that the host has not mounted starts with. */
#define CONTAINER_PREFIX "container:"

/* `host_namespace` is the inode of the host's mount namespace, or 0 when that is not known. */
void reconcile_superblocks(const struct host *host, const struct superblock *superblocks,
			   size_t count, uint32_t host_namespace, uint64_t now_ns);
/* The list was read at `listed_ns`, before the superblocks. */
void reconcile_host_mounts(const struct host *host, struct mount_list *mounts, uint64_t listed_ns,
			   uint64_t now_ns);
/* Looks in other namespaces for those without a name, a few times each. */
void reconcile_containers(const struct host *host);

/* Alive, but not mounted on the host: nothing may tell us when it ends. */
bool filesystem_is_detached(const struct filesystem *fs);
struct filesystem *filesystem_by_kernel_id(const struct filesystems *filesystems,
					   uint32_t kernel_id);

#endif
