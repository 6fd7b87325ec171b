/* SPDX-License-Identifier: MIT */
/*
 * Gives each superblock a handle when it is first seen, without the daemon's help. Addresses and
 * device numbers are reused, so a handle is retired before another superblock can take them.
 */
#ifndef IOLENS_BPF_FILESYSTEMS_H
#define IOLENS_BPF_FILESYSTEMS_H

#include "bpf/magic.h"
#include "bpf/paths.h"

/* What fs_handle_of() gives for a filesystem that should have had a handle. */
#define FS_TABLE_FULL (-1)

struct fs_identity {
	__u64 root;
	__u32 dev;
	__u32 handle;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct fs_identity);
} fs_handles SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct fs_record);
} fs_records SEC(".maps");

RING(mount_ring, 16 * 1024);

const volatile struct fs_record blank_fs_record;

/* The message only wakes the daemon, which then reads the state itself. */
static __always_inline void announce_mount_change(void)
{
	__u64 tid = (__u32)bpf_get_current_pid_tgid();

	__sync_fetch_and_add(&shared.fs_changes, 1);
	if (bpf_ringbuf_output(&mount_ring, &tid, sizeof(tid), 0))
		count_loss(LOSS_OF_MOUNTS, LOSS_RING_FULL);
}

static __always_inline enum fs_type fs_type_of(__u32 magic)
{
	switch (magic) {
	case EXT4_SUPER_MAGIC:
		return FS_EXT4;
	case XFS_SUPER_MAGIC:
		return FS_XFS;
	case BTRFS_SUPER_MAGIC:
		return FS_BTRFS;
	case NFS_SUPER_MAGIC:
		return FS_NFS;
	case ZFS_SUPER_MAGIC:
		return FS_ZFS;
	case F2FS_SUPER_MAGIC:
		return FS_F2FS;
	case FUSE_SUPER_MAGIC:
		return FS_FUSE;
	case CIFS_SUPER_MAGIC:
	case SMB2_SUPER_MAGIC:
		return FS_CIFS;
	case CEPH_SUPER_MAGIC:
		return FS_CEPH;
	default:
		return FS_TYPE_NONE;
	}
}

/* A cache entry is one word, so that it is never torn: address bits 10 to 45, then the handle. */
static __always_inline __u64 fs_cache_tag(__u64 sb)
{
	return sb >> 10 << FS_HANDLE_BITS;
}

static __always_inline __u64 *fs_cache_entry(__u64 sb)
{
	return &shared.fs_cache[(__u64)((__u32)sb * 0x9e3779b1) >> (32 - FS_CACHE_BITS) &
				((1 << FS_CACHE_BITS) - 1)];
}

static __always_inline bool fs_is_alive(__u64 address, const struct fs_identity *identity)
{
	struct super_block *sb = (void *)address;

	return PROBE(sb, s_active.counter) > 0 && (__u64)PROBE(sb, s_root) == identity->root &&
	       PROBE(sb, s_dev) == identity->dev;
}

__noinline int fs_retire(__u64 sb)
{
	struct fs_identity *identity = bpf_map_lookup_elem(&fs_handles, &sb);

	if (!identity)
		return 0;
	__u32 handle = identity->handle;
	struct fs_record *record = bpf_map_lookup_elem(&fs_records, &handle);

	bpf_map_delete_elem(&fs_handles, &sb);
	WRITE_ONCE(*fs_cache_entry(sb), 0);
	if (record)
		record->gone = true;
	announce_mount_change();
	return 0;
}

static long fs_retire_if_dead(void *map, __u64 *sb, struct fs_identity *identity, void *unused)
{
	if (!fs_is_alive(*sb, identity))
		fs_retire(*sb);
	return 0;
}

/* No tracepoint tells of a superblock's end, so without function hooks we look. */
static __always_inline void fs_retire_dead(void)
{
	bpf_for_each_map_elem(&fs_handles, fs_retire_if_dead, NULL, 0);
}

static __always_inline void fs_describe(struct fs_record *record, struct super_block *sb,
					__u64 vfsmount)
{
	record->dev = PROBE(sb, s_dev);
	record->born_ns = bpf_ktime_get_ns();
	bpf_probe_read_kernel_str(record->fstype, sizeof(record->fstype), PROBE(sb, s_type, name));
	BPF_CORE_READ_STR_INTO(&record->name, sb, s_id);
	/* Filesystems set it before the root, and a superblock gets no handle without that. */
	BPF_CORE_READ_INTO(&record->uuid, sb, s_uuid);
	/* The daemon names it by this if it is gone again before mountinfo is read. */
	if (vfsmount && PROBE((struct vfsmount *)vfsmount, mnt_sb) == sb) {
		struct mount *mount = (void *)(vfsmount - bpf_core_field_offset(struct mount, mnt));

		record->mount_namespace = PROBE(mount, mnt_ns, ns.inum);
		path_walk(&record->mount, (__u64)PROBE(mount, mnt.mnt_root), (__u64)mount);
	}
	STORE_RELEASE(record->ready, true);
}

/* The handle of a superblock, a new one if need be. `vfsmount` may be 0. */
__noinline int fs_register(__u64 address, __u64 vfsmount)
{
	struct super_block *sb = (void *)address;
	__u32 type = fs_type_of(PROBE(sb, s_magic));

	if (type == FS_TYPE_NONE)
		return 0;
	struct fs_identity *known = bpf_map_lookup_elem(&fs_handles, &address);

	if (known && fs_is_alive(address, known))
		return known->handle;
	if (known)
		fs_retire(address);
	struct fs_identity identity = { (__u64)PROBE(sb, s_root), PROBE(sb, s_dev) };

	if (!identity.root || !fs_is_alive(address, &identity))
		return 0;
	identity.handle = type << FS_NUMBER_BITS |
			  (__sync_fetch_and_add(&shared.last_fs_number, 1) % FS_NUMBER_MASK + 1);
	if (bpf_map_update_elem(&fs_handles, &address, &identity, BPF_NOEXIST)) {
		/* Either another CPU was first, or there is no room. */
		known = bpf_map_lookup_elem(&fs_handles, &address);
		return known ? known->handle : FS_TABLE_FULL;
	}
	bpf_map_update_elem(&fs_records, &identity.handle, (void *)&blank_fs_record, BPF_ANY);
	struct fs_record *record = bpf_map_lookup_elem(&fs_records, &identity.handle);

	if (record)
		fs_describe(record, sb, vfsmount);
	announce_mount_change();
	return identity.handle;
}

/* The caller must hold the superblock in use, as a call on it does. `file` may be 0. */
__noinline int fs_handle_uncached(__u64 sb, __u64 file)
{
	if (fs_type_of(PROBE((struct super_block *)sb, s_magic)) == FS_TYPE_NONE)
		return 0;
	int handle = fs_register(sb, file ? (__u64)PROBE((struct file *)file, f_path.mnt) : 0);

	if (handle > 0)
		WRITE_ONCE(*fs_cache_entry(sb), fs_cache_tag(sb) | handle);
	return handle;
}

/* 0 if the cache does not have it. */
static __always_inline int fs_handle_cached(__u64 sb)
{
	__u64 handle = READ_ONCE(*fs_cache_entry(sb)) ^ fs_cache_tag(sb);

	return handle < 1 << FS_HANDLE_BITS ? handle : 0;
}

/* 0 for a type that iolens does not know, or FS_TABLE_FULL. The caller holds `sb` in use. */
static __always_inline int fs_handle_of(__u64 sb, __u64 file)
{
	__u64 handle = READ_ONCE(*fs_cache_entry(sb)) ^ fs_cache_tag(sb);

	if (likely(handle < 1 << FS_HANDLE_BITS))
		return handle;
	return fs_handle_uncached(sb, file);
}

/* The same where the verifier knows the pointer's type, which makes other types cheap too. */
static __always_inline int fs_handle_of_typed(struct super_block *sb)
{
	__u64 address = address_of(sb);
	__u64 handle = READ_ONCE(*fs_cache_entry(address)) ^ fs_cache_tag(address);

	if (likely(handle < 1 << FS_HANDLE_BITS))
		return handle;
	return fs_type_of(sb->s_magic) == FS_TYPE_NONE ? 0 : fs_handle_uncached(address, 0);
}

#endif
