// SPDX-License-Identifier: MIT
/* iolens save and iolens record: they check the command line, and become the helper. */
#include "client/cli/commands.h"
#include "client/lib/ask.h"
#include "client/lib/helper.h"
#include "proto/memory.h"

#include <assert.h>
#include <stdlib.h>

#define MOST_ARGUMENTS 24

struct arguments {
	char *words[MOST_ARGUMENTS];
	size_t count;
};

/* Takes the word. */
static void add_word(struct arguments *arguments, char *word)
{
	assert(arguments->count + 1 < MOST_ARGUMENTS);
	arguments->words[arguments->count++] = word;
}

static void add_option(struct arguments *arguments, const char *name, const char *value)
{
	add_word(arguments, xasprintf("--%s", name));
	if (value)
		add_word(arguments, xstrdup(value));
}

static void add_time(struct arguments *arguments, const char *name, double unix_seconds)
{
	add_option(arguments, name, NULL);
	add_word(arguments, xasprintf("%.3f", unix_seconds > 0 ? unix_seconds : 0));
}

static int become_helper(const struct invocation *invocation, struct time_span span)
{
	const char *path = invocation->words[0];
	struct arguments arguments = { 0 };

	add_word(&arguments, xstrdup(ARCHIVE_HELPER));
	add_word(&arguments, xstrdup(invocation->command->name));
	add_word(&arguments, xasprintf("%s%s", *path == '-' ? "./" : "", path));
	add_option(&arguments, "socket", invocation->socket_path);
	for (const struct command_option *own = invocation->command->options; own->name; own++) {
		const char *value = invocation_option(invocation, own->name);

		if (value)
			add_option(&arguments, own->name, own->argument ? value : NULL);
	}
	if (span.end > 0)
		add_time(&arguments, "start", span.start);
	/* Otherwise it ends at the last tick, whenever that is. */
	if (invocation->end || (invocation->start && invocation->window > 0))
		add_time(&arguments, "end", span.end);
	helper_exec(arguments.words);
	while (arguments.count)
		free(arguments.words[--arguments.count]);
	return EXIT_NO_ANSWER;
}

static int run_save(struct invocation *invocation)
{
	struct request times = { .method = "save", .params = ask_params(invocation) };
	struct time_span span = requests_span(&times, 1);

	requests_clear(&times, 1);
	if (invocation->start && invocation->end && invocation->window > 0)
		return usage_error(invocation, "give two of --start, --end and --window");
	if (invocation->total && (invocation->start || invocation->end))
		return usage_error(invocation, "--window total does not go with --start or --end");
	if (span.end > 0 && span.start >= span.end)
		return usage_error(invocation, "--start must be in the past, and before --end");
	if (invocation->end && !invocation->start && invocation->window <= 0)
		span.start = 0;
	return become_helper(invocation, span);
}

static int run_record(struct invocation *invocation)
{
	return become_helper(invocation, (struct time_span){ 0 });
}

const struct command save_command = {
	.name = "save",
	.synopsis = "FILE",
	.summary = "Save the daemon's history in one file, for a ticket or a colleague",
	.details =
		"Without a time option it saves all that the daemon holds. Read the file anywhere\n"
		"with `iolens --from FILE`, which needs no daemon and no root.\n",
	.examples = "  iolens save stall.iolens --start 03:00 --window 30m\n"
		    "  iolens save ticket.iolens --anonymize\n"
		    "  iolens --from stall.iolens why --window total\n",
	.options =
		(const struct command_option[]){
			{ "redact", NULL, "leave out paths and pids" },
			{ "anonymize", NULL,
			  "also replace the names of the host, mounts, cgroups and apps" },
			{ "force", NULL, "replace FILE if it exists" },
			{ 0 },
		},
	.takes = TAKES_TIME,
	.word_count = 1,
	.defaults_to_all = true,
	.needs_daemon = true,
	.run = run_save,
};

const struct command record_command = {
	.name = "record",
	.synopsis = "DIR",
	.summary = "Keep an archive of the daemon's history in a folder",
	.details = "It runs until it is stopped, and waits for a daemon that is away. The package "
		   "runs\n"
		   "it on " DEFAULT_ARCHIVE ", as iolens-record.service.\n",
	.examples = "  iolens record ~/history --keep 7d\n"
		    "  iolens --from ~/history why --start -2d --window 1h\n",
	.options =
		(const struct command_option[]){
			{ "keep", "SPAN", "delete history older than this (default 30d)" },
			{ "max-size", "SIZE", "the most that the archive may take (default 1GiB)" },
			{ "min-free", "SIZE", "leave this much free (default 5%, at most 1GiB)" },
			{ "sync", "SPAN", "write and sync this often, 1s to 50s (default 50s)" },
			{ "private", NULL, "keep paths and pids, for the owner's eyes alone" },
			{ 0 },
		},
	.word_count = 1,
	.needs_daemon = true,
	.run = run_record,
};
