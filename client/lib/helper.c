// SPDX-License-Identifier: MIT
#include "client/lib/helper.h"

#include "client/lib/print.h"
#include "proto/memory.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CANNOT_RUN "cannot run %s: %s; install it beside iolens, or in PATH"
#define LONGEST_MESSAGES 8192
#define EXIT_WAIT_MS 200

/* Looks beside this program first, so that a build tree uses its own. Release with free(). */
static char *find_program(const char *name)
{
	char self[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", self, sizeof(self));
	const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;
	char *beside = slash ? xasprintf("%.*s/%s", (int)(slash - self), self, name) : NULL;

	if (beside && !access(beside, X_OK))
		return beside;
	free(beside);
	return xstrdup(name);
}

void helper_exec(char *const *argv)
{
	char *program = find_program(argv[0]);

	execvp(program, argv);
	print_error(CANNOT_RUN, argv[0], strerror(errno));
	free(program);
}

/* Returns 0 or an errno. */
static int spawn(struct helper *helper, char *const *argv, int socket_fd)
{
	char *program = find_program(argv[0]);
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	/* If it hangs, it must not keep open a pipe that a shell is waiting on. */
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, socket_fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, helper->messages, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, helper->messages, STDERR_FILENO);

	int error = posix_spawnp(&helper->pid, program, &files, &attributes, argv, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	free(program);
	return error;
}

int helper_start(struct helper *helper, char *const *argv, struct failure *failure)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return failure_set(failure, FAILURE_NO_RECORDING, "cannot run %s: %s", argv[0],
				   strerror(errno));
	helper->messages = memfd_create("messages", MFD_CLOEXEC);

	int error = helper->messages < 0 ? errno : spawn(helper, argv, ends[1]);

	close(ends[1]);
	if (!error)
		return ends[0];
	close(ends[0]);
	if (helper->messages >= 0)
		close(helper->messages);
	*helper = (struct helper){ 0 };
	return failure_set(failure, FAILURE_NO_RECORDING, CANNOT_RUN, argv[0], strerror(error));
}

int helper_fail(const struct helper *helper, struct failure *failure)
{
	char text[LONGEST_MESSAGES];
	off_t size = lseek(helper->messages, 0, SEEK_END), room = sizeof(text) - 1;
	ssize_t length = pread(helper->messages, text, (size_t)room, size > room ? size - room : 0);

	if (length <= 1)
		return failure_set(failure, FAILURE_NO_RECORDING,
				   ARCHIVE_HELPER " ended without an answer");
	text[length - (text[length - 1] == '\n')] = '\0';

	const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	const char *after_name = strstr(line, ": ");

	return failure_set(failure, FAILURE_NO_RECORDING, "%s",
			   after_name && !strncmp(line, "iolens", strlen("iolens")) ? after_name + 2
										    : line);
}

void helper_stop(struct helper *helper)
{
	if (!helper->pid)
		return;
	/* A path's lookup may have reaped it already, and then its pid is no longer its own. */
	if (!waitpid(helper->pid, NULL, WNOHANG)) {
		kill(helper->pid, SIGKILL);
		for (int ms = 0; ms < EXIT_WAIT_MS && !waitpid(helper->pid, NULL, WNOHANG); ms++)
			poll(NULL, 0, 1);
	}
	close(helper->messages);
	*helper = (struct helper){ 0 };
}
