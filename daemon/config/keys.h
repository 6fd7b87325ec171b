/* SPDX-License-Identifier: MIT */
/* The sections and keys of a config file, and what each does to the settings. */
#ifndef IOLENS_CONFIG_KEYS_H
#define IOLENS_CONFIG_KEYS_H

#include "daemon/config/config.h"

/* Starts zeroed but for the config. It remembers which keys outrank a general one, in any order. */
struct draft {
	struct config *config;
	bool has_own_attribution[COLLECTOR_COUNT];
	bool has_own_threshold[OP_COUNT];
};

/* These return NULL, or the cause and the remedy. Release that with free(). */
char *draft_check_section(const char *section);
/* May change the value's text. */
char *draft_set(struct draft *draft, const char *section, const char *key, char *value);

#endif
