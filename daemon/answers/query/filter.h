/* SPDX-License-Identifier: MIT */
/*
 * `where` and `not`. A metric says which labels there are; a method that filters something else,
 * such as single calls, declares a struct metric of its own with just a name and the labels.
 */
#ifndef IOLENS_QUERY_FILTER_H
#define IOLENS_QUERY_FILTER_H

#include "daemon/recording/filesystems.h"
#include "daemon/answers/query/labels.h"
#include "proto/errors.h"

struct filter;

/* One that keeps everything. Release with filter_free(). */
struct filter *filter_new(const struct metric *metric);
/* Reads `where` and `not` from params, which may be NULL, and resolves. NULL on an error. */
struct filter *filter_parse(const struct metric *metric, const cJSON *params,
			    struct rpc_error *error);
void filter_free(struct filter *filter);

/* Adds a pattern to a label's list in `where`, or in `not`. filter_resolve() must follow. */
int filter_add(struct filter *filter, const char *label, const char *pattern, bool negated,
	       struct rpc_error *error);
/* Empties a label's list in `where`. */
void filter_forget(struct filter *filter, enum label_id label);
/* Adds the conditions of another filter, for the labels that this one's metric has too. */
void filter_inherit(struct filter *filter, const struct filter *from);
/*
 * Looks up the filesystems and disks that its mount points stand for now. Call it again when the
 * mounts may have changed. Fails with `not_mounted`, and is usable even then.
 */
int filter_resolve(struct filter *filter, struct rpc_error *error);

/* The key's metric is not read. */
bool filter_keeps(const struct filter *filter, const struct series_key *key);
/* The same, but an fsid of 0 and an own label of NULL are unknown, and pass every condition. */
bool filter_may_keep(const struct filter *filter, const struct series_key *key);
/* The same as filter_keeps(), without the conditions on WHO. */
bool filter_keeps_total(const struct filter *filter, const struct series_key *key);
/* These ask only the conditions on a filesystem's labels, or on one other label. */
bool filter_keeps_filesystem(const struct filter *filter, const struct filesystem *fs);
bool filter_keeps_value(const struct filter *filter, enum label_id label, const char *value);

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

#endif
