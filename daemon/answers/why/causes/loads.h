/* SPDX-License-Identifier: MIT */
/* Whose load a resource carried, and whether that is to blame. */
#ifndef IOLENS_WHY_LOADS_H
#define IOLENS_WHY_LOADS_H

#include "daemon/answers/why/finding.h"

/* Requests and bytes as one figure: this many bytes cost about as much as one more request. */
#define BYTES_OF_A_REQUEST (128 * 1024.0)

struct tally_of_load {
	struct load load;
	double count, bytes;
	double work_before; /* in a second */
};

/* Starts zeroed. */
struct loads {
	struct buffer all; /* of struct tally_of_load */
	double seconds;
	bool past_is_known;
	/* What the resource itself says. */
	bool is_crowded;      /* many wait at once, so a load can be blamed without a better past */
	bool was_faster;      /* before the finding */
	bool may_have_slowed; /* by itself, so only more load in all is evidence against anyone */
};

static inline double work_of(const struct tally_of_load *tally)
{
	return tally->count + tally->bytes / BYTES_OF_A_REQUEST;
}

/* From the requests of a disk, or with NULL of all the finding's, by their owners. */
struct loads loads_of_disk(struct finding *finding, const char *disk);

enum file_load {
	LOAD_ON_STORAGE, /* whatever the page cache did not answer */
	LOAD_ON_JOURNAL,
	LOAD_OF_DIRTY_PAGES,
};

/* From calls, for a resource that has no requests to count. */
struct loads loads_of_files(struct finding *finding, enum file_load kind);
/* Adds to the tally of that load's owner. */
void loads_add(struct loads *loads, struct tally_of_load tally);
/* Names those whose load has grown and dominates. Returns whether that explains the trouble. */
bool loads_blame(struct finding *finding, struct loads *loads);
/* Whether the main waiter makes nearly all of it, and holds up nobody else. */
bool loads_are_the_waiters_own(const struct finding *finding, const struct loads *loads);
/* The two steps, for a resource that tells nothing more. */
bool blame_file_loads(struct finding *finding, enum file_load kind);

#endif
