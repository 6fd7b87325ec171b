// SPDX-License-Identifier: MIT
#include "daemon/answers/query/mount_lookup.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/label.h"

#define SUGGESTIONS 3
/* Only the ends of two paths are compared, which bounds the work. */
#define COMPARED_BYTES 48
#define QUOTED_BYTES 300

const struct filesystem *mount_lookup(const char *path)
{
	const struct filesystem *found = filesystem_by_mount_point(path);

	if (found)
		return found;
	for (size_t i = 0; i < filesystem_count(); i++) {
		const struct filesystem *fs = filesystem_at(i);

		if (strcmp(fs->mount, path) == 0 &&
		    (!found || found->unmounted_ns || !fs->unmounted_ns))
			found = fs;
	}
	return found;
}

bool mount_matches_any_point(const char *pattern, const struct filesystem *fs)
{
	for (size_t i = 0; i < fs->point_count; i++)
		if ((!fs->points[i].gone_ns || fs->unmounted_ns) &&
		    label_matches(pattern, fs->points[i].path))
			return true;
	return false;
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

int mount_fail_unknown(const char *path, struct rpc_error *error)
{
	struct suggestions found = { 0 };
	int quoted = (int)strnlen(path, QUOTED_BYTES);

	while (quoted && (path[quoted] & 0xc0) == 0x80)
		quoted--;
	for (size_t i = 0; i < filesystem_count(); i++)
		for (size_t p = 0; p < filesystem_at(i)->point_count; p++)
			consider(&found, path, filesystem_at(i)->points[p].path);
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
