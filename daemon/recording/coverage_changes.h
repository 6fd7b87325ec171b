/* SPDX-License-Identifier: MIT */
/* The coverage log from the inside, for the file that writes it and the one that reads it. */
#ifndef IOLENS_COVERAGE_CHANGES_H
#define IOLENS_COVERAGE_CHANGES_H

#include "daemon/recording/recording.h"

/* An exception to "everything is measured". A later one overrides an earlier one. */
struct shortfall {
	const struct metric *metric; /* NULL: all of the collector's */
	const char *value;           /* NULL: all */
	struct coverage coverage;
};

/* How one collector covers a subject. Filesystems of one type share it. */
struct coverage_state {
	size_t count;
	struct shortfall shortfalls[];
};

/* Holds until the next one. */
struct coverage_change {
	int64_t from_ns;
	const struct coverage_state *state;
};

/* The log's copy of a state, which lasts as long as the log. */
const struct coverage_state *coverage_keep_state(struct coverage_log *log,
						 const struct shortfall *shortfalls, size_t count);

static inline const struct coverage_history *history_of(const struct recording *recording,
							struct coverage_subject subject)
{
	if (subject.fs)
		return &subject.fs->coverage;
	return subject.disk ? &subject.disk->coverage : &recording->coverage.host;
}

#endif
