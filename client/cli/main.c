// SPDX-License-Identifier: MIT
/* iolens: finds the command on the line, and hands it the rest. */
#include "client/cli/commands.h"
#include "client/lib/helper.h"
#include "client/lib/options.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "proto/likeness.h"
#include "proto/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AS_ADDRESS(name) &name##_command,
static const struct command *const commands[] = { COMMANDS(AS_ADDRESS) };

#define AS_FRONT_END(name, summary) { #name, summary },
static const struct {
	const char *name, *summary;
} front_ends[] = { FRONT_ENDS(AS_FRONT_END) };

static int print_help(void)
{
	printf("Usage: iolens [COMMAND] [PATH] [FILTER...] [OPTION...]\n\n"
	       "Shows which filesystem is slow, for whom, since when, and why.\n\nCommands:\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-11s %s\n", commands[i]->name, commands[i]->summary);
	for (size_t i = 0; i < ARRAY_SIZE(front_ends); i++)
		printf("  %-11s %s\n", front_ends[i].name, front_ends[i].summary);
	printf("\nOptions, anywhere on the line:\n");
	print_options(NULL);
	printf("\nExamples:\n"
	       "  iolens                              anything stuck, every filesystem and disk\n"
	       "  iolens fs /var/lib --by app         who uses that filesystem, and how fast\n"
	       "  iolens why /data --start 03:00 --window 10m\n"
	       "  iolens save stall.iolens            then, anywhere: iolens --from stall.iolens\n"
	       "  iolens get fs.latency p99 op=fsync  one number, for a script\n\n"
	       "`iolens COMMAND --help` says more. Exit codes: 0 answered, 1 could not answer,\n"
	       "2 wrong usage.\n");
	return EXIT_ANSWERED;
}

static int run_front_end(const char *name, char **argv)
{
	argv[0] = xasprintf("iolens-%s", name);
	helper_exec(argv);
	free(argv[0]);
	return EXIT_NO_ANSWER;
}

static bool is_command(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(word, commands[i]->name))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(front_ends); i++)
		if (text_equal(word, front_ends[i].name))
			return true;
	return false;
}

static int skip_common_options(int argc, char **argv, int index)
{
	for (int length; index < argc && (length = common_option_length(argv[index]));)
		index += length;
	return index < argc ? index : argc;
}

/* The index of the command's name; without one, of the first word that is no common option. */
static int find_command_word(int argc, char **argv)
{
	int first = skip_common_options(argc, argv, 1);

	if (first == argc || argv[first][0] != '-')
		return first;
	/* One of the command's own options came before its name. */
	for (int i = first; i < argc; i = skip_common_options(argc, argv, i + 1))
		if (is_command(argv[i]))
			return i;
	return first;
}

static bool asks_for_help(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (text_equal(argv[i], "--help") || text_equal(argv[i], "-h"))
			return true;
	return false;
}

static int refuse_command(const char *name)
{
	struct guesses guesses = { .typed = name };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		guesses_consider(&guesses, commands[i]->name);
	for (size_t i = 0; i < ARRAY_SIZE(front_ends); i++)
		guesses_consider(&guesses, front_ends[i].name);

	char *question = guesses_question(&guesses, "iolens ");

	print_error("unknown command \"%s\"%s", name,
		    *question ? question : "; see `iolens --help`");
	free(question);
	guesses_clear(&guesses);
	return EXIT_USAGE;
}

static int run_named(const char *name, int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(name, commands[i]->name))
			return command_main(commands[i], argc - 1, argv + 1);
	for (size_t i = 0; i < ARRAY_SIZE(front_ends); i++)
		if (text_equal(name, front_ends[i].name))
			return run_front_end(name, argv);
	return refuse_command(name);
}

int main(int argc, char **argv)
{
	int index = find_command_word(argc, argv);
	const char *word = argv[index];

	if (text_equal(word, "help")) {
		char *help_arguments[] = { argv[0], "--help", NULL };

		return argv[index + 1] ? run_named(argv[index + 1], 2, help_arguments)
				       : print_help();
	}
	/* Without a command, the line holds only options, paths and filters. */
	if (!word || word[0] == '-' || word[0] == '.' || strpbrk(word, "/="))
		return asks_for_help(argc, argv) ? print_help() : run_named("overview", argc, argv);
	memmove(argv + index, argv + index + 1, (size_t)(argc - index) * sizeof(*argv));
	return run_named(word, argc - 1, argv);
}
