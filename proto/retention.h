/* SPDX-License-Identifier: MIT */
/* How much an archive keeps. The config file and `iolens record` take the same values. */
#ifndef IOLENS_RETENTION_H
#define IOLENS_RETENTION_H

#include "proto/units.h"

/* The recorder's process name, and so its `app`. */
#define RECORDER_NAME "iolens-record"

#define KEEP_LEAST_NS NS_PER_SECOND
#define KEEP_MOST_NS (NS_PER_SECOND * 86400 * 3650)
#define ARCHIVE_LEAST_BYTES (64ULL << 10)
#define ARCHIVE_MOST_BYTES (1ULL << 50)
/* A twentieth of the filesystem, and at most 1 GiB. */
#define MIN_FREE_AUTO UINT64_MAX

struct retention {
	uint64_t keep_ns;
	uint64_t max_bytes;
	uint64_t min_free_bytes;
};

static inline struct retention retention_defaults(void)
{
	return (struct retention){ NS_PER_SECOND * 86400 * 30, 1ULL << 30, MIN_FREE_AUTO };
}

#endif
