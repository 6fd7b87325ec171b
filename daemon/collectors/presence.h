/* SPDX-License-Identifier: MIT */
/* Whether hooks on a filesystem's module are wanted. While attached they keep it loaded. */
#ifndef IOLENS_PRESENCE_H
#define IOLENS_PRESENCE_H

#include "daemon/recording/filesystems.h"

/* Starts zeroed. */
struct presence {
	bool wanted;
	uint64_t ends_ns; /* 0 while one is mounted */
};

/* Returns whether the hooks have just become wanted. */
bool presence_begins(struct presence *presence, const struct filesystems *filesystems,
		     enum fs_type type);
/* Returns true once, a few seconds after the last one was unmounted. */
bool presence_ends(struct presence *presence, uint64_t now_ns);

#endif
