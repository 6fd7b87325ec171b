/* SPDX-License-Identifier: MIT */
/* Words for the rows of `files` and `processes`. */
#ifndef IOLENS_HEAVY_TEXT_H
#define IOLENS_HEAVY_TEXT_H

#include "proto/json.h"

/* "/data/wal (deleted)", "(hidden)", "(other)". Release with free(). */
char *file_name(const cJSON *row);
/* Its command line, or else its app; "tar (hidden)". Release with free(). */
char *process_command(const cJSON *row);
/* Says by how much a row may be too low, and what a filter could not be held against. */
void caveats_of_error(cJSON *caveats, const cJSON *result);

#endif
