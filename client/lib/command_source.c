// SPDX-License-Identifier: MIT
/* Which source a command line asks for, and whether its command can do with that. */
#include "client/lib/caveats.h"
#include "client/lib/command.h"
#include "client/lib/moment.h"
#include "proto/memory.h"

/* The option by which the command waits for what the daemon measures next, or NULL. */
static const char *following_option(const struct invocation *invocation)
{
	static const char *const names[] = { "follow", "live" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (invocation_option(invocation, names[i]))
			return names[i];
	return NULL;
}

/* A calm last minute must not pass for a calm recording. */
static bool misses_most_of(const struct invocation *invocation, const cJSON *status)
{
	const struct command *command = invocation->command;

	return command->takes & TAKES_TIME && !command->defaults_to_all && !command->for_scripts &&
	       !invocation_has_times(invocation) &&
	       json_number(status, "time") - status_history_start(status) >
		       DEFAULT_WINDOW_SECONDS + 1;
}

static int open_recording(struct invocation *invocation)
{
	const char *following = invocation->watch_ms ? "watch" : following_option(invocation);
	struct failure failure = { 0 };

	if (invocation->command->needs_daemon)
		return usage_error(invocation, "%s needs the running daemon, so it takes no --from",
				   invocation->command->name);
	if (following)
		return usage_error(invocation,
				   "--%s follows the running daemon, so it does not go with --from",
				   following);
	if (!*invocation->source->from)
		return usage_error(invocation, "--from needs a file or a folder");

	const cJSON *status = source_open(invocation->source, &failure);
	int exit_code = status ? 0 : invocation_fail(invocation, &failure);

	/* Not every such command asks through ask_batch(). */
	if (status && invocation->command->for_scripts)
		source_choose(invocation->source, (struct time_span){ 0 });
	if (status && misses_most_of(invocation, status))
		caveat_add(invocation->source->caveats,
			   "this is only the recording's end: --window total shows all of it");
	stop_the_clock(json_number(status, "time"));
	failure_clear(&failure);
	return exit_code;
}

int invocation_open_source(struct invocation *invocation)
{
	const char *from = invocation_option(invocation, "from");
	struct source *source = source_new(invocation->socket_path, from, invocation->timeout_ms);

	invocation->source = source;
	invocation->connection = from ? source->files : source->daemon;
	source->keeps_stdout = invocation->command->for_scripts || invocation->json ||
			       invocation_option(invocation, "csv");
	source->reads_archive = !source->keeps_stdout && !following_option(invocation);
	return from ? open_recording(invocation) : 0;
}
