// SPDX-License-Identifier: MIT
/* iolens prometheus: one scrape, to standard output or to a file for the textfile collector. */
#include "client/cli/commands.h"
#include "client/export/exposition.h"
#include "client/lib/print.h"
#include "proto/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The collector usually runs as another user. */
#define OUTPUT_MODE 0644
#define MOST_TASKS 2000

static int write_and_close(int fd, const char *text)
{
	int error = fchmod(fd, OUTPUT_MODE) || dprintf(fd, "%s", text) < 0 ? errno : 0;

	return close(fd) && !error ? errno : error;
}

/* Readers see the old text or the new. The collector ignores the temporary name: it lacks .prom. */
static int replace_file(const char *path, const char *text)
{
	char *temporary = xasprintf("%s.XXXXXX", path);
	int fd = mkstemp(temporary);
	int error = fd < 0 ? errno : write_and_close(fd, text);

	if (!error && rename(temporary, path))
		error = errno;
	if (error && fd >= 0)
		unlink(temporary);
	if (error)
		print_error(
			"cannot write %s: %s; its directory must exist, be writable and have room",
			path, strerror(error));
	free(temporary);
	return error;
}

static int run_prometheus(struct invocation *invocation)
{
	const char *path = invocation_option(invocation, "output");
	const char *tasks = invocation_option(invocation, "tasks");
	char *end = NULL;
	long task_count = tasks ? strtol(tasks, &end, 10) : 0;
	struct failure failure = { 0 };
	struct stat existing;
	int status = EXIT_ANSWERED;

	if (tasks && (*end || task_count < 1 || task_count > MOST_TASKS))
		return usage_error(invocation, "--tasks takes a number from 1 to %d, not \"%s\"",
				   MOST_TASKS, tasks);
	/* Renaming over /dev/stdout or /dev/null would replace it for everyone. */
	if (path && (!*path || (!lstat(path, &existing) && !S_ISREG(existing.st_mode))))
		return usage_error(invocation,
				   "--output takes a regular file, and \"%s\" is not one", path);

	char *text = exposition_scrape(invocation->connection, invocation_option(invocation, "who"),
				       (unsigned)task_count, &failure);

	if (!path)
		fputs(text, stdout);
	else if (replace_file(path, text))
		status = EXIT_NO_ANSWER;
	if (failure.code)
		status = invocation_fail(invocation, &failure);
	failure_clear(&failure);
	free(text);
	return status;
}

const struct command prometheus_command = {
	.name = "prometheus",
	.summary = "Print every total in Prometheus's text format",
	.details = "Without a daemon it gives `iolens_up 0` alone, and exits with 1. It exits\n"
		   "with 1 too when `iolens_incomplete` names something that it could not get.\n"
		   "`iolens web` serves the same text at /metrics.\n",
	.examples = "  iolens prometheus --watch=15s \\\n"
		    "      --output /var/lib/prometheus/node-exporter/iolens.prom\n",
	.options =
		(const struct command_option[]){
			{ "output", "FILE",
			  "replace FILE in one step, for the textfile collector" },
			WHO_OPTION,
			{ "tasks", "N", "export the N processes with the most time, by pid" },
			{ 0 },
		},
	.takes = TAKES_WATCH,
	.for_scripts = true,
	.run = run_prometheus,
};
