// SPDX-License-Identifier: MIT
#include "client/web/takeaway.h"

#include "client/lib/helper.h"
#include "proto/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 60000
#define TIME_SIZE 32

/* Any local user can ask, and each run may take much memory. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static int await_output(struct helper *helper, int socket_fd, struct failure *failure)
{
	int status;

	/* It never writes to the socket, which closes when it ends. */
	if (poll(&(struct pollfd){ socket_fd, .events = POLLIN }, 1, PATIENCE_MS) <= 0)
		return failure_set(failure, FAILURE_NO_RECORDING,
				   "it took over a minute: choose a shorter span");
	if (waitpid(helper->pid, &status, 0) < 0 || status)
		return helper_fail(helper, failure);
	return fcntl(helper->messages, F_DUPFD_CLOEXEC, 0);
}

/* Returns a descriptor of what the command printed, or -1. Only numbers come from the request. */
static int run(const struct site *site, const char *command, const char *file,
	       struct time_span span, struct failure *failure)
{
	const char *from = site->source->from;
	char start[TIME_SIZE], end[TIME_SIZE];
	const char *words[12] = { "iolens", command, "--start", start, "--end", end };
	size_t count = 6;
	struct helper helper = { 0 };

	snprintf(start, sizeof(start), "@%.3f", span.start > 1 ? span.start : 1);
	snprintf(end, sizeof(end), "@%.3f", span.end);
	words[count++] = from ? "--from" : "--socket";
	words[count++] = from ? from : site->socket_path;
	if (!site->show_paths)
		words[count++] = "--redact";
	words[count] = file;

	pthread_mutex_lock(&one_at_a_time);
	int socket_fd = helper_start(&helper, (char *const *)words, failure), output = -1;

	if (socket_fd >= 0) {
		output = await_output(&helper, socket_fd, failure);
		close(socket_fd);
	}
	helper_stop(&helper);
	pthread_mutex_unlock(&one_at_a_time);
	return output;
}

int takeaway_report(const struct site *site, struct time_span span, struct failure *failure)
{
	return run(site, "report", NULL, span, failure);
}

int takeaway_capture(const struct site *site, struct time_span span, struct failure *failure)
{
	const char *parent = getenv("TMPDIR");
	char *folder =
		xasprintf("%s/iolens-web-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
	int fd = -1;

	if (!mkdtemp(folder)) {
		failure_set(failure, FAILURE_NO_RECORDING, "cannot make %s: %s", folder,
			    strerror(errno));
		free(folder);
		return -1;
	}
	char *path = xasprintf("%s/capture", folder);
	int said = run(site, "save", path, span, failure);

	if (said >= 0) {
		close(said);
		fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			failure_set(failure, FAILURE_NO_RECORDING, "cannot read %s: %s", path,
				    strerror(errno));
	}
	unlink(path);
	rmdir(folder);
	free(path);
	free(folder);
	return fd;
}
