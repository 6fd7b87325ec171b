/* SPDX-License-Identifier: MIT */
/* Replaces whatever names a site, the same way each time. */
#ifndef IOLENS_ARCHIVE_ALIASES_H
#define IOLENS_ARCHIVE_ALIASES_H

#include "daemon/recording/store/hash.h"
#include "proto/buffer.h"
#include "proto/json.h"

/* Starts zeroed. */
struct aliases {
	struct hash_table table;
	struct buffer all;
};

/* To a result of `export`. Text is replaced unless its field is known to name nothing. */
void aliases_apply(struct aliases *aliases, cJSON *result);
void aliases_release(struct aliases *aliases);

#endif
