// SPDX-License-Identifier: MIT
#include "client/lib/path.h"

#include "client/lib/filter.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the child found out. */
struct place {
	int error;
	bool awaits_mount;
	char devnum[24];
	char mount_point[PATH_MAX];
};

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

/* mountinfo writes spaces, tabs, newlines and backslashes as \ooo. */
static void copy_unescaped(char *out, size_t size, const char *in)
{
	for (; *in && size > 1; size--) {
		if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 4;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

/* By the mount's id, since stat() gives btrfs subvolumes device numbers of their own. */
static int find_place(const char *path, struct place *place)
{
	struct statx about;
	char *line = NULL;
	size_t room = 0;
	int error = ENODEV;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_MNT_ID, &about))
		return errno;
	FILE *mountinfo = fopen("/proc/self/mountinfo", "re");

	if (!mountinfo)
		return error;
	while (error && getline(&line, &room, mountinfo) > 0) {
		char *fields[5], *rest = line;

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&rest, " ");
		if (!rest || strtoull(fields[0], NULL, 10) != about.stx_mnt_id)
			continue;
		snprintf(place->devnum, sizeof(place->devnum), "%s", fields[2]);
		copy_unescaped(place->mount_point, sizeof(place->mount_point), fields[4]);
		error = 0;
	}
	free(line);
	fclose(mountinfo);
	return error;
}

/* A filesystem that failed to mount leaves a directory, which must not pass for it. */
static bool awaits_mount(const char *path, const char *mount_point)
{
	char *real = realpath(path, NULL);
	FILE *fstab = setmntent(_PATH_MNTTAB, "re");
	bool awaits = false;

	for (struct mntent *entry; real && fstab && !awaits && (entry = getmntent(fstab));) {
		size_t length = strlen(entry->mnt_dir);

		while (length && entry->mnt_dir[length - 1] == '/')
			length--;
		awaits = length > strlen(mount_point) && !strncmp(real, entry->mnt_dir, length) &&
			 (!real[length] || real[length] == '/');
	}
	if (fstab)
		endmntent(fstab);
	free(real);
	return awaits;
}

__attribute__((noreturn)) static void be_the_child(const char *path, int answer_fd)
{
	struct place place = { 0 };

	/* If it hangs, it must not keep open a pipe that a shell is waiting on. */
	dup2(answer_fd, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	place.error = find_place(path, &place);
	place.awaits_mount = !place.error && awaits_mount(path, place.mount_point);
	_exit(send(STDIN_FILENO, &place, sizeof(place), MSG_NOSIGNAL) < 0);
}

/* Returns 0 or an errno: ETIME when the child hangs. */
static int find_place_in_child(const char *path, int timeout_ms, struct place *place)
{
	int ends[2];

	/* Those abandoned earlier may have died since. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	pid_t child = fork();
	int error = child < 0 ? errno : ETIME;
	struct pollfd answer = { ends[0], POLLIN, 0 };

	if (!child)
		be_the_child(path, ends[1]);
	close(ends[1]);
	if (child > 0 && TEMP_FAILURE_RETRY(poll(&answer, 1, timeout_ms)) > 0) {
		error = read(ends[0], place, sizeof(*place)) == sizeof(*place) ? place->error : EIO;
		waitpid(child, NULL, 0);
	} else if (child > 0) {
		kill(child, SIGKILL);
	}
	close(ends[0]);
	return error;
}

static char *pattern_to_path(const char *pattern)
{
	char *path = label_to_name(pattern);
	char *out = path;

	for (const char *in = path; *in; in++)
		if (in[0] != '\\' || in[1] != '*')
			*out++ = *in;
	*out = '\0';
	return path;
}

/* In a container, the same filesystem has another mount point than the daemon sees. */
static char *pattern_for(const cJSON *mounts, const struct place *place)
{
	char *label = label_from_name(place->mount_point);
	char *pattern = pattern_of_literal(label);
	const cJSON *filesystem;

	free(label);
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

char *path_to_mount(const cJSON *mounts, const char *pattern, int timeout_ms,
		    struct failure *failure)
{
	char *path = pattern_to_path(pattern);
	struct place place = { 0 };
	int error = find_place_in_child(path, timeout_ms, &place);
	char *mount = error || place.awaits_mount ? NULL : pattern_for(mounts, &place);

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
	return mount;
}
