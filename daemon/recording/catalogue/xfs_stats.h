/* SPDX-License-Identifier: MIT */
/* The values of `stat` in xfs.stats, with their places in XFS's own file of counters. */
#ifndef IOLENS_CATALOGUE_XFS_STATS_H
#define IOLENS_CATALOGUE_XFS_STATS_H

/*
 * The stat, its line, its column, the bytes in one of its units (0: a count), and its meaning.
 * Columns 0 and 3 of `buf` would mislead: since Linux 6.0 "get" leaves out reads, and "waited"
 * counts every lock, waited for or not.
 */
#define XFS_STATS(X)                                                                               \
	X(log_writes, "log", 0, 0, "log buffers written")                                          \
	X(log_bytes, "log", 1, 512, "written to the log")                                          \
	X(log_buffer_waits, "log", 2, 0, "times that no log buffer was free")                      \
	X(log_forces, "log", 3, 0, "requests to write the log now")                                \
	X(log_force_sleeps, "log", 4, 0, "sleeps for a log write during a force")                  \
	X(log_space_requests, "push_ail", 0, 0, "reservations of log space")                       \
	X(log_space_sleeps, "push_ail", 1, 0, "sleeps because the log was full")                   \
	X(ail_pushes, "push_ail", 2, 0, "runs to write logged metadata in place")                  \
	X(ail_pushed, "push_ail", 3, 0, "items queued for writing by those runs")                  \
	X(ail_pinned, "push_ail", 5, 0, "items passed over: not yet in the log")                   \
	X(ail_locked, "push_ail", 6, 0, "items passed over: locked")                               \
	X(ail_flushing, "push_ail", 7, 0, "items passed over: being written")                      \
	X(ail_log_forces, "push_ail", 9, 0, "log forces made to unpin items")                      \
	X(trans_sync, "trans", 0, 0, "transactions that waited for the log")                       \
	X(trans_async, "trans", 1, 0, "transactions that did not wait")                            \
	X(trans_empty, "trans", 2, 0, "transactions that changed nothing")                         \
	X(inode_lookups, "ig", 0, 0, "lookups in the inode cache")                                 \
	X(inode_hits, "ig", 1, 0, "inodes found in the cache")                                     \
	X(inode_retries, "ig", 2, 0, "lookups repeated: the inode was being recycled")             \
	X(inode_misses, "ig", 3, 0, "inodes not in the cache")                                     \
	X(inode_duplicates, "ig", 4, 0, "inodes that another task loaded first")                   \
	X(inode_reclaims, "ig", 5, 0, "inodes dropped from the cache")                             \
	X(inode_attr_changes, "ig", 6, 0, "changes of mode, owner, size or times")                 \
	X(extents_allocated, "extent_alloc", 0, 0, "extents allocated")                            \
	X(blocks_allocated, "extent_alloc", 1, 0, "blocks allocated")                              \
	X(extents_freed, "extent_alloc", 2, 0, "extents freed")                                    \
	X(blocks_freed, "extent_alloc", 3, 0, "blocks freed")                                      \
	X(dir_lookups, "dir", 0, 0, "names looked up in a directory")                              \
	X(dir_creates, "dir", 1, 0, "directory entries made")                                      \
	X(dir_removes, "dir", 2, 0, "directory entries removed")                                   \
	X(dir_reads, "dir", 3, 0, "calls that list a directory")                                   \
	X(read_calls, "rw", 1, 0, "file reads")                                                    \
	X(read_bytes, "xpc", 2, 1, "read from files")                                              \
	X(write_calls, "rw", 0, 0, "file writes")                                                  \
	X(write_bytes, "xpc", 1, 1, "written to files")                                            \
	X(delalloc_bytes, "xpc", 0, 1, "given blocks at writeback")                                \
	X(buffer_creates, "buf", 1, 0, "buffers made")                                             \
	X(buffer_hits, "buf", 2, 0, "buffers found in the cache")                                  \
	X(buffer_busy, "buf", 4, 0, "locked buffers passed over")                                  \
	X(buffer_misses, "buf", 5, 0, "buffers not in the cache")                                  \
	X(buffer_reads, "buf", 8, 0, "buffers read from the disk")

/* The one that is not in that file: a tracepoint counts it. */
#define XFS_CIL_FULL_WAITS "cil_full_waits"

#endif
