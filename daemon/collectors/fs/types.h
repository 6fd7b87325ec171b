/* SPDX-License-Identifier: MIT */
/* Where each filesystem's calls can be seen: its functions, and its tracepoints. */
#ifndef IOLENS_FS_TYPES_H
#define IOLENS_FS_TYPES_H

#include <stdbool.h>
#include <stddef.h>

#include "bpf/sites.h"
#include "proto/names.h"

#define MAX_SITES 20

struct site {
	const char *function;
	enum site_kind kind;
	bool optional;        /* only some kernels have it, and the operation is whole without it */
	const char *module;   /* when it is not the driver's */
	const char *new_name; /* what later kernels call it */
};

/* For the syscall method: a tracepoint that tells which filesystem a call by path went to. */
struct marker {
	const char *tracepoint;
	const char *program; /* in bpf/fs_syscall.bpf.c */
};

/* One module's part in a filesystem type. */
struct fs_driver {
	const char *module;
	enum fs_type type;
	const char *only_fstype; /* not NULL: it adds to its type's first driver for these mounts */
	struct site sites[MAX_SITES];
	struct marker markers[OP_COUNT];
};

#define FS_DRIVER_COUNT 10
/* The first FS_TYPE_COUNT are in the order of enum fs_type. */
extern const struct fs_driver fs_drivers[FS_DRIVER_COUNT];
/* The functions that every type goes through. Its type is FS_TYPE_NONE. */
extern const struct fs_driver vfs_driver;

#endif
