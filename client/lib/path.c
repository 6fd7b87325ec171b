// SPDX-License-Identifier: MIT
#include "client/lib/path.h"

#include "client/lib/filter.h"
#include "client/lib/place.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/units.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A filter still works as it was typed, and `stuck` must not wait long for what is stuck. */
#define FILTER_LOOKUP_MS 1000

static bool stands_for(const char *pattern, const char *point)
{
	char *literal = point ? pattern_of_literal(point) : NULL;
	bool same = text_equal(literal, pattern);

	free(literal);
	return same;
}

static bool is_mounted_at(const cJSON *filesystem, const char *pattern)
{
	const cJSON *point;

	if (!cJSON_IsTrue(json_field(filesystem, "mounted")))
		return false;
	cJSON_ArrayForEach (point, json_field(filesystem, "mount_points"))
		if (stands_for(pattern, cJSON_GetStringValue(point)))
			return true;
	return stands_for(pattern, json_text(filesystem, "mount"));
}

bool is_mount_point_now(const cJSON *mounts, const char *pattern)
{
	const cJSON *filesystem;

	cJSON_ArrayForEach (filesystem, json_field(mounts, "filesystems"))
		if (is_mounted_at(filesystem, pattern))
			return true;
	return false;
}

/* In a container, the same filesystem has another mount point than the daemon sees. */
static char *pattern_for(const cJSON *mounts, const struct place *place)
{
	char *pattern = path_to_pattern(place->mount_point);
	const cJSON *filesystem;

	cJSON_ArrayForEach (filesystem, json_field(mounts, "filesystems")) {
		if (!cJSON_IsTrue(json_field(filesystem, "mounted")) ||
		    !text_equal(json_text(filesystem, "devnum"), place->devnum))
			continue;
		if (is_mounted_at(filesystem, pattern))
			return pattern;
		free(pattern);
		return pattern_of_literal(json_text(filesystem, "mount"));
	}
	free(pattern);
	return NULL;
}

static bool is_on_device(const cJSON *filesystem, const struct place *place)
{
	const cJSON *disk, *step;

	cJSON_ArrayForEach (disk, json_field(filesystem, "disks")) {
		if (text_equal(json_text(disk, "name"), place->device))
			return true;
		cJSON_ArrayForEach (step, json_field(disk, "via"))
			if (text_equal(step->valuestring, place->device))
				return true;
	}
	return text_equal(json_text(filesystem, "devnum"), place->device_devnum);
}

static cJSON *meaning_of_device(const cJSON *mounts, const struct place *place)
{
	cJSON *meaning = cJSON_CreateObject(), *points = cJSON_AddArrayToObject(meaning, "mount");
	const cJSON *filesystem, *disk;

	cJSON_ArrayForEach (filesystem, json_field(mounts, "filesystems")) {
		if (!cJSON_IsTrue(json_field(filesystem, "mounted")) ||
		    !is_on_device(filesystem, place))
			continue;
		char *pattern = pattern_of_literal(json_text(filesystem, "mount"));

		cJSON_AddItemToArray(points, cJSON_CreateString(pattern));
		free(pattern);
	}
	cJSON_ArrayForEach (disk, json_field(mounts, "disks"))
		if (text_equal(json_text(disk, "name"), place->whole_disk) &&
		    cJSON_IsTrue(json_field(disk, "traced")))
			cJSON_AddStringToObject(meaning, "disk", place->whole_disk);
	cJSON_AddStringToObject(meaning, "device", place->device);
	return meaning;
}

cJSON *meaning_of_mount(const char *pattern)
{
	cJSON *meaning = cJSON_CreateObject();

	cJSON_AddItemToArray(cJSON_AddArrayToObject(meaning, "mount"), cJSON_CreateString(pattern));
	return meaning;
}

cJSON *recorded_device_meaning(const cJSON *mounts, const char *pattern)
{
	struct place place = { 0 };
	const cJSON *filesystem;

	if (strncmp(pattern, "/dev/", strlen("/dev/")) != 0)
		return NULL;
	snprintf(place.device, sizeof(place.device), "%s", pattern + strlen("/dev/"));
	snprintf(place.whole_disk, sizeof(place.whole_disk), "%s", place.device);
	cJSON_ArrayForEach (filesystem, json_field(mounts, "filesystems"))
		if (text_equal(json_text(filesystem, "device"), pattern))
			snprintf(place.device_devnum, sizeof(place.device_devnum), "%s",
				 json_text(filesystem, "devnum"));

	cJSON *meaning = meaning_of_device(mounts, &place);

	if (json_field(meaning, "disk") || json_field(meaning, "mount")->child)
		return meaning;
	cJSON_Delete(meaning);
	return NULL;
}

cJSON *path_meaning(const cJSON *mounts, const char *pattern, int timeout_ms,
		    struct failure *failure)
{
	struct place place;
	int error = place_of(pattern, timeout_ms, &place);

	if (!error && *place.device)
		return meaning_of_device(mounts, &place);

	char *path = pattern_to_path(pattern);
	char *mount = error || place.awaits_mount ? NULL : pattern_for(mounts, &place);
	cJSON *meaning = mount ? meaning_of_mount(mount) : NULL;

	if (error == ETIME)
		failure_set(
			failure, FAILURE_TIMEOUT,
			"looking up %s took over %s, so its filesystem may hang: give its mount "
			"point instead (see `iolens mounts`), and see `iolens stuck`",
			path, format_duration((double)timeout_ms * NS_PER_MS).text);
	else if (error)
		failure_set(
			failure, FAILURE_BAD_PATH,
			"%s: %s; give a path that exists, or a mount point from `iolens mounts`",
			path, strerror(error));
	else if (place.awaits_mount)
		failure_set(
			failure, RPC_NOT_MOUNTED,
			"%s belongs to a filesystem in /etc/fstab that is not mounted: mount it, "
			"or ask about %s",
			path, place.mount_point);
	else if (!mount)
		failure_set(failure, RPC_NOT_MOUNTED,
			    "the daemon does not know the filesystem of %s (device %s): see "
			    "`iolens mounts --all`",
			    path, place.devnum);
	free(path);
	free(mount);
	return meaning;
}

/* What follows the folder of the first wildcard stays as it is. */
static void resolve_filter_value(cJSON *value, int timeout_ms)
{
	const char *pattern = value->valuestring, *rest = pattern + strlen(pattern);
	struct place place;

	if (*pattern == '*' || !*pattern)
		return;
	if (pattern_has_wildcard(pattern))
		for (rest = strchr(pattern, '*'); rest > pattern && rest[-1] != '/';)
			rest--;

	char *start = xasprintf("%.*s", (int)(rest - pattern), pattern);

	place_of(start, MIN(timeout_ms, FILTER_LOOKUP_MS), &place);
	free(start);
	if (!*place.real)
		return;
	char *real = path_to_pattern(place.real);

	text_append(&real, "/%s", rest);
	mount_tidy(real);
	cJSON_SetValuestring(value, real);
	free(real);
}

void path_resolve_filters(cJSON *filters, int timeout_ms)
{
	static const char *const labels[] = { "file", "dir" };
	cJSON *value;

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		cJSON_ArrayForEach (value, json_field(filters, labels[i]))
			resolve_filter_value(value, timeout_ms);
}
