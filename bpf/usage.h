/* SPDX-License-Identifier: MIT */
/*
 * Adds up each thread's calls on each file. The cells are only a cache: one that has to make room
 * goes to the daemon through a ring, and the daemon empties the rest at each tick. So the choice
 * of what is worth keeping is made there, with the sums at hand.
 */
#ifndef IOLENS_BPF_USAGE_H
#define IOLENS_BPF_USAGE_H

#include "bpf/report.h"
#include "bpf/rows.h"
#include "bpf/usage_notes.h"
#include "bpf/vfs_types.h"

#define CELL_WAYS 4
/* A process may rewrite its arguments, so they are read again every 17 s. */
#define DESCRIPTION_AGE_BITS 34

struct inode___numbered {
	__u32 i_generation;
} __attribute__((preserve_access_index));

struct usage_cells_shape {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct usage_cell));
};

MAP_SLOT(usage_cell_slot, usage_cells_shape);

static __always_inline struct usage_cell *cell_at(__u32 index)
{
	void *cells = array_at(&usage_cell_slot, 0);

	return cells ? array_at(cells, index) : NULL;
}

static __always_inline __u64 hash_with(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static __always_inline struct dentry *dentry_of_call(const struct call *call)
{
	return call->flags & CALL_BY_DENTRY ? (void *)call->file
					    : PROBE((struct file *)call->file, f_path.dentry);
}

/* A lookup or a create has one only now that it is over. */
static __always_inline struct inode *inode_of_call(const struct call *call, struct dentry *dentry)
{
	return call->inode == NO_INODE_YET ? PROBE(dentry, d_inode) : (void *)call->inode;
}

/* Stands for all that a cell says of the task and the file, so that keys need no comparing. */
__noinline __u64 cell_hash(struct call *call)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct who who = {};

	if (!call)
		return 0;
	who_read_running(&who);
	__u64 hash = hash_with((__u64)call->fs << 32 | task->pid, task->start_time);

	hash = hash_with(hash_with(hash, who.cgroup_id), address_of(task->real_cred));
	hash = hash_with(hash_with(hash, who.comm_words[0]), who.comm_words[1]);
	hash = hash_with(hash, shared.usage_wanted);
	if (shared.usage_wanted & WANTS_FILES && call->inode) {
		struct dentry *dentry = dentry_of_call(call);
		struct inode *inode = inode_of_call(call, dentry);

		hash = hash_with(hash_with(hash, (__u64)inode), PROBE(inode, i_ino));
		hash = hash_with(hash, PROBE((struct inode___numbered *)inode, i_generation));
		hash = hash_with(hash, PROBE((struct dentry___cached *)dentry, d_name.hash_len));
	}
	return hash | 2;
}

__noinline int cell_name_file(struct calls_message *calls, struct call *call)
{
	if (!calls || !call)
		return 0;
	calls->inode = calls->generation = calls->marks = 0;
	calls->path.length = calls->path.complete = 0;
	if (!(calls->wanted & WANTS_FILES) || !call->inode)
		return 0;
	struct dentry *dentry = dentry_of_call(call);
	struct inode *inode = inode_of_call(call, dentry);
	__u32 links = PROBE((struct inode___linked *)inode, i_nlink);
	bool is_its_name = PROBE(dentry, d_inode) == inode;

	/* Nothing has held what a call removed, and its memory may be another file's by now. */
	if (!inode || (call->flags & CALL_BY_DENTRY && !is_its_name && links))
		return 0;
	calls->inode = PROBE(inode, i_ino);
	calls->generation = PROBE((struct inode___numbered *)inode, i_generation);
	calls->marks = !links ? FILE_DELETED : links > 1 ? FILE_HAS_LINKS : 0;
	/* Under an overlay the file's own dentry may be the overlay's. */
	if (!is_its_name && !(call->flags & CALL_BY_DENTRY)) {
		dentry = first_alias(inode);
		if (PROBE(dentry, d_inode) != inode)
			return 0;
	}
	path_walk(&calls->path, (__u64)dentry, 0);
	return 0;
}

static __always_inline bool cell_lock(struct usage_cell *cell, __u64 expected)
{
	return cell && READ_ONCE(cell->lock) == expected &&
	       __sync_val_compare_and_swap(&cell->lock, expected, ROW_BUSY) == expected;
}

/* Locks the first of a key's cells whose lock is `expected`. Returns its index, or -1. */
__noinline int cell_search(__u64 hash, __u64 expected)
{
#pragma nounroll
	for (__u32 way = 0; way < CELL_WAYS; way++) {
		__u32 index = ((hash >> 40) + way) % USAGE_CELLS;

		if (cell_lock(cell_at(index), expected))
			return index;
	}
	return -1;
}

/* Sends one of a key's cells to the daemon, and leaves it locked. Returns its index, or -1. */
__noinline int cell_evict(__u64 hash)
{
	__u32 index = ((hash >> 40) + (hash >> 8) % CELL_WAYS) % USAGE_CELLS;
	struct usage_cell *cell = cell_at(index);
	void *ring = array_at(&usage_ring_slot, 0);

	if (!cell || !ring)
		return -1;
	__u64 holder = READ_ONCE(cell->lock);

	if (holder == ROW_BUSY || !cell_lock(cell, holder))
		return -1;
	if (holder == ROW_FREE)
		return index;
	__u64 flags = wake_when_filling(ring);
	__u64 size = offsetof(struct calls_message, path.names) + cell->calls.path.length;

	barrier_var(size);
	if (size <= sizeof(cell->calls) && !bpf_ringbuf_output(ring, &cell->calls, size, flags))
		return index;
	STORE_RELEASE(cell->lock, holder);
	return -1;
}

static __always_inline void usage_describe_process(const struct calls_message *calls)
{
	struct usage_cell *home = cell_at(calls->task.pid % USAGE_CELLS);
	__u64 mark = hash_with(calls->task.born_ns + (calls->began_ns >> DESCRIPTION_AGE_BITS),
			       (__u64)calls->task.uid << 32 | calls->task.inspector_gid);

	if (home && home->described != mark) {
		home->described = mark;
		usage_send_command();
	}
}

/* Locks an empty cell for the running task's call. Returns its index, or -1. */
__noinline int cell_begin(struct call *call, __u64 hash)
{
	int index = cell_search(hash, ROW_FREE);

	if (index < 0)
		index = cell_evict(hash);
	struct usage_cell *cell = cell_at(index);

	if (!cell || !call)
		return -1;
	__builtin_memset(&cell->calls.sums, 0, sizeof(cell->calls.sums));
	cell->calls.began_ns = bpf_ktime_get_ns();
	cell->calls.fs = call->fs;
	cell->calls.wanted = shared.usage_wanted;
	task_note_fill(&cell->calls.task, bpf_get_current_task(), MESSAGE_CALLS);
	cell_name_file(&cell->calls, call);
	if (cell->calls.wanted & WANTS_PROCESSES)
		usage_describe_process(&cell->calls);
	return index;
}

__noinline int sums_add_call(struct call_sums *sums, struct call *call, __s64 result)
{
	__u64 duration = 0;

	if (!sums || !call)
		return 0;
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		sums->cause_ns[cause] += call->cause_ns[cause];
		duration += call->cause_ns[cause];
	}
	sums->calls++;
	if (duration > sums->longest_ns)
		sums->longest_ns = duration;
	if (call->op == OP_FSYNC)
		sums->fsyncs++;
	else if (call->op == OP_READ && result > 0)
		sums->read_bytes += result;
	else if (call->op == OP_WRITE && result > 0)
		sums->write_bytes += result;
	return 0;
}

/* For a call of the running task whose time has been split. Returns whether it found a cell. */
__noinline int usage_count_call(struct call *call, __s64 result)
{
	if (!call)
		return false;
	__u64 hash = cell_hash(call);
	int index = cell_search(hash, hash);

	if (index < 0)
		index = cell_begin(call, hash);
	struct usage_cell *cell = cell_at(index);

	if (!cell)
		return false;
	sums_add_call(&cell->calls.sums, call, result);
	if (call->op == OP_RENAME && !result)
		cell->calls.marks |= FILE_RENAMED;
	if (call->op == OP_UNLINK && !result && call->inode &&
	    is_deleted(false, (struct inode *)call->inode))
		cell->calls.marks |= FILE_DELETED;
	STORE_RELEASE(cell->lock, hash);
	return true;
}

/* Without a cell only the file and the process are given up. The key's WHO is filled in. */
static __always_inline void usage_count(struct call *call, __s64 result, struct row_key *key)
{
	if (usage_count_call(call, result))
		return;
	key->what = ROW_WHAT(COLLECTOR_FILES, 0, 0, call->fs) | ROW_ON_FILESYSTEM;
	struct kernel_row *row = array_at(&rows, row_search_or_fold(key, NO_BUCKET));

	if (row) {
		sums_add_call((struct call_sums *)row->values, call, result);
		row_release(row);
	}
}

#endif
