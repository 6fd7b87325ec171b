/* SPDX-License-Identifier: MIT */
/* The rows of `files` and `processes`, made from the steps that a question covers. */
#ifndef IOLENS_USAGE_RANKING_H
#define IOLENS_USAGE_RANKING_H

#include "daemon/answers/call_view.h"

/* The sum of these figures is what rows are sorted by. */
typedef unsigned figure_set;

struct ranking {
	enum usage_of of;
	struct call_view view;
	bool by_directory, by_thread;
	figure_set sort;
	size_t limit;

	size_t steps; /* of matching paths */
	struct usage_table picked;
	struct usage_figures
		undecided; /* too little is known of it to hold it against the filter */
	struct usage_figures max_error;

	/* ranking_conclude() sets these. The rows point into `picked`. */
	struct buffer rows; /* of struct usage_entry, each with its main app and part */
	struct usage_figures other, total;
	bool truncated;
};

/* By the rule for a single call. */
bool view_sees_usage(const struct call_view *view, const struct usage_entry *entry);

void ranking_add_step(struct ranking *ranking, const struct usage_step *step);
void ranking_conclude(struct ranking *ranking);
void ranking_release(struct ranking *ranking);

/* ranking_json.c: into an open object. */
void ranking_put(struct buffer *out, const struct ranking *ranking);

#endif
