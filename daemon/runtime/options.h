/* SPDX-License-Identifier: MIT */
/* The command line, and the settings that come of it and the config file together. */
#ifndef IOLENS_OPTIONS_H
#define IOLENS_OPTIONS_H

#include "daemon/config/config.h"

#define EXIT_USAGE 2

enum choice {
	NOT_CHOSEN,
	CHOSEN_ON,
	CHOSEN_OFF,
};

/* What is NULL or not chosen is left to the config file. */
struct options {
	const char *config_path;
	const char *socket;
	const char *host_root;
	enum hook_method hooks; /* HOOKS_COUNT when not chosen */
	enum choice collectors[COLLECTOR_COUNT];
	bool check_config;
	bool verbose;
};

/* Exits after --help, --version and wrong usage. */
struct options options_parse(int argc, char **argv);
/* As config_load(), with the options applied. */
struct config *options_load_config(const struct options *options, char **problem);

#endif
