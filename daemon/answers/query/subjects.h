/* SPDX-License-Identifier: MIT */
/* The filesystems, disks and label values that a question is about, in one period. */
#ifndef IOLENS_QUERY_SUBJECTS_H
#define IOLENS_QUERY_SUBJECTS_H

#include "daemon/answers/query/filter.h"

/* Valid until the recording next changes. */
struct subjects {
	const struct recording *recording;
	const struct metric *metric;
	const struct filter *filter;
	struct period period;
	/* Of const struct filesystem *. For a metric by disk, those that picked the disks. */
	struct buffer filesystems;
	/* Of struct coverage_subject, without a filesystem: the disks, or a label's fixed values.
	 */
	struct buffer values;
	bool all_values; /* the filter leaves none of them out */
};

struct subjects subjects_find(const struct recording *recording, const struct metric *metric,
			      const struct filter *filter, struct period period);
void subjects_release(struct subjects *subjects);
/* Whether a metric by disk or by volume can have figures under this device's name. */
bool metric_takes_device(const struct metric *metric, const struct known_disk *known);

#define FOR_EACH_SUBJECT_FS(fs, subjects)                                                          \
	BUFFER_FOR_EACH (const struct filesystem *const, fs, &(subjects)->filesystems)

static inline size_t subjects_filesystem_count(const struct subjects *subjects)
{
	return BUFFER_COUNT(&subjects->filesystems, const struct filesystem *);
}

#endif
