/* SPDX-License-Identifier: MIT */
/* From when to when an activity was slow. Arithmetic only. */
#ifndef IOLENS_WHY_EPISODE_H
#define IOLENS_WHY_EPISODE_H

#include "daemon/answers/why/timeline.h"

/* Less waiting than this, in a whole episode, is not worth a finding. */
#define LEAST_LOST_NS 0.5e9
/* How far back the figures from before an episode reach. */
#define BEFORE_NS SECONDS(300)

struct episode {
	enum symptom symptom;
	enum fs_io io;              /* the kind that lost the most time */
	int64_t since_ns, until_ns; /* it may have begun before the window */
	int64_t since_step_ns, until_step_ns;
	int64_t milder_since_ns;              /* of a lesser trouble that led up to it; 0: none */
	int64_t better_from_ns, better_to_ns; /* the stretch before it, to compare it with */
	bool has_better_past;                 /* calls were made earlier, and fared better */
	bool at_edge;                         /* nothing was measured just before it */
	bool ongoing;                         /* at the window's end */
	bool only_refaults;                   /* it is a trouble only if a limit evicts its pages */
	double lost_ns;                       /* within the window */
	double usual_ns;                      /* the mean of that kind before it; 0: unknown */
	unsigned others;                      /* lesser episodes in the window */
};

/*
 * Finds the worst one in (start_ns, end_ns]. The timeline ends with that window, or one long step
 * after it.
 */
bool episode_find(const struct timeline *timeline, const struct score *scores, int64_t start_ns,
		  int64_t end_ns, struct episode *episode);

#endif
