/* SPDX-License-Identifier: MIT */
/* The section [apps]: groups of processes that count as one app. */
#ifndef IOLENS_CONFIG_APPS_H
#define IOLENS_CONFIG_APPS_H

#include "daemon/config/config.h"

/* Adds a list of patterns to a group, new or not. Returns NULL, or what is wrong: free() that. */
char *apps_add(struct config *config, const char *name, char *list);

#endif
