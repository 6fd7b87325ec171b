// SPDX-License-Identifier: MIT
#include "client/lib/options.h"

#include "client/lib/text.h"
#include "proto/likeness.h"
#include "proto/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Beside a command's own `takes`, unless it needs the daemon. */
#define TAKES_RECORDING (TAKES_ALL + 1U)

static const struct {
	struct command_option option;
	unsigned needs;
} common_options[] = {
	{ { "window", "SPAN", "how far to look back: 90s, 5m, 2h or total (default 1m)" },
	  TAKES_TIME },
	{ { "start", "T", "from T: 14:05, -1h, 'yesterday 03:00' or a log's time" }, TAKES_TIME },
	{ { "end", "T", "until T" }, TAKES_TIME },
	{ { "json", NULL, "print the daemon's answer as JSON" }, TAKES_JSON },
	{ { "watch", NULL, "repeat every second; --watch=5s sets the interval" }, TAKES_WATCH },
	{ { "from", "FILE", "read a saved file or an archive's folder, not the daemon" },
	  TAKES_RECORDING },
	{ { "socket", "PATH", "default: $IOLENS_SOCKET, or " DEFAULT_SOCKET }, 0 },
	{ { "timeout", "SPAN", "how long to wait for the daemon, or for a path" }, 0 },
	{ { "help", NULL, "show this help" }, 0 },
	{ { "version", NULL, "show the version" }, 0 },
};

static const struct option_alias common_aliases[] = {
	{ "--since", "start" }, { "--until", "end" }, { "-h", "help" }, { "-V", "version" }, { 0 },
};

/* The command's own and then the common ones; NULL after the last. */
static const struct command_option *option_at(const struct command *command, size_t index)
{
	for (const struct command_option *own = command ? command->options : NULL; own && own->name;
	     own++)
		if (!index--)
			return own;
	return index < ARRAY_SIZE(common_options) ? &common_options[index].option : NULL;
}

static const struct option_alias *alias_at(const struct command *command, size_t index)
{
	for (const struct option_alias *own = command ? command->aliases : NULL;
	     own && own->spelling; own++)
		if (!index--)
			return own;
	return common_aliases[index].spelling ? &common_aliases[index] : NULL;
}

static bool is_short(const char *spelling)
{
	return spelling[1] != '-';
}

static bool spells(const char *name, const char *word, size_t length)
{
	return strlen(name) == length && !strncmp(name, word, length);
}

const struct command_option *option_find(const struct command *command, const char *word,
					 const char **value)
{
	const struct command_option *option;
	const struct option_alias *alias;

	*value = NULL;
	if (word[0] != '-' || !word[1])
		return NULL;
	size_t length = is_short(word) ? 2 : strcspn(word, "=");
	const char *name = word + 2;

	if (word[length])
		*value = word + length + (word[length] == '=');
	for (size_t i = 0; (alias = alias_at(command, i)); i++)
		if (spells(alias->spelling, word, length))
			break;
	if (alias)
		name = alias->name;
	length = alias ? strlen(name) : length - 2;
	for (size_t i = 0; (option = option_at(command, i)); i++)
		if (spells(option->name, name, length))
			break;
	return option;
}

bool option_is_foreign(const struct command *command, const struct command_option *option)
{
	for (size_t i = 0; command && i < ARRAY_SIZE(common_options); i++)
		if (option == &common_options[i].option)
			return common_options[i].needs & ~(command->takes | TAKES_RECORDING);
	return false;
}

char *option_suggestion(const struct command *command, const char *word)
{
	const char *bare = word + strspn(word, "-");
	char *typed = xasprintf("%.*s", (int)strcspn(bare, "="), bare);
	struct guesses guesses = { .typed = typed };
	const struct command_option *option;
	const struct option_alias *alias;

	for (size_t i = 0; (option = option_at(command, i)); i++)
		if (!option_is_foreign(command, option))
			guesses_consider(&guesses, option->name);
	for (size_t i = 0; (alias = alias_at(command, i)); i++)
		if (!is_short(alias->spelling))
			guesses_consider(&guesses, alias->spelling + 2);

	char *question = guesses_question(&guesses, "--");

	guesses_clear(&guesses);
	free(typed);
	return question;
}

int common_option_length(const char *word)
{
	const char *value;
	const struct command_option *option = option_find(NULL, word, &value);

	if (!option)
		return 0;
	return option->argument && !value ? 2 : 1;
}

static void print_form(const char *letter, const char *name, const char *argument, const char *help)
{
	char *form = xasprintf("%s%s--%s %s", letter ? letter : "", letter ? ", " : "", name,
			       argument ? argument : "");

	printf("  %-19s %s\n", form, help);
	free(form);
}

static void print_option(const struct command *command, struct command_option option)
{
	const struct option_alias *alias;
	const char *letter = NULL, *synonym = NULL;

	for (size_t i = 0; (alias = alias_at(command, i)); i++)
		if (text_equal(alias->name, option.name))
			*(is_short(alias->spelling) ? &letter : &synonym) = alias->spelling;
	if (command && command->defaults_to_all && text_equal(option.name, "window"))
		option.help = "how far to look back: 90s, 5m, 2h or total (the default)";
	print_form(letter, option.name, option.argument, option.help);
	if (!synonym)
		return;
	char *help = xasprintf("the same as --%s", option.name);

	print_form(NULL, synonym + 2, option.argument, help);
	free(help);
}

void print_options(const struct command *command)
{
	const struct command_option *option;

	for (size_t i = 0; (option = option_at(command, i)); i++)
		if (!option_is_foreign(command, option) &&
		    !(command && command->needs_daemon && text_equal(option->name, "from")))
			print_option(command, *option);
}
