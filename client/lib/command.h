/* SPDX-License-Identifier: MIT */
/* A command: its description, its parsed command line, and how it is run. */
#ifndef IOLENS_COMMAND_H
#define IOLENS_COMMAND_H

#include "client/lib/source.h"

#include <stdbool.h>

enum {
	EXIT_ANSWERED = 0,
	EXIT_NO_ANSWER = 1,
	EXIT_USAGE = 2,
};

/* What a command takes besides --from, --socket, --timeout and its own options. */
enum {
	TAKES_FILTERS = 1 << 0, /* label=value, label!=value */
	TAKES_PATH = 1 << 1,    /* words after the command's own are `mount` filters */
	TAKES_TIME = 1 << 2,    /* --window, --start, --end */
	TAKES_JSON = 1 << 3,
	TAKES_WATCH = 1 << 4, /* run() is called again and again */
	TAKES_ALL = (1 << 5) - 1,
};

struct command_option {
	const char *name;     /* without the dashes */
	const char *argument; /* its name in the help, or NULL for a switch */
	const char *help;
};

/* Another way to write an option. */
struct option_alias {
	const char *spelling; /* "-w", "--warning" */
	const char *name;
};

struct invocation;

struct command {
	const char *name;
	const char *synopsis; /* what follows the name, or NULL */
	const char *summary;
	const char *details;                  /* more help, in whole lines, or NULL */
	const char *examples;                 /* whole lines, each indented by two spaces */
	const struct command_option *options; /* ends with an empty one; may be NULL */
	const struct option_alias *aliases;   /* the same */
	unsigned takes;
	unsigned word_count; /* the words that must follow the name, such as METRIC and STAT */
	unsigned optional_word_count;
	const char *wordless_switch; /* with which it takes none of those words; may be NULL */
	int timeout_ms;              /* 0 for the usual default */
	bool defaults_to_all;        /* without a time option, it is not about the last minute */
	bool needs_daemon;           /* it changes or follows the daemon, so it takes no --from */
	bool for_scripts; /* its output is parsed, and it reads files only when told to */
	/* Returns the exit code. */
	int (*run)(struct invocation *invocation);
	/* Replaces the message on standard error, and returns the exit code. May be NULL. */
	int (*report)(const struct failure *failure);
};

#define MOST_WORDS 2

struct invocation {
	const struct command *command;
	struct source *source;
	struct connection *connection; /* the source's, for the latest question */
	const char *socket_path;
	int timeout_ms;
	bool json;
	int watch_ms;             /* 0 without --watch */
	double window;            /* seconds, or 0 */
	bool total;               /* --window total */
	const char *start, *end;  /* as written, or NULL */
	cJSON *where, *where_not; /* objects: label -> list of values */
	const char *words[MOST_WORDS];
	cJSON *given; /* option -> text */
};

/* Parses the arguments that follow the command's name, runs it, and returns the exit code. */
int command_main(const struct command *command, int argc, char **argv);
/* Sets `source` and `connection`. Returns 0, or reports the error and returns the exit code. */
int invocation_open_source(struct invocation *invocation);

/* An option's argument, "" for a switch, or NULL when it was not given. */
const char *invocation_option(const struct invocation *invocation, const char *name);
bool invocation_has_times(const struct invocation *invocation);
/* These report the error and return the exit code. */
int invocation_fail(const struct invocation *invocation, const struct failure *failure);
int usage_error(const struct invocation *invocation, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
