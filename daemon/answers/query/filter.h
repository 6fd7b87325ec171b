/* SPDX-License-Identifier: MIT */
/*
 * `where` and `not`. A metric says which labels there are; a method that filters something else,
 * such as single calls, declares a struct metric of its own with just a name and the labels.
 */
#ifndef IOLENS_QUERY_FILTER_H
#define IOLENS_QUERY_FILTER_H

#include "daemon/answers/query/filter_names.h"
#include "proto/errors.h"

struct filter;

/* One that keeps everything. Release with filter_free(), before the recording. */
struct filter *filter_new(const struct recording *recording, const struct metric *metric);
/* Reads `where` and `not` from params, which may be NULL. filter_resolve() must follow. */
struct filter *filter_parse(const struct recording *recording, const struct metric *metric,
			    const cJSON *params, struct rpc_error *error);
/* The same, but passes over these labels, which the method reads itself. They end with NULL. */
struct filter *filter_parse_beside(const struct recording *recording, const struct metric *metric,
				   const cJSON *params, const char *const *more_labels,
				   struct rpc_error *error);
void filter_free(struct filter *filter);

/*
 * These two are for conditions that the daemon sets itself. A value that a label cannot have
 * matches nothing, and a label that the metric lacks makes filter_resolve() fail.
 */
/* Adds a value, taken as it is, to a label's list in `where`. */
void filter_require(struct filter *filter, const char *label, const char *value);
/* Adds another's conditions on the labels before `end`. Mount points keep what they picked. */
void filter_inherit(struct filter *filter, const struct filter *from, enum label_id end);
/* The same for its conditions on cgroup, app and the labels derived from them. */
void filter_inherit_who(struct filter *filter, const struct filter *from);
/* Empties a label's list in `where`. */
void filter_forget(struct filter *filter, enum label_id label);
/*
 * Looks up the filesystems and disks that its mount points stand for in a period. Call it again
 * when the mounts may have changed. Fails with `not_mounted` or `limit`, unless `error` is NULL:
 * then a mount point that is not known picks nothing.
 */
int filter_resolve(struct filter *filter, struct period period, struct rpc_error *error);

/* Roughly the nanoseconds that all its matching has taken. */
uint64_t filter_effort(const struct filter *filter);
/* Fails with `limit` when too much of that came after filter_resolve() began. */
int filter_check_effort(const struct filter *filter, struct rpc_error *error);
/* Whether it has enough patterns for that to happen. */
bool filter_may_be_costly(const struct filter *filter);

/* The key's metric may be NULL. */
bool filter_keeps(const struct filter *filter, const struct series_key *key);
/* The same, but an fsid of 0 and an own label of NULL are unknown, and pass every condition. */
bool filter_may_keep(const struct filter *filter, const struct series_key *key);
/* The same as filter_keeps(), without the conditions on WHO. */
bool filter_keeps_total(const struct filter *filter, const struct series_key *key);
/* These ask only the conditions on a filesystem's labels, or on one other label. */
bool filter_keeps_filesystem(const struct filter *filter, const struct filesystem *fs);
bool filter_keeps_value(const struct filter *filter, enum label_id label, const char *value);
/* By its filesystem, or once that has been forgotten, by what the event says of it. */
bool filter_keeps_mount_event(const struct filter *filter, const struct mount_event *event);
/* A disk's name is given again to another, so a mount point picks it only while it is beneath. */
bool filter_keeps_disk_during(const struct filter *filter, const char *disk, struct period period);
/* Whether the answer to that changes within the period. */
bool filter_disks_change(const struct filter *filter, struct period period);

/* Whether `where` or `not` names the label. */
bool filter_uses(const struct filter *filter, enum label_id label);
/* Whether `where` names one of a filesystem's labels. */
bool filter_picks_filesystems(const struct filter *filter);
/* Whether it does so for this one, without a wildcard. */
bool filter_names_filesystem(const struct filter *filter, const struct filesystem *fs);
/* Whether either names cgroup, app or a label derived from them. */
bool filter_uses_who(const struct filter *filter);
/* The index-th pattern that `where` has for a label, or NULL. */
const char *filter_pattern(const struct filter *filter, enum label_id label, size_t index);
size_t filter_pattern_count(const struct filter *filter);

/*
 * Appends a struct unseen_name for each cgroup, app and the like in `where` that was never seen.
 * Returns whether that leaves one of its labels with nothing to match.
 */
bool filter_find_unseen(const struct filter *filter, struct buffer *unseen);
void unseen_names_release(struct buffer *unseen);
/* Writes `filesystems`, those that the mount points in `where` picked, and any `unseen`. */
void filter_put_picks(const struct filter *filter, struct moment now, struct buffer *out);

#endif
