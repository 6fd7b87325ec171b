// SPDX-License-Identifier: MIT
#include "client/lib/command.h"

#include "client/lib/filter.h"
#include "client/lib/moment.h"
#include "client/lib/options.h"
#include "client/lib/path.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "proto/memory.h"
#include "proto/streams.h"
#include "proto/units.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_MS 10000
#define DEFAULT_WATCH_MS 1000
#define RECORDING_TIMEOUT_MS 60000
#define LONGEST_WAIT_MS (24ULL * 3600 * 1000)

static void print_help(const struct command *command)
{
	printf("Usage: iolens %s%s%s [OPTION...]\n\n%s.\n", command->name,
	       command->synopsis ? " " : "", command->synopsis ? command->synopsis : "",
	       command->summary);
	if (command->details)
		printf("\n%s", command->details);
	if (command->takes & TAKES_FILTERS)
		printf("\nFILTER is label=value or label!=value. * matches anything, and repeating "
		       "a\n"
		       "label makes a list. `iolens metrics` lists the labels.\n");
	printf("\nOptions:\n");
	print_options(command);
	if (command->examples)
		printf("\nExamples:\n%s", command->examples);
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
	return json_text(invocation->given, name);
}

bool invocation_has_times(const struct invocation *invocation)
{
	return invocation->start || invocation->end || invocation->total || invocation->window > 0;
}

int invocation_fail(const struct invocation *invocation, const struct failure *failure)
{
	if (invocation->command->report)
		return invocation->command->report(failure);
	print_error("%s", failure->message);
	if (failure->code == FAILURE_NO_DAEMON && invocation->source->reads_archive &&
	    invocation->source->archive && !access(invocation->source->archive, F_OK))
		print_error("without it, --from %s reads what was recorded",
			    invocation->source->archive);
	if (failure->code == FAILURE_USAGE || failure->code == RPC_INVALID_PARAMS)
		return EXIT_USAGE;
	return EXIT_NO_ANSWER;
}

int usage_error(const struct invocation *invocation, const char *format, ...)
{
	struct failure failure = { .code = FAILURE_USAGE };
	va_list args;

	va_start(args, format);
	failure.message = text_vformat(format, args);
	va_end(args);
	if (!text_ends_with(failure.message, "?"))
		text_append(&failure.message, "; see `iolens %s --help`",
			    invocation->command->name);
	int status = invocation_fail(invocation, &failure);

	failure_clear(&failure);
	return status;
}

/* Steps *index over the option's argument. */
static int read_option(struct invocation *invocation, int argc, char **argv, int *index)
{
	const char *word = argv[*index], *value;
	const struct command_option *option = option_find(invocation->command, word, &value);

	if (!option) {
		char *suggestion = option_suggestion(invocation->command, word);
		int status = usage_error(invocation, "unknown option %s%s", word, suggestion);

		free(suggestion);
		return status;
	}
	if (value && !option->argument && !text_equal(option->name, "watch"))
		return usage_error(invocation, "--%s takes no value", option->name);
	if (option->argument && !value) {
		if (++*index == argc)
			return usage_error(invocation, "%s needs %s", word, option->argument);
		value = argv[*index];
	}
	cJSON_DeleteItemFromObjectCaseSensitive(invocation->given, option->name);
	cJSON_AddStringToObject(invocation->given, option->name, value ? value : "");
	return 0;
}

/* It may come after the words whose meaning it changes. */
static bool has_wordless_switch(const struct command *command, int argc, char **argv)
{
	for (int i = 0; command->wordless_switch && i < argc && strcmp(argv[i], "--") != 0; i++)
		if (!strncmp(argv[i], "--", 2) && !strcmp(argv[i] + 2, command->wordless_switch))
			return true;
	return false;
}

static int read_word(struct invocation *invocation, const char *word, unsigned *word_count)
{
	const struct command *command = invocation->command;
	bool may_be_own = *word_count < command->word_count + command->optional_word_count;

	if (*word_count >= command->word_count && command->takes & TAKES_FILTERS &&
	    filter_add(invocation->where, invocation->where_not, word))
		return 0;
	if (may_be_own)
		invocation->words[(*word_count)++] = word;
	else if (command->takes & TAKES_PATH && *word)
		filter_add_path(invocation->where, word);
	else
		return usage_error(invocation, "unexpected argument \"%s\"", word);
	return 0;
}

static int read_arguments(struct invocation *invocation, int argc, char **argv)
{
	const struct command *command = invocation->command;
	unsigned word_count = has_wordless_switch(command, argc, argv) ? command->word_count : 0;
	bool options_ended = false;
	int status = 0;

	for (int i = 0; i < argc && !status; i++) {
		if (options_ended || argv[i][0] != '-')
			status = read_word(invocation, argv[i], &word_count);
		else if (!strcmp(argv[i], "--"))
			options_ended = true;
		else
			status = read_option(invocation, argc, argv, &i);
	}
	return status;
}

static int read_wait(struct invocation *invocation, const char *name, int *ms)
{
	const char *text = invocation_option(invocation, name);
	uint64_t ns;

	if (!text)
		return 0;
	if (!parse_duration(text, NS_PER_SECOND, &ns) || ns < NS_PER_MS ||
	    ns / NS_PER_MS > LONGEST_WAIT_MS)
		return usage_error(invocation,
				   "--%s takes a span from 1ms to 24h, such as 2s, not \"%s\"",
				   name, text);
	*ms = (int)(ns / NS_PER_MS);
	return 0;
}

static int read_times(struct invocation *invocation)
{
	const char *window = invocation_option(invocation, "window");
	const char *const moments[] = { "start", "end" };
	uint64_t ns = 0;

	invocation->total = text_equal(window, "total");
	if (window && !invocation->total && (!parse_duration(window, NS_PER_SECOND, &ns) || !ns))
		return usage_error(invocation,
				   "--window takes a span such as 90s or 5m, or total, not \"%s\"",
				   window);
	invocation->window = (double)ns / NS_PER_SECOND;
	for (size_t i = 0; i < ARRAY_SIZE(moments); i++) {
		const char *text = invocation_option(invocation, moments[i]);
		double moment;

		if (text && !parse_moment(text, unix_now(), &moment))
			return usage_error(
				invocation,
				"--%s takes a time such as 14:05, -1h, \"2 hours ago\", "
				"\"yesterday 03:00\" or \"2026-12-23 14:05:00 UTC\", not \"%s\"",
				moments[i], text);
	}
	invocation->start = invocation_option(invocation, "start");
	invocation->end = invocation_option(invocation, "end");
	return 0;
}

static int read_common_options(struct invocation *invocation)
{
	const struct command *command = invocation->command;
	const char *socket_path = invocation_option(invocation, "socket");
	const cJSON *given;

	cJSON_ArrayForEach (given, invocation->given) {
		const char *value;
		char word[32];

		snprintf(word, sizeof(word), "--%s", given->string);
		if (option_is_foreign(command, option_find(command, word, &value)))
			return usage_error(invocation, "%s does not take %s", command->name, word);
	}
	if (!socket_path)
		socket_path = getenv("IOLENS_SOCKET");
	invocation->socket_path = socket_path && *socket_path ? socket_path : DEFAULT_SOCKET;
	invocation->json = invocation_option(invocation, "json");
	invocation->timeout_ms = command->timeout_ms ? command->timeout_ms : DEFAULT_TIMEOUT_MS;
	if (invocation_option(invocation, "from"))
		invocation->timeout_ms = RECORDING_TIMEOUT_MS;

	int status = read_wait(invocation, "timeout", &invocation->timeout_ms);

	if (text_equal(invocation_option(invocation, "watch"), ""))
		invocation->watch_ms = DEFAULT_WATCH_MS;
	else if (!status)
		status = read_wait(invocation, "watch", &invocation->watch_ms);
	return status ? status : read_times(invocation);
}

static int run_once(struct invocation *invocation)
{
	int status = invocation->command->run(invocation);

	source_finish(invocation->source);
	return status;
}

/* Outlasts a daemon that is away, but not a command line that is wrong. */
static int watch(struct invocation *invocation)
{
	static char whole_screen[1 << 16];
	bool redraw = output_is_terminal() && !invocation->json;

	setvbuf(stdout, whole_screen, _IOFBF, sizeof(whole_screen));
	for (;;) {
		int64_t next = monotonic_ms() + invocation->watch_ms;

		if (redraw)
			fputs(CLEAR_SCREEN, stdout);
		int status = run_once(invocation);

		if (status == EXIT_USAGE || fflush(stdout))
			return status;
		int64_t left = next - monotonic_ms();

		poll(NULL, 0, left > 0 ? (int)left : 0);
	}
}

static int parse_and_run(struct invocation *invocation, int argc, char **argv)
{
	const struct command *command = invocation->command;
	int status = read_arguments(invocation, argc, argv);

	if (status)
		return status;
	if (invocation_option(invocation, "help")) {
		print_help(command);
		return EXIT_ANSWERED;
	}
	if (invocation_option(invocation, "version")) {
		puts("iolens " IOLENS_VERSION);
		return EXIT_ANSWERED;
	}
	if (command->word_count && !invocation->words[command->word_count - 1] &&
	    !has_wordless_switch(command, argc, argv))
		return usage_error(invocation, "%s takes %s", command->name, command->synopsis);
	status = read_common_options(invocation);
	if (status || (status = invocation_open_source(invocation)))
		return status;
	if (!invocation->source->from) {
		path_resolve_filters(invocation->where, invocation->timeout_ms);
		path_resolve_filters(invocation->where_not, invocation->timeout_ms);
	}
	return invocation->watch_ms ? watch(invocation) : run_once(invocation);
}

int command_main(const struct command *command, int argc, char **argv)
{
	struct invocation invocation = {
		.command = command,
		.where = cJSON_CreateObject(),
		.where_not = cJSON_CreateObject(),
		.given = cJSON_CreateObject(),
	};

	streams_reserve();

	int status = parse_and_run(&invocation, argc, argv);

	if (fflush(stdout) || ferror(stdout)) {
		print_error("cannot write the output: %s", strerror(errno));
		status = status ? status : EXIT_NO_ANSWER;
	}
	source_free(invocation.source);
	cJSON_Delete(invocation.where);
	cJSON_Delete(invocation.where_not);
	cJSON_Delete(invocation.given);
	return status;
}
