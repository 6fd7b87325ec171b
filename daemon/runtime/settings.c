// SPDX-License-Identifier: MIT
#include "daemon/runtime/settings.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/log.h"
#include "proto/memory.h"

static struct options kept_options;
static char config_path[2 * PATH_MAX];
/* As it was written: the config holds the resolved path. */
static char given_host_root[PATH_MAX];

/* Not realpath(): a reload must follow a symbolic link that has been pointed elsewhere. */
static void keep_options(const struct options *options)
{
	char directory[PATH_MAX];

	kept_options = *options;
	if (!options->config_path || *options->config_path == '/' ||
	    !getcwd(directory, sizeof(directory)))
		return;
	snprintf(config_path, sizeof(config_path), "%s/%s", directory, options->config_path);
	kept_options.config_path = config_path;
}

static int resolve_host_root(struct config *config)
{
	char resolved[PATH_MAX];

	snprintf(given_host_root, sizeof(given_host_root), "%s", config->host_root);
	if (!*config->host_root)
		return 0;

	char *as_directory = xasprintf("%s/", config->host_root);
	int err = realpath(as_directory, resolved) ? 0 : errno;

	free(as_directory);
	if (err) {
		log_error("cannot use %s as the host's root: %s; mount the host's / there, or "
			  "leave out --host-root and host_root",
			  config->host_root, strerror(err));
		return -1;
	}
	free(config->host_root);
	config->host_root = xstrdup(strcmp(resolved, "/") == 0 ? "" : resolved);
	return 0;
}

struct config *settings_load(const struct options *options)
{
	char *problem = NULL;
	struct config *config = options_load_config(options, &problem);

	if (!config) {
		log_error("%s", problem);
		free(problem);
		return NULL;
	}
	if (resolve_host_root(config)) {
		config_free(config);
		return NULL;
	}
	keep_options(options);
	return config;
}

static void note_kept(const char *name, bool changed)
{
	if (changed)
		log_warn("%s keeps its old value until iolensd is restarted", name);
}

static void keep_restart_settings(struct config *config, const struct config *running)
{
	note_kept("socket", strcmp(config->socket, running->socket) != 0);
	note_kept("host_root", strcmp(config->host_root, given_host_root) != 0);
	note_kept("hooks", config->measuring.hooks != running->measuring.hooks);
	note_kept("rows", config->rows != running->rows);
	note_kept("max_filesystems", config->max_filesystems != running->max_filesystems);
	free(config->socket);
	free(config->host_root);
	config->socket = xstrdup(running->socket);
	config->host_root = xstrdup(running->host_root);
	config->measuring.hooks = running->measuring.hooks;
	config->rows = running->rows;
	config->max_filesystems = running->max_filesystems;
}

struct config *settings_reload(const struct config *running)
{
	const char *path = kept_options.config_path;
	struct stat status;
	char *problem = NULL;

	if (path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
		log_error("%s is a pipe, which cannot be read again (the old settings stay)", path);
		return NULL;
	}

	struct config *config = options_load_config(&kept_options, &problem);

	if (config)
		keep_restart_settings(config, running);
	else
		log_error("%s (the old settings stay)", problem);
	free(problem);
	return config;
}
