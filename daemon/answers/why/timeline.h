/* SPDX-License-Identifier: MIT */
/* One activity through time, and how slow each of its steps was. Arithmetic only. */
#ifndef IOLENS_WHY_TIMELINE_H
#define IOLENS_WHY_TIMELINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/names.h"

#define SECOND 1e9
#define SECONDS(count) ((int64_t)(count)*1000000000)
#define MIB (1024.0 * 1024)
/* A call this long is slow, whatever the others did. */
#define STALL_NS SECOND
/* Below this mean, no change is felt. */
#define LEAST_MEAN_NS 1e6
/* A call that moves its data this fast is long only because it is large. */
#define BULK_BYTES_PER_NS (100 * MIB / SECOND)
/* The line allows a large call the time to move its data at this speed. */
#define MODEST_BYTES_PER_NS (20 * MIB / SECOND)

enum symptom {
	SYMPTOM_THRESHOLD, /* calls are over the line, or over the user's threshold */
	SYMPTOM_HELD,      /* much of their time is spent held back, and not in being served */
	SYMPTOM_BASELINE,  /* calls take several times as long as they did */
	SYMPTOM_STUCK,     /* calls do not return */
	SYMPTOM_ERRORS,    /* calls fail */
	SYMPTOM_COUNT,
};

/* Floats: a day of these is held for each suspect, and they are only ever compared. */
struct io_step {
	float count, bytes;
	float sum_ns, max_ns;
	float over_ns; /* in calls over the line */
};

/* The calls that returned in (start_ns, end_ns]. */
struct time_step {
	int64_t start_ns, end_ns;
	bool measured, failed;
	float runq_ns, dirty_ns;
	float held_ns;   /* by a limit, a freeze or a lack of memory */
	float served_ns; /* in every other wait */
	float refaulted; /* bytes that its cgroup read again after their eviction */
	struct io_step io[IO_COUNT];
};

struct timeline {
	struct time_step *steps; /* oldest first; older ones are longer, and there may be gaps */
	size_t count;
	double threshold_ns; /* of the slow log */
	double line_ns;      /* what is slow without a better past */
	bool user_decides;   /* the line is a threshold that the user set */
	double least_mean_ns;
};

enum grade {
	GRADE_WELL,
	GRADE_SLOW,    /* by itself */
	GRADE_DEPARTS, /* from how it was */
	GRADE_WORSENS, /* from how it was after it had departed */
};

struct score {
	enum grade grade;
	enum symptom symptom;
	enum fs_io io;
	bool by_the_line; /* nothing but its mean speaks against it */
	bool by_refaults; /* nothing but that it waits for what was evicted */
	double max_ns;
	/* Against what each grade up to its own is measured from. */
	double lost_ns[GRADE_WORSENS + 1], usual_ns[GRADE_WORSENS + 1];
};

static inline double step_length(const struct time_step *step)
{
	return (double)(step->end_ns - step->start_ns);
}

static inline double line_for(double line_ns, double bytes, double count)
{
	return line_ns + bytes / count / MODEST_BYTES_PER_NS;
}

/* One for each step. Release with free(). */
struct score *timeline_score(const struct timeline *timeline);

#endif
