// SPDX-License-Identifier: MIT
/* Readies a filter for use: indexes its patterns, and finds what its mount points stand for. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/query/filter_state.h"
#include "proto/label.h"
#include "proto/memory.h"

/* Matching that is done in one piece may take this long. A few patterns are never refused. */
#define MOST_EFFORT (30 * NS_PER_MS)
#define FEW_PATTERNS 8

void filter_make_indexes(struct filter *filter)
{
	for (int negated = 0; negated < 2; negated++)
		for (enum label_id label = 0; label < LABEL_COUNT; label++) {
			struct condition *condition = &filter->conditions[label][negated];

			if (condition->count && !condition->index)
				condition->index =
					pattern_index_new(condition->patterns, condition->count);
		}
}

uint64_t filter_effort(const struct filter *filter)
{
	uint64_t effort = 0;

	for (enum label_id label = 0; filter->pattern_count && label < LABEL_COUNT; label++)
		effort += pattern_index_effort(filter->conditions[label][0].index) +
			  pattern_index_effort(filter->conditions[label][1].index);
	return effort;
}

bool filter_may_be_costly(const struct filter *filter)
{
	return filter->pattern_count > FEW_PATTERNS;
}

int filter_check_effort(const struct filter *filter, struct rpc_error *error)
{
	if (!error || !filter_may_be_costly(filter) ||
	    filter_effort(filter) - filter->effort_before <= MOST_EFFORT)
		return 0;
	return rpc_fail(error, RPC_LIMIT,
			"the filter's %zu values take too long to hold against this host's names; "
			"give fewer, or give each wildcard some text that the others lack",
			filter->pattern_count);
}

/*
 * In `not`, a wildcard is held only against the main mount point: leaving out what is mounted
 * under /var/lib/kubelet must not take the root filesystem with it for one bind mount.
 */
static int pick_wildcards(struct filter *filter, bool negated, struct period period,
			  struct rpc_error *error)
{
	const struct condition *condition = &filter->conditions[LABEL_MOUNT][negated];
	size_t first = 0;

	while (first < condition->count && !pattern_has_wildcard(condition->patterns[first]))
		first++;
	if (first == condition->count)
		return 0;
	FOR_EACH_FILESYSTEM (fs, &filter->recording->filesystems) {
		bool matches =
			pattern_index_matches(condition->index, fs->mount, WILDCARD_PATTERNS);

		for (size_t i = 0; !matches && !negated && i < fs->point_count; i++) {
			matches = mount_point_counts(fs, &fs->points[i], period) &&
				  pattern_index_matches(condition->index, fs->points[i].path,
							WILDCARD_PATTERNS);
			if (filter_check_effort(filter, error))
				return -1;
		}
		if (matches)
			mount_pick_add(&filter->mounts[negated].picks, fs->fsid, false);
		if (filter_check_effort(filter, error))
			return -1;
	}
	return 0;
}

static int pick_paths(struct filter *filter, bool negated, struct period period,
		      struct rpc_error *error)
{
	const struct condition *condition = &filter->conditions[LABEL_MOUNT][negated];
	const struct filesystems *filesystems = &filter->recording->filesystems;
	struct wanted_path *paths = xcalloc(condition->count, sizeof(*paths));
	size_t count = 0;
	int result = 0;

	for (size_t i = 0; i < condition->count; i++) {
		if (pattern_has_wildcard(condition->patterns[i]) ||
		    strcmp(condition->patterns[i], label_of_no_filesystem(filter->metric)) == 0)
			continue;
		paths[count].path = xstrdup(condition->patterns[i]);
		for (char *star = paths[count++].path; (star = strstr(star, "\\*")); star++)
			memmove(star, star + 1, strlen(star));
	}
	if (count)
		mount_pick_paths(&filter->mounts[negated].picks, filesystems, paths, count, period);
	for (size_t i = 0; i < count; i++) {
		/* To leave out what is not there is no mistake: one filter may serve many hosts. */
		if (!paths[i].is_known && !negated && error && !result &&
		    strcmp(paths[i].path, LABEL_OTHER) != 0)
			result = mount_fail_unknown(filesystems, paths[i].path, error);
		free(paths[i].path);
	}
	free(paths);
	return result;
}

/* The answers do this several times over, where they could not give up. */
static int try_on_filesystems(const struct filter *filter, struct rpc_error *error)
{
	if (!error || !filter_may_be_costly(filter))
		return 0;
	FOR_EACH_FILESYSTEM (fs, &filter->recording->filesystems) {
		filter_keeps_filesystem(filter, fs);
		if (filter_check_effort(filter, error))
			return -1;
	}
	return 0;
}

static int by_disk_name(const void *a, const void *b)
{
	return strcmp(((const struct disk_stay *)a)->name, ((const struct disk_stay *)b)->name);
}

static void add_stay(struct mount_condition *mounts, const char name[DISK_NAME_SIZE],
		     const struct filesystem *fs)
{
	struct disk_stay *stay = BUFFER_PUSH(&mounts->disks, struct disk_stay);

	memcpy(stay->name, name, sizeof(stay->name));
	stay->period = filesystem_life(fs);
}

static void find_disks(struct filter *filter, bool negated, struct period period)
{
	struct mount_condition *mounts = &filter->mounts[negated];

	mounts->disks.length = 0;
	FOR_EACH_FILESYSTEM (fs, &filter->recording->filesystems) {
		if (!mount_pick_of(&mounts->picks, fs->fsid) ||
		    (negated && !periods_overlap(filesystem_life(fs), period)))
			continue;
		for (size_t i = 0; i < fs->disk_count; i++) {
			const struct disk_use *use = &fs->disks[i];
			size_t between = metric_is_by_volume(filter->metric) ? use->via_count : 0;

			add_stay(mounts, use->disk.name, fs);
			for (size_t step = 0; step < between; step++)
				add_stay(mounts, use->via[step], fs);
		}
	}
	if (mounts->disks.length)
		qsort(mounts->disks.data, BUFFER_COUNT(&mounts->disks, struct disk_stay),
		      sizeof(struct disk_stay), by_disk_name);
}

int filter_resolve(struct filter *filter, struct period period, struct rpc_error *error)
{
	if (filter->refusal.code && error)
		return rpc_fail(error, filter->refusal.code, "%s", filter->refusal.message);
	filter_make_indexes(filter);
	filter->effort_before = filter_effort(filter);
	for (int negated = 0; negated < 2; negated++) {
		if (!filter->conditions[LABEL_MOUNT][negated].count &&
		    !filter->mounts[negated].picks.all.length)
			continue;
		if (!filter->picks_are_inherited) {
			filter->mounts[negated].picks.all.length = 0;
			if (pick_wildcards(filter, negated, period, error) ||
			    pick_paths(filter, negated, period, error))
				return -1;
		}
		if (filter->conditions[LABEL_MOUNT][negated].count &&
		    metric_is_by_disk(filter->metric))
			find_disks(filter, negated, period);
	}
	return filter->picks_are_inherited ? 0 : try_on_filesystems(filter, error);
}
