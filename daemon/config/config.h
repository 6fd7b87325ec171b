/* SPDX-License-Identifier: MIT */
/* The daemon's settings: defaults, then the config file, then the command line. */
#ifndef IOLENS_CONFIG_H
#define IOLENS_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "daemon/collectors/settings.h"
#include "daemon/host/who.h"
#include "daemon/server/service.h"
#include "proto/retention.h"

/* The recorder's service reads these from `iolensd --check-config`. */
struct archive_settings {
	bool enabled, private;
	struct retention retention;
};

struct config {
	char *socket;
	char *host_root; /* "" on the host itself */
	uint32_t rows;
	uint32_t max_filesystems;
	uint64_t history_bytes;
	struct server_limits limits;
	struct collector_settings measuring;
	struct archive_settings archive;
	struct app_group *apps;
	size_t app_count;
};

#define CONFIG_DEFAULT_PATH "/etc/iolens/iolens.conf"
#define CONFIG_DEFAULT_SOCKET "/run/iolens/iolens.sock"
#define SELF_STAYS_ON "the collector self reports what the others miss, so it cannot be turned off"

/* These give NULL and *problem, which names the file, the line, the cause and the remedy. */
/* A NULL path stands for the default file, which need not exist. */
struct config *config_load(const char *path, char **problem);
struct config *config_parse(const char *file_name, const char *text, size_t length, char **problem);

struct config *config_defaults(void);
void config_free(struct config *config);
/* Every setting, in the form of a config file. */
void config_print(const struct config *config, FILE *out);

#endif
