/* SPDX-License-Identifier: MIT */
/* Whether one operation on one filesystem was slow, and from when to when. Arithmetic only. */
#ifndef IOLENS_WHY_EPISODE_H
#define IOLENS_WHY_EPISODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/names.h"

/* Less waiting than this, in a whole episode, is not worth a finding. */
#define LEAST_LOST_NS 0.5e9
/* A call that moves its data this fast is long only because it is large. */
#define BULK_BYTES_PER_NS (100.0 * 1024 * 1024 / 1e9)

enum symptom {
	SYMPTOM_THRESHOLD, /* much of the time is in calls over the operation's threshold */
	SYMPTOM_HELD,      /* much of it is spent waiting for a CPU, or throttled as a dirtier */
	SYMPTOM_BASELINE,  /* calls take several times as long as they did */
	SYMPTOM_STUCK,     /* calls do not return */
	SYMPTOM_COUNT,
};

/* Floats: a day of these is held for each suspect, and they are only ever compared. */
struct io_step {
	float count, bytes;
	float sum_ns, max_ns;
	float over_ns; /* in calls over the threshold */
};

/* The calls that returned in (start_ns, end_ns]. */
struct time_step {
	int64_t start_ns, end_ns;
	bool measured;
	float held_ns;
	struct io_step io[IO_COUNT];
};

struct timeline {
	struct time_step *steps; /* oldest first; older ones are longer, and there may be gaps */
	size_t count;
	uint64_t threshold_ns;
};

struct episode {
	enum symptom symptom;
	enum fs_io io;              /* the kind that lost the most time */
	int64_t since_ns, until_ns; /* it may have begun before the window */
	int64_t milder_since_ns;    /* of a lesser trouble that led up to it; 0: none */
	int64_t resolution_ns;      /* of since_ns */
	bool at_edge;               /* nothing was measured just before it */
	bool ongoing;               /* at the window's end */
	double lost_ns;             /* within the window */
	double usual_ns;            /* the mean of that kind while it was well; 0: unknown */
	unsigned others;            /* lesser episodes in the window */
};

/* Finds the worst one in (start_ns, end_ns]. The timeline must end with that window. */
bool episode_find(const struct timeline *timeline, int64_t start_ns, int64_t end_ns,
		  struct episode *episode);

#endif
