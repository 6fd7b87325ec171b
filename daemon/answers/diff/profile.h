/* SPDX-License-Identifier: MIT */
/*
 * A digest of one window: for each mount point and operation, how many calls there were, how long
 * they took and how much both wavered. It names nothing by number and can travel as JSON, so the
 * two sides of a comparison may come from different recordings.
 */
#ifndef IOLENS_DIFF_PROFILE_H
#define IOLENS_DIFF_PROFILE_H

#include "daemon/answers/method.h"

/* These keep a profile within the default limit on a request. */
#define PROFILE_MOST_MOUNTS 48
#define PROFILE_MOST_BUSY_OPS 80
#define PROFILE_MOST_GAPS 16

struct op_profile {
	double covered; /* seconds; 0: not measured, or left out */
	bool partial;   /* only some such calls were counted */
	double count, sum, p99, bytes;
	double stuck; /* the age of the oldest call that had not returned at the window's end */
	/* Standard errors, as shares of the rate and of the mean. */
	double rate_noise, mean_noise;
	double cause_ns[CAUSE_COUNT];
};

struct mount_profile {
	char *mount;
	struct op_profile ops[OP_COUNT];
};

/* Operations that were not measured, or only partly, on some filesystem. */
struct profile_gap {
	char *reason;
	bool partial;
	bool ops[OP_COUNT];
};

/* Starts zeroed. */
struct profile {
	double start, end; /* Unix time */
	double covered, lost;
	bool truncated;
	bool tells_apart[CAUSE_COUNT];
	struct buffer mounts; /* of struct mount_profile */
	struct buffer gaps;   /* of struct profile_gap */
};

struct mount_profile *profile_mount(const struct profile *profile, const char *mount);
/* The one that is there, or a new one. Valid until the next is added. */
struct mount_profile *profile_add_mount(struct profile *profile, const char *mount);
void profile_add_gap(struct profile *profile, enum fs_op op, bool partial, const char *reason);
/* Keeps the mount points and operations that took the most time. */
void profile_trim(struct profile *profile);
void profile_release(struct profile *profile);

static inline bool op_is_busy(const struct op_profile *op)
{
	return op->count > 0 || op->stuck > 0;
}

/* ---- profile_json.c ---- */

/* `start`, `end`, `covered`, `lost`, `truncated` and `unmeasured`, into an open object. */
void profile_put_span(struct buffer *out, const struct profile *profile);
void profile_put(struct buffer *out, const struct profile *profile);
/* Release the profile after a failure too. */
int profile_parse(struct profile *profile, const cJSON *json, struct rpc_error *error);

/* The index of a name in a list that ends with NULL, or the list's length. */
size_t place_of_name(const char *const *names, const char *name);

#endif
