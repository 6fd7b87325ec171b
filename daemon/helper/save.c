// SPDX-License-Identifier: MIT
/* `save`: the file gets its name only once it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/archive/capture.h"
#include "daemon/helper/commands.h"
#include "proto/label.h"
#include "proto/log.h"
#include "proto/memory.h"
#include "proto/units.h"

#define USAGE                                                                                      \
	"save FILE --socket PATH [--start UNIX] [--end UNIX] [--redact] [--anonymize] [--force]"

struct order {
	struct capture capture;
	const char *path, *socket;
	bool force;
};

static char *draft;

static void on_signal(int number)
{
	unlink(draft);
	signal(number, SIG_DFL);
	raise(number);
}

static bool parse_time(const char *text, double *time)
{
	char *end;

	*time = strtod(text, &end);
	return !*end && *time > 0 && *time < 5e9;
}

static bool parse(struct order *order, int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 'S' },
		{ "start", required_argument, NULL, 's' },
		{ "end", required_argument, NULL, 'e' },
		{ "redact", no_argument, NULL, 'r' },
		{ "anonymize", no_argument, NULL, 'a' },
		{ "force", no_argument, NULL, 'f' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == '?' ||
		    (option == 's' && !parse_time(optarg, &order->capture.start)) ||
		    (option == 'e' && !parse_time(optarg, &order->capture.end)))
			return false;
		order->socket = option == 'S' ? optarg : order->socket;
		order->capture.redact |= option == 'r';
		order->capture.anonymize |= option == 'a';
		order->force |= option == 'f';
	}
	order->path = argv[optind];
	return optind + 1 == argc && order->socket;
}

static int give_name(const struct order *order)
{
	if (order->force)
		return rename(draft, order->path);
	if (!renameat2(AT_FDCWD, draft, AT_FDCWD, order->path, RENAME_NOREPLACE))
		return 0;
	/* NFS has no such rename, but a link never replaces either. */
	return errno == EINVAL ? link(draft, order->path) : -1;
}

/* Returns the problem, or NULL. */
static char *write_file(struct order *order)
{
	char *folder = xstrdup(order->path), *problem = NULL;

	draft = xasprintf("%s/.iolens-save-XXXXXX", dirname(folder));
	free(folder);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	signal(SIGHUP, on_signal);

	int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return xstrdup(strerror(errno));
	if (!capture_write(&order->capture, fd, &problem)) {
		if (!order->capture.first)
			problem = xstrdup("iolensd holds nothing of that span");
		else if (fsync(fd) || give_name(order))
			problem = xstrdup(strerror(errno));
	}
	close(fd);
	unlink(draft);
	return problem;
}

static char *save(struct order *order)
{
	struct daemon_link link = { 0 };
	struct stat status;
	bool exists = !lstat(order->path, &status);

	if (exists && !order->force)
		return xstrdup("it exists; choose another name, or add --force");
	if (exists && !S_ISREG(status.st_mode))
		return xstrdup("it is not a plain file, and only one of those is replaced");

	int error = link_connect(&link, order->socket);

	if (error)
		return xasprintf("cannot reach iolensd at %s: %s", order->socket, strerror(-error));
	order->capture.context = &link;

	char *problem = write_file(order);

	link_close(&link);
	order->capture.context = NULL;
	return problem;
}

int save_main(int argc, char **argv)
{
	struct order order = { .capture.fetch = fetch_from_link };
	const struct capture *capture = &order.capture;

	if (!parse(&order, argc, argv)) {
		log_error("usage: iolens-archive " USAGE);
		return EXIT_USAGE;
	}

	char *problem = save(&order);

	if (problem) {
		log_error("cannot save %s: %s", order.path, problem);
		free(problem);
		return EXIT_FAILURE;
	}
	printf("Saved %.0f s of history in %s%s.\n", capture->last - capture->first,
	       format_size((double)capture->bytes).text,
	       capture->anonymize ? ", without paths, pids or the host's names"
	       : capture->redact  ? ", without paths or pids"
				  : "");
	return EXIT_SUCCESS;
}
