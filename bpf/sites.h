/* SPDX-License-Identifier: MIT */
/* The kinds of function that the `fentry` and `kprobe` methods hook. */
#ifndef IOLENS_SITES_H
#define IOLENS_SITES_H

/* A site is a function to hook. Its kind says which arguments it takes, and what it counts as. */
enum site_kind {
	/* A filesystem's own. */
	SITE_READ,
	SITE_WRITE,
	SITE_OPEN,
	SITE_ATOMIC_OPEN, /* looks a name up and opens it, in one trip to a server */
	SITE_FSYNC,
	SITE_GETATTR,
	SITE_UNLINK,
	SITE_RENAME,
	SITE_LOOKUP,
	SITE_CREATE,
	SITE_FLUSH,

	/* The VFS's, which serve every type. */
	SITE_READDIR,
	SITE_MAKE_NODE,
	SITE_LINK,
	SITE_MKDIR,
	SITE_RMDIR,
	SITE_SETATTR,
	SITE_FALLOCATE,
	SITE_SYNCFS,
	SITE_SYNC,
	SITE_SYNC_RANGE,
	SITE_EVICT,
	SITE_FAULT,
	SITE_WRITE_FAULT,
	SITE_SPLICE_READ,

	/* Halves of pairs, for the calls that are longer than the filesystem's part in them. */
	SITE_UNLINK_END,
	SITE_RENAME_END,
	SITE_OPEN_END,
	SITE_COPY_UP,
	SITE_KIND_COUNT,
};

/* Of one kind, in one driver. */
#define MAX_SITE_COPIES 4

#endif
