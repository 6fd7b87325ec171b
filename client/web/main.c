// SPDX-License-Identifier: MIT
/* iolens-web: the dashboard and /metrics, as an unprivileged client of the daemon. */
#include "client/export/exposition.h"
#include "client/lib/command.h"
#include "client/lib/print.h"
#include "client/web/address.h"
#include "client/web/site.h"

#include <signal.h>
#include <stdio.h>

static int serve(const struct site *site, const struct listener *listener)
{
	sigset_t stop;
	int received;

	/* Blocked before the threads start, so that they come to sigwait(). */
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	signal(SIGPIPE, SIG_IGN);

	struct MHD_Daemon *server = site_start(site, listener->fd);

	if (!server) {
		print_error("cannot start serving: check the limits on threads and open files");
		return EXIT_NO_ANSWER;
	}
	if (!listener->loopback && !site->metrics_only)
		print_warning("anyone who can reach %s can read the dashboard%s: it has no login",
			      listener->url, site->show_paths ? ", file paths included" : "");
	printf("Serving %s%s\n", listener->url, site->metrics_only ? "metrics" : "");
	if (site->source->from)
		source_announce(site->source);
	fflush(stdout);
	sigwait(&stop, &received);
	MHD_stop_daemon(server);
	return EXIT_ANSWERED;
}

static int run_web(struct invocation *invocation)
{
	const char *address = invocation_option(invocation, "listen");
	const struct site site = {
		.socket_path = invocation->socket_path,
		.timeout_ms = invocation->timeout_ms,
		.source = invocation->source,
		.allowed_hosts = invocation_option(invocation, "allow-host"),
		.show_paths = invocation_option(invocation, "show-paths"),
		.with_who = invocation_option(invocation, "who"),
		.metrics_only = invocation_option(invocation, "metrics-only"),
	};
	struct failure failure = { 0 };
	struct listener listener;

	if (site.source->from && site.metrics_only)
		return usage_error(
			invocation,
			"a recording has no /metrics to serve: leave out --metrics-only");
	site.source->is_silent = true;

	int status = listener_open(&listener, address ? address : DEFAULT_ADDRESS ":" DEFAULT_PORT,
				   &failure)
			     ? invocation_fail(invocation, &failure)
			     : serve(&site, &listener);

	source_forget_questions(site.source);
	failure_clear(&failure);
	return status;
}

static const struct command web_command = {
	.name = "web",
	.summary = "Serve the dashboard, and /metrics for Prometheus",
	.details = "It is read-only and has no login: any local user can reach the port. So file\n"
		   "paths and pids are hidden, unless --show-paths is given.\n",
	.examples = "  iolens web                    then open http://" DEFAULT_ADDRESS
		    ":" DEFAULT_PORT "/\n"
		    "  iolens web --listen 0.0.0.0 --metrics-only --allow-host db1.example.com\n",
	.options =
		(const struct command_option[]){
			{ "listen", "ADDR:PORT", "default: " DEFAULT_ADDRESS ":" DEFAULT_PORT },
			{ "allow-host", "NAMES",
			  "other names that URLs may use, with commas between" },
			{ "show-paths", NULL,
			  "show the file paths and pids that this user may see" },
			{ "metrics-only", NULL, "serve /metrics and nothing else" },
			WHO_OPTION,
			{ 0 },
		},
	/* Under Prometheus's default of 10 s, so that a hung daemon still reads as iolens_up 0. */
	.timeout_ms = 8000,
	.run = run_web,
};

int main(int argc, char **argv)
{
	return command_main(&web_command, argc - 1, argv + 1);
}
