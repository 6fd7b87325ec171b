// SPDX-License-Identifier: MIT
#include "daemon/answers/query/mount_picks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/memory.h"

#define SUGGESTIONS 3
#define MOST_EDITS 2
/* Only the ends of two paths are compared, which bounds the work. */
#define COMPARED_BYTES 48
#define QUOTED_BYTES 300

static size_t place_of(const struct mount_picks *picks, uint32_t fsid)
{
	const struct mount_pick *all = BUFFER_ITEMS(&picks->all, struct mount_pick);
	size_t low = 0;

	for (size_t high = BUFFER_COUNT(&picks->all, struct mount_pick); low < high;) {
		size_t middle = (low + high) / 2;

		if (all[middle].fsid < fsid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mount_pick *mount_pick_of(const struct mount_picks *picks, uint32_t fsid)
{
	const struct mount_pick *all = BUFFER_ITEMS(&picks->all, struct mount_pick);
	size_t place = place_of(picks, fsid);

	return place < BUFFER_COUNT(&picks->all, struct mount_pick) && all[place].fsid == fsid
		       ? &all[place]
		       : NULL;
}

void mount_pick_add(struct mount_picks *picks, uint32_t fsid, bool named)
{
	size_t place = place_of(picks, fsid);

	if (!mount_pick_of(picks, fsid)) {
		struct mount_pick *pick = BUFFER_PUSH(&picks->all, struct mount_pick);

		for (; pick > BUFFER_ITEMS(&picks->all, struct mount_pick) + place; pick--)
			*pick = pick[-1];
		*pick = (struct mount_pick){ .fsid = fsid };
	}
	BUFFER_ITEMS(&picks->all, struct mount_pick)[place].named |= named;
}

/* A filesystem's time at a path. */
struct stay {
	const struct filesystem *fs;
	struct period period;
	uint32_t order;
};

static struct stay stay_at(const struct filesystem *fs, const struct mount_point *point)
{
	return (struct stay){ fs, period_from(point->since_ns, point->gone_ns), point->order };
}

/* Whether a path leads to it, rather than to the other, at the last time that either was there. */
static bool supersedes(struct stay stay, struct stay other, int64_t until_ns)
{
	int64_t end_ns = MIN(stay.period.end_ns, until_ns);
	int64_t other_end_ns = MIN(other.period.end_ns, until_ns);

	if (end_ns != other_end_ns)
		return end_ns > other_end_ns;
	/* Heights on a path can be compared only within one reading. */
	if (stay.period.end_ns == other.period.end_ns)
		return stay.order >= other.order;
	return stay.period.start_ns >= other.period.start_ns;
}

static void offer(struct stay *last, struct stay stay, struct period period)
{
	/* One that came and went between two readings of the mounts still was there. */
	stay.period.start_ns = MIN(stay.period.start_ns, stay.period.end_ns - 1);
	if (periods_overlap(stay.period, period) &&
	    (!last->fs || supersedes(stay, *last, period.end_ns)))
		*last = stay;
}

/* The last filesystem at a wanted path. */
struct search {
	struct wanted_path *wanted;
	struct stay in_period, ever;
};

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct search *)a)->wanted->path,
		      ((const struct search *)b)->wanted->path);
}

static struct search *search_for(struct search *searches, size_t count, const char *path)
{
	struct search key = { .wanted = &(struct wanted_path){ .path = (char *)path } };

	return bsearch(&key, searches, count, sizeof(*searches), by_path);
}

static void offer_to(struct search *search, struct stay stay, struct period period)
{
	if (!search)
		return;
	offer(&search->in_period, stay, period);
	offer(&search->ever, stay, period_always());
}

static void pick_with_earlier_mounts(struct mount_picks *picks, const struct filesystem *last,
				     const struct buffer *unmounted, struct period period)
{
	mount_pick_add(picks, last->fsid, true);
	BUFFER_FOR_EACH (const struct filesystem *const, fs, unmounted)
		if ((*fs)->fsid < last->fsid && periods_overlap(filesystem_life(*fs), period) &&
		    filesystems_are_same(*fs, last))
			mount_pick_add(picks, (*fs)->fsid, true);
}

void mount_pick_paths(struct mount_picks *picks, const struct filesystems *filesystems,
		      struct wanted_path *paths, size_t count, struct period period)
{
	struct search *searches = xcalloc(count, sizeof(*searches));
	struct buffer unmounted = { 0 };

	for (size_t i = 0; i < count; i++)
		searches[i].wanted = &paths[i];
	qsort(searches, count, sizeof(*searches), by_path);
	FOR_EACH_FILESYSTEM (fs, filesystems) {
		for (size_t i = 0; i < fs->point_count; i++)
			offer_to(search_for(searches, count, fs->points[i].path),
				 stay_at(fs, &fs->points[i]), period);
		/* One that is mounted nowhere has only the name that it is shown under. */
		if (!fs->point_count)
			offer_to(search_for(searches, count, fs->mount),
				 (struct stay){ fs, filesystem_life(fs), 0 }, period);
		if (fs->unmounted_ns)
			*BUFFER_PUSH(&unmounted, const struct filesystem *) = fs;
	}
	for (size_t i = 0; i < count; i++) {
		/* Of a path that is wanted twice, only one search has had the offers. */
		const struct search *found = search_for(searches, count, paths[i].path);

		paths[i].is_known = found->in_period.fs || found->ever.fs;
		if (found->in_period.fs)
			pick_with_earlier_mounts(picks, found->in_period.fs, &unmounted, period);
		else if (found->ever.fs)
			pick_with_earlier_mounts(picks, found->ever.fs, &unmounted,
						 period_present());
	}
	buffer_release(&unmounted);
	free(searches);
}

bool mount_point_counts(const struct filesystem *fs, const struct mount_point *point,
			struct period period)
{
	return !point->gone_ns || fs->unmounted_ns ||
	       periods_overlap(stay_at(fs, point).period, period);
}

static const char *tail_of(const char *text)
{
	size_t length = strlen(text);

	return text + length - MIN(length, COMPARED_BYTES);
}

/* Exact up to MOST_EDITS. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t costs[COMPARED_BYTES + 1];
	size_t length = strlen(b);

	for (size_t k = 0; k <= length; k++)
		costs[k] = k;
	for (; *a; a++) {
		size_t diagonal = costs[0]++, least = costs[0];

		for (size_t k = 1; k <= length; k++) {
			size_t replaced = diagonal + (*a != b[k - 1]);

			diagonal = costs[k];
			costs[k] = MIN(replaced, MIN(costs[k], costs[k - 1]) + 1);
			least = MIN(least, costs[k]);
		}
		if (least > MOST_EDITS)
			return least;
	}
	return costs[length];
}

struct suggestions {
	const char *names[SUGGESTIONS + 2]; /* nearest first, and NULL at the end */
	size_t distances[SUGGESTIONS];
	size_t count;
	const char *parent; /* the longest mount point that the path is under */
};

static void consider(struct suggestions *found, const char *path, const char *point)
{
	size_t length = strlen(point);
	size_t distance = edit_distance(tail_of(path), tail_of(point));
	size_t place = 0;

	if (length && strncmp(path, point, length) == 0 && (path[length] == '/' || length == 1) &&
	    (!found->parent || length > strlen(found->parent)))
		found->parent = point;
	if (distance > MOST_EDITS || distance >= length)
		return;
	for (; place < found->count && found->distances[place] <= distance; place++)
		if (strcmp(found->names[place], point) == 0)
			return;
	if (place == SUGGESTIONS)
		return;
	found->count = MIN(found->count + 1, SUGGESTIONS);
	for (size_t i = found->count - 1; i > place; i--) {
		found->names[i] = found->names[i - 1];
		found->distances[i] = found->distances[i - 1];
	}
	found->names[place] = point;
	found->distances[place] = distance;
}

int mount_fail_unknown(const struct filesystems *filesystems, const char *path,
		       struct rpc_error *error)
{
	struct suggestions found = { 0 };
	int quoted = (int)strnlen(path, QUOTED_BYTES);

	while (quoted && (path[quoted] & 0xc0) == 0x80)
		quoted--;
	FOR_EACH_FILESYSTEM (fs, filesystems)
		for (size_t i = 0; i < fs->point_count; i++)
			consider(&found, path, fs->points[i].path);
	if (!found.count && found.parent)
		found.names[found.count++] = found.parent;

	char *list = join_names(found.names, SUGGESTIONS);

	rpc_fail(error, RPC_NOT_MOUNTED,
		 "no filesystem is or was mounted at \"%.*s\"%s%s%s; `iolens mounts` lists the "
		 "mount points",
		 quoted, path, found.count ? " (nearest: " : "", list, found.count ? ")" : "");
	free(list);
	error->valid = cJSON_CreateStringArray(found.names, (int)found.count);
	return -1;
}
