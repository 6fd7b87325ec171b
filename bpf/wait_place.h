/* SPDX-License-Identifier: MIT */
/*
 * Finds the filesystem that a sleeping task waits on, where no hook has said. A lock, a path walk
 * or a descriptor leads straight to it. Otherwise the call keeps its path, file or fault on its own
 * kernel stack, which is searched. Unused words there may be left from earlier calls, so a search
 * that finds two filesystems gives neither.
 */
#ifndef IOLENS_BPF_WAIT_PLACE_H
#define IOLENS_BPF_WAIT_PLACE_H

#include "bpf/descriptors.h"
#include "bpf/sleeper.h"

#define BLOCK_DEVICE_MODE 0060000
#define MNT_NS_INTERNAL (-22)
#define FILE_ALIGNMENT 64
#define KERNEL_STACK_BYTES 32768

static __always_inline __u64 superblock_of_path(__u64 mount, __u64 dentry)
{
	__u64 sb = (__u64)PROBE((struct dentry *)dentry, d_sb);

	return sb && (__u64)PROBE((struct vfsmount *)mount, mnt_sb) == sb && is_superblock(sb) ? sb
											       : 0;
}

/* As target_look_beneath(), which would make the calls nest too deeply. */
static __always_inline void take_file_beneath(struct file_target *target)
{
	if (PROBE((struct super_block *)target->sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return;
	void *data = PROBE((struct file *)target->file, private_data);

	if (!target_take_file(target, (void *)word_at((__u64)data)))
		target_take_file(target, data);
}

/* Takes a regular file or a directory; the one beneath, on an overlay. Returns whether it did. */
__noinline int place_at_file(struct sleeper *sleeper, __u64 address)
{
	struct inode *inode = PROBE((struct file *)address, f_inode);
	__u32 type = PROBE(inode, i_mode) & S_IFMT;
	struct file_target target = { address, (__u64)inode, (__u64)PROBE(inode, i_sb) };

	if (!sleeper)
		return false;
	if (type == BLOCK_DEVICE_MODE && sleeper->in_iowait)
		sleeper->signs |= SIGN(CAUSE_DISK);
	if (type != S_IFREG && type != S_IFDIR)
		return false;
	if (type == S_IFREG)
		take_file_beneath(&target);
	sleeper->place =
		(struct place){ target.sb, (__u64)PROBE((struct file *)target.file, f_path.mnt),
				target.inode, target.file };
	return true;
}

__noinline int place_at_descriptor(struct sleeper *sleeper, __u32 fd)
{
	if (!sleeper)
		return false;
	struct fdtable *table = PROBE((struct task_struct *)sleeper->task, files, fdt);

	return fd < PROBE(table, max_fds) &&
	       place_at_file(sleeper, word_at((__u64)PROBE(table, fd) + fd * sizeof(void *)));
}

static __always_inline void place_transfer(struct sleeper *sleeper, __u32 from, __u32 to)
{
	if (sleeper->signs & (SIGN(CAUSE_DIRTY) | SIGN(CAUSE_JOURNAL)) &&
	    place_at_descriptor(sleeper, to))
		return;
	if (!place_at_descriptor(sleeper, from))
		place_at_descriptor(sleeper, to);
}

/* ---- Searching the stack. Each step returns whether to go on. ---- */

/* Most words are small numbers, user addresses or addresses on the stack itself. */
static __always_inline bool may_be_object(const struct sleeper *sleeper, __u64 word)
{
	return (__s64)word < -4096 && !(word & 7) &&
	       sleeper->stack_high - word > KERNEL_STACK_BYTES;
}

static __always_inline bool take_candidate(struct sleeper *sleeper, __u64 sb, __u64 mount)
{
	if (sleeper->place.sb && !sleeper->undecided && sleeper->place.sb != sb) {
		sleeper->place = (struct place){};
		return false;
	}
	sleeper->place = (struct place){ sb, mount };
	sleeper->undecided = false;
	return true;
}

/* An overlay reaches its layers through mounts that are in no namespace. */
static __always_inline bool is_layer(__u64 vfsmount)
{
	struct mount *mount = (void *)(vfsmount - bpf_core_field_offset(struct mount, mnt));

	return (long)PROBE(mount, mnt_ns) == MNT_NS_INTERNAL;
}

static __always_inline bool search_for_path(struct sleeper *sleeper, __u64 mount, __u64 dentry)
{
	if (!may_be_object(sleeper, mount) || !may_be_object(sleeper, dentry))
		return true;
	__u64 sb = superblock_of_path(mount, dentry);

	if (!sb || is_layer(mount) != sleeper->among_layers)
		return true;
	if (dentry != (__u64)PROBE((struct task_struct *)sleeper->task, fs, root.dentry))
		return take_candidate(sleeper, sb, mount);
	/* Every walk from the root leaves that behind, so it counts only if nothing else is found.
	 */
	if (!sleeper->place.sb) {
		sleeper->place = (struct place){ sb, mount };
		sleeper->undecided = true;
	}
	return true;
}

static __always_inline bool search_for_file(struct sleeper *sleeper, __u64 address)
{
	if (!may_be_object(sleeper, address) || address % FILE_ALIGNMENT)
		return true;
	struct file *file = (void *)address;
	struct inode *inode = PROBE(file, f_inode);

	if (!may_be_object(sleeper, (__u64)inode) || (PROBE(inode, i_mode) & S_IFMT) != S_IFREG ||
	    PROBE(file, f_mapping, host) != inode || PROBE(file, f_path.dentry, d_inode) != inode)
		return true;
	struct super_block *sb = PROBE(inode, i_sb);
	__u32 magic = PROBE(sb, s_magic);

	return magic == ANON_INODE_FS_MAGIC || magic == OVERLAYFS_SUPER_MAGIC ||
	       take_candidate(sleeper, (__u64)sb, (__u64)PROBE(file, f_path.mnt));
}

/* A struct vm_fault starts with its mapping. The outermost is the one that is being handled. */
static __always_inline bool search_for_fault(struct sleeper *sleeper, __u64 word, __u64 address)
{
	struct vm_area_struct___sleep *mapping = (void *)word;

	if (!may_be_object(sleeper, word) || (__s64)address <= 0 || address % 4096 ||
	    PROBE(mapping, vm_mm) != PROBE(SLEEPING(sleeper->task), mm) ||
	    address < PROBE(mapping, vm_start) || address >= PROBE(mapping, vm_end))
		return true;
	if (!place_at_file(sleeper, (__u64)PROBE(mapping, vm_file)))
		sleeper->place = (struct place){};
	return true;
}

__noinline int search_step(struct sleeper *sleeper, __u32 subject, __u64 index)
{
	__u64 fault_address = bpf_core_field_offset(struct vm_fault___sleep, address) / 8;

	barrier_var(index);
	if (!sleeper || index >= STACK_WORDS)
		return false;
	__u64 *word = &sleeper->words[index];

	if ((STACK_WORDS - index) * 8 > sleeper->stack_high - sleeper->stack_low)
		return true;
	if (subject == SUBJECT_MAPPING)
		return search_for_fault(sleeper, *word, word[fault_address % 8]);
	/* Above this is the random gap, which holds nothing but leftovers. */
	if (*word == sleeper->entry_return && *word && sleeper->place.sb)
		return false;
	return subject == SUBJECT_PATH ? search_for_path(sleeper, word[0], word[1])
				       : search_for_file(sleeper, *word);
}

/* From the inside outwards, over the outermost frames. Once is enough for one call. */
__noinline int search_stack(struct sleeper *sleeper, __u32 subject)
{
	if (!sleeper || sleeper->searched)
		return 0;
	sleeper->searched = true;
	if (bpf_probe_read_kernel(sleeper->words, sizeof(sleeper->words),
				  (void *)(sleeper->stack_high - STACK_WORDS * 8)))
		return 0;
#pragma nounroll
	for (__u64 index = 0; index < STACK_WORDS; index++)
		if (!search_step(sleeper, subject, index))
			break;
	return 0;
}

/* ---- The ways, in their order ---- */

static __always_inline bool place_by_lock(struct sleeper *sleeper)
{
	if (sleeper->lock_flags & LCB_F_PERCPU) {
		__u64 sb = frozen_by(sleeper->lock);

		/* A descriptor on the same filesystem says which file, too. */
		if (sb && (kind_of_wait_call(sleeper->call).subject != SUBJECT_DESCRIPTOR ||
			   !place_at_descriptor(sleeper, sleeper->arguments[0]) ||
			   sleeper->place.sb != sb))
			sleeper->place = (struct place){ .sb = sb };
		return sb;
	}
	__u64 inode = is_rwsem(sleeper->lock_flags) ? inode_locked_by(sleeper->lock) : 0;
	__u64 sb = inode ? (__u64)PROBE((struct inode *)inode, i_sb) : 0;

	if (!is_superblock(sb))
		return false;
	sleeper->place = (struct place){ .sb = sb, .inode = inode };
	return true;
}

static __always_inline bool place_by_walk(struct sleeper *sleeper)
{
	struct nameidata___sleep *walk = PROBE(SLEEPING(sleeper->task), nameidata);

	if (!walk)
		return false;
	__u64 mount = (__u64)PROBE(walk, path.mnt);
	__u64 sb = superblock_of_path(mount, (__u64)PROBE(walk, path.dentry));

	sleeper->place = (struct place){ sb, mount };
	return true;
}

/* Another task's memory cannot be read. */
static __always_inline bool path_is_absent(const struct sleeper *sleeper)
{
	char first = 1;

	return !sleeper->arguments[1] ||
	       (sleeper->is_current &&
		!bpf_probe_read_user(&first, 1, (void *)sleeper->arguments[1]) && !first);
}

static __always_inline void place_by_call(struct sleeper *sleeper)
{
	enum wait_subject subject = kind_of_wait_call(sleeper->call).subject;
	const __u64 *arguments = sleeper->arguments;

	if (subject == SUBJECT_PATH_AT)
		subject = path_is_absent(sleeper) ? SUBJECT_DESCRIPTOR : SUBJECT_PATH;
	if (subject == SUBJECT_DESCRIPTOR)
		place_at_descriptor(sleeper, arguments[0]);
	else if (subject == SUBJECT_SENDFILE)
		place_transfer(sleeper, arguments[1], arguments[0]);
	else if (subject == SUBJECT_SPLICE)
		place_transfer(sleeper, arguments[0], arguments[2]);
	else if (subject == SUBJECT_PATH || subject == SUBJECT_FILE || subject == SUBJECT_RING)
		search_stack(sleeper, subject);
}

/* The layer, or nothing: an overlay stores no data itself. */
static __always_inline void look_beneath_overlay(struct sleeper *sleeper)
{
	if (!sleeper->place.sb ||
	    PROBE((struct super_block *)sleeper->place.sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return;
	sleeper->place = (struct place){};
	sleeper->searched = false;
	sleeper->among_layers = true;
	search_stack(sleeper, SUBJECT_PATH);
}

/* A memory charge can also make a task pay its debt at once, inside a call. */
static __always_inline bool is_resuming(const struct sleeper *sleeper)
{
	__u32 signs = sleeper->signs;

	if (signs & (SIGN(SIGN_MEMORY_DEBT) | SIGN(SIGN_IO_DEBT)))
		return !(signs & SIGN(SIGN_CHARGE));
	return sleeper->call == WAIT_CALL_FAULT && signs & SIGN(SIGN_RESUME);
}

/* Fills in `place` and `fs`, and corrects `call`. */
__noinline int sleeper_find_place(struct sleeper *sleeper)
{
	if (!sleeper)
		return 0;
	if (is_resuming(sleeper)) {
		sleeper->call = WAIT_CALL_RESUME;
		sleeper->op = OP_COUNT;
		sleeper->place = (struct place){};
	} else if (!place_by_lock(sleeper)) {
		if (sleeper->signs & SIGN(SIGN_FAULT))
			search_stack(sleeper, SUBJECT_MAPPING);
		else if (!place_by_walk(sleeper))
			place_by_call(sleeper);
	}
	look_beneath_overlay(sleeper);
	/* Not from the cache: without hooks on mounts, an entry can outlive its superblock. */
	int fs = sleeper->place.sb ? fs_register(sleeper->place.sb, sleeper->place.mount) : 0;

	sleeper->fs = fs > 0 ? fs : 0;
	return 0;
}

#endif
