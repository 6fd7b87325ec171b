/* SPDX-License-Identifier: MIT */
/* Reads the files behind host.settings, seldom and few, and records their lines. */
#ifndef IOLENS_SETTING_FILES_H
#define IOLENS_SETTING_FILES_H

#include "daemon/recording/store/store.h"

struct setting_file {
	const char *path;          /* to open */
	const char *cgroup, *file; /* its labels */
	/* A line is left out if it matches this shell pattern, which may be NULL. */
	const char *unset;
};

/* Before the first file of a tick. */
void setting_files_begin_tick(void);
/* Records each of its lines once in a tick. Returns whether it has any. */
bool setting_file_record(struct store *store, const struct setting_file *file);
void setting_files_release(void);

#endif
