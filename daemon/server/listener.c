// SPDX-License-Identifier: MIT
#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "proto/log.h"
#include "proto/memory.h"

#define SOCKET_GROUP "iolens"
#define LOCK_TRIES 50
#define LOCK_PAUSE_US 10000

static char full_path[PATH_MAX];
static struct stat own_file;
static bool owns_file;

static int take_activated(int count)
{
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address);

	if (count != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0) {
		log_error("socket activation must pass exactly one listening Unix stream socket; "
			  "give the socket unit one ListenStream=PATH, and Accept=no");
		return -1;
	}
	getsockname(SD_LISTEN_FDS_START, (struct sockaddr *)&address, &size);
	snprintf(full_path, sizeof(full_path), "%.*s", (int)sizeof(address.sun_path),
		 *address.sun_path ? address.sun_path : "an abstract socket");
	return SD_LISTEN_FDS_START;
}

static int fail(const char *action, const char *path)
{
	bool denied = errno == EACCES || errno == EPERM;

	log_error("cannot %s %s: %s; %schoose another path with --socket", action, path,
		  strerror(errno), denied && geteuid() ? "run iolensd as root, or " : "");
	return -1;
}

/* Keeps two daemons that start together from both finding the socket stale. Best effort. */
static int lock_directory(const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (int i = 0; fd >= 0 && i < LOCK_TRIES; i++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			break;
		usleep(LOCK_PAUSE_US);
	}
	return fd;
}

/* Returns 0, or the errno. It does not block, so a full backlog gives EAGAIN. */
static int try_connecting(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;

	int err = connect(fd, (const struct sockaddr *)address, sizeof(*address)) ? errno : 0;

	close(fd);
	return err;
}

static int clear_stale(const struct sockaddr_un *address)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode)) {
		log_error("%s exists and is not a socket; remove it, or choose another path with "
			  "--socket",
			  path);
		return -1;
	}

	int err = try_connecting(address);

	if (!err || err == EAGAIN || err == EPROTOTYPE) {
		log_error("%s is in use: another iolensd is already running, or systemd listens "
			  "there for it; "
			  "stop that one, or choose another path with --socket",
			  path);
		return -1;
	}
	errno = err;
	if (err != ECONNREFUSED)
		return fail("check the existing socket", path);
	if (unlink(path))
		return fail("remove the stale socket", path);
	log_info("removed the stale socket %s", path);
	return 0;
}

static int bind_and_listen(const struct sockaddr_un *address)
{
	const char *path = address->sun_path;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return fail("create the socket", path);

	/* Through the mask, so that the file never has a wider mode. */
	mode_t mask = umask(0777 & ~0660);
	int err = bind(fd, (const struct sockaddr *)address, sizeof(*address));

	umask(mask);
	if (err || listen(fd, SOMAXCONN) || lstat(path, &own_file) || !realpath(path, full_path)) {
		fail("create the socket", path);
		close(fd);
		return -1;
	}
	owns_file = true;

	const struct group *group = getgrnam(SOCKET_GROUP);

	if (group && lchown(path, (uid_t)-1, group->gr_gid))
		log_warn("cannot give %s to group " SOCKET_GROUP ": %s; its members cannot connect",
			 path, strerror(errno));
	return fd;
}

static int make_socket(const struct sockaddr_un *address, const char *directory)
{
	mode_t mask = umask(0);
	int err = mkdir(directory, 0755);

	umask(mask);
	if (err && errno != EEXIST)
		return fail("create the socket's directory", directory);

	int lock = lock_directory(directory);
	int fd = clear_stale(address) ? -1 : bind_and_listen(address);

	if (lock >= 0)
		close(lock);
	return fd;
}

int listener_open(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int passed = sd_listen_fds(true);

	if (passed)
		return take_activated(passed);
	if (strlen(path) >= sizeof(address.sun_path)) {
		log_error("the socket path %s is longer than %zu bytes; choose a shorter one", path,
			  sizeof(address.sun_path) - 1);
		return -1;
	}
	memcpy(address.sun_path, path, strlen(path));

	char *copy = xstrdup(path);
	int fd = make_socket(&address, dirname(copy));

	free(copy);
	return fd;
}

const char *listener_name(void)
{
	return full_path;
}

void listener_unlink(void)
{
	struct stat status;

	if (owns_file && lstat(full_path, &status) == 0 && status.st_dev == own_file.st_dev &&
	    status.st_ino == own_file.st_ino)
		unlink(full_path);
	owns_file = false;
}
