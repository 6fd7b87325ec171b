/* SPDX-License-Identifier: MIT */
/* What filter.c and filter_resolve.c build, and filter_match.c asks. */
#ifndef IOLENS_QUERY_FILTER_STATE_H
#define IOLENS_QUERY_FILTER_STATE_H

#include "daemon/answers/query/filter.h"
#include "daemon/answers/query/mount_picks.h"
#include "daemon/answers/query/pattern_index.h"

/* A label's list in `where`, or in `not`. */
struct condition {
	char **patterns;
	size_t count;
	struct pattern_index *index; /* NULL until it is needed, and without patterns */
};

/* A disk, while a picked filesystem was on it. */
struct disk_stay {
	char name[DISK_NAME_SIZE];
	struct period period;
};

/* What the mount points of `where`, or of `not`, stand for. */
struct mount_condition {
	struct mount_picks picks;
	struct buffer disks; /* of struct disk_stay, in order of name, for a metric by disk */
};

struct filter {
	const struct recording *recording;
	const struct metric *metric;
	struct condition conditions[LABEL_COUNT][2]; /* `where`, then `not` */
	struct mount_condition mounts[2];
	bool picks_are_inherited;
	size_t pattern_count;
	size_t value_count;             /* that the client gave */
	const char *const *more_labels; /* which the method reads itself; may be NULL */
	struct buffer typed_names;      /* of struct typed_name: the first few in `where` */
	uint64_t effort_before;         /* the last filter_resolve() */
	struct rpc_error refusal;       /* of a condition that the daemon set itself */
};

/* After patterns have been added or removed. Until then, each is tried on every value. */
void filter_make_indexes(struct filter *filter);

#endif
