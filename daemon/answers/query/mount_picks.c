// SPDX-License-Identifier: MIT
#include "daemon/answers/query/mount_picks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/label.h"

#define SUGGESTIONS 3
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

static void add_pick(struct mount_picks *picks, uint32_t fsid, bool named)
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

static const struct filesystem *last_at(const struct filesystems *filesystems, const char *path,
					struct period period)
{
	struct stay last = { 0 };

	FOR_EACH_FILESYSTEM (fs, filesystems) {
		for (size_t i = 0; i < fs->point_count; i++)
			if (strcmp(fs->points[i].path, path) == 0)
				offer(&last, stay_at(fs, &fs->points[i]), period);
		/* One that is mounted nowhere has only the name that it is shown under. */
		if (!fs->point_count && strcmp(fs->mount, path) == 0)
			offer(&last, (struct stay){ fs, filesystem_life(fs), 0 }, period);
	}
	return last.fs;
}

bool mount_pick_path(struct mount_picks *picks, const struct filesystems *filesystems,
		     const char *path, struct period period)
{
	const struct filesystem *last = last_at(filesystems, path, period);

	if (!last) {
		last = last_at(filesystems, path, period_always());
		period = period_present();
	}
	if (!last)
		return false;
	add_pick(picks, last->fsid, true);
	FOR_EACH_FILESYSTEM (fs, filesystems)
		if (fs->fsid < last->fsid && fs->unmounted_ns &&
		    periods_overlap(filesystem_life(fs), period) && filesystems_are_same(fs, last))
			add_pick(picks, fs->fsid, true);
	return true;
}

static bool matches_any_point(const char *pattern, const struct filesystem *fs,
			      struct period period)
{
	for (size_t i = 0; i < fs->point_count; i++) {
		const struct mount_point *point = &fs->points[i];

		if ((!point->gone_ns || fs->unmounted_ns ||
		     periods_overlap(stay_at(fs, point).period, period)) &&
		    label_matches(pattern, point->path))
			return true;
	}
	return false;
}

void mount_pick_wildcard(struct mount_picks *picks, const struct filesystems *filesystems,
			 const char *pattern, bool by_main_point_only, struct period period)
{
	FOR_EACH_FILESYSTEM (fs, filesystems)
		if (label_matches(pattern, fs->mount) ||
		    (!by_main_point_only && matches_any_point(pattern, fs, period)))
			add_pick(picks, fs->fsid, false);
}

static const char *tail_of(const char *text)
{
	size_t length = strlen(text);

	return text + length - MIN(length, COMPARED_BYTES);
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t costs[COMPARED_BYTES + 1];
	size_t length = strlen(b);

	for (size_t k = 0; k <= length; k++)
		costs[k] = k;
	for (; *a; a++) {
		size_t diagonal = costs[0]++;

		for (size_t k = 1; k <= length; k++) {
			size_t replaced = diagonal + (*a != b[k - 1]);

			diagonal = costs[k];
			costs[k] = MIN(replaced, MIN(costs[k], costs[k - 1]) + 1);
		}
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
	if (distance > 2 || distance >= length)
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
