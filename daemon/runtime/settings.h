/* SPDX-License-Identifier: MIT */
/* The settings of a running daemon, which has left its working directory and may reload them. */
#ifndef IOLENS_SETTINGS_H
#define IOLENS_SETTINGS_H

#include "daemon/runtime/options.h"

/* Both log what is wrong and return NULL. Release the result with config_free(). */
/* Call it before leaving the working directory. */
struct config *settings_load(const struct options *options);
/* Keeps, and logs, the running values of the settings that need a restart. */
struct config *settings_reload(const struct config *running);

#endif
