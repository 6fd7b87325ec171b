// SPDX-License-Identifier: MIT
#include "client/lib/place.h"

#include "proto/label.h"
#include "proto/memory.h"

#include <errno.h>
#include <fcntl.h>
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

static void name_device(const struct statx *about, struct place *place)
{
	char link[64], folder[PATH_MAX];

	snprintf(place->device_devnum, sizeof(place->device_devnum), "%u:%u", about->stx_rdev_major,
		 about->stx_rdev_minor);
	snprintf(link, sizeof(link), "/sys/dev/block/%s", place->device_devnum);
	if (!realpath(link, folder))
		return;
	char *slash = strrchr(folder, '/');

	snprintf(place->device, sizeof(place->device), "%s", slash + 1);
	snprintf(link, sizeof(link), "/sys/dev/block/%s/partition", place->device_devnum);
	if (!access(link, F_OK))
		*slash = '\0';
	snprintf(place->whole_disk, sizeof(place->whole_disk), "%s", strrchr(folder, '/') + 1);
}

/* A file that has been deleted is still in the history, under its folder's real name. */
static void find_real_path(const char *path, struct place *place)
{
	char *start = xstrdup(path), *real;
	size_t length = strlen(path);

	while (!(real = realpath(length ? start : *path == '/' ? "/" : ".", NULL)) && length) {
		char *slash = strrchr(start, '/');

		length = slash ? (size_t)(slash - start) : 0;
		start[length] = '\0';
	}
	if (real && snprintf(place->real, sizeof(place->real), "%s/%s", real, path + length) >=
			    (int)sizeof(place->real))
		*place->real = '\0';
	mount_tidy(place->real);
	free(real);
	free(start);
}

/* By the mount's id, since stat() gives btrfs subvolumes device numbers of their own. */
static int find_place(const char *path, struct place *place)
{
	struct statx about;
	char *line = NULL;
	size_t room = 0;
	int error = ENODEV;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_MNT_ID | STATX_TYPE, &about))
		return errno;
	if (S_ISBLK(about.stx_mode))
		name_device(&about, place);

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
	find_real_path(path, &place);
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

char *pattern_to_path(const char *pattern)
{
	char *path = label_to_name(pattern);
	char *out = path;

	for (const char *in = path; *in; in++)
		if (in[0] != '\\' || in[1] != '*')
			*out++ = *in;
	*out = '\0';
	return path;
}

char *path_to_pattern(const char *path)
{
	char *label = label_from_name(path);
	char *pattern = pattern_of_literal(label);

	free(label);
	return pattern;
}

int place_of(const char *pattern, int timeout_ms, struct place *place)
{
	char *path = pattern_to_path(pattern);

	memset(place, 0, sizeof(*place));

	int error = find_place_in_child(path, timeout_ms, place);

	free(path);
	return error;
}
