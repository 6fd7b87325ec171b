/* SPDX-License-Identifier: MIT */
/* The options that a command takes: finding them on a line, and listing them in the help. */
#ifndef IOLENS_OPTIONS_H
#define IOLENS_OPTIONS_H

#include "client/lib/command.h"

/*
 * The option that a word names, in any of its spellings, or NULL. Sets *value to what the word
 * itself has of an argument, as in --window=5m and -w10ms, or to NULL. command may be NULL.
 */
const struct command_option *option_find(const struct command *command, const char *word,
					 const char **value);
/* Whether it is a common option that the command has no use for. */
bool option_is_foreign(const struct command *command, const struct command_option *option);
/* "; did you mean --window?", or "". Release with free(). */
char *option_suggestion(const struct command *command, const char *word);
/* How many words a common option at this word takes up, itself included; 0 if it is not one. */
int common_option_length(const char *word);
/* Its own, and the common ones that it takes; all the common ones for NULL. */
void print_options(const struct command *command);

#endif
