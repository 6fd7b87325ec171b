/* SPDX-License-Identifier: MIT */
/*
 * The report in plain sentences. They give lengths of time and never the time of day, since the
 * reader's time zone is not known here.
 */
#ifndef IOLENS_WHY_WORDING_H
#define IOLENS_WHY_WORDING_H

#include <stdio.h>

#include "daemon/answers/why/report.h"

/* Both write strings into an open list. */
void put_summary_sentences(struct buffer *out, const struct report *report);
void put_finding_sentences(struct buffer *out, const struct finding *finding);

/* What the two share. */
struct prose {
	struct buffer *out;
	char *open; /* the sentence being written, or NULL */
};

void say(struct prose *prose, const char *format, ...) __attribute__((format(printf, 2, 3)));
void say_who(struct prose *prose, const char *cgroup, const char *app);
/* "1 call", "12.3k calls" */
void say_count(struct prose *prose, uint64_t count, const char *noun);
/* What goes before the index-th item of a list: nothing, a comma, or "and". */
void say_separator(struct prose *prose, size_t index, size_t count);
void end_sentence(struct prose *prose);

/* "12s", "5m20s", "3h05m" */
struct unit_text length_text(int64_t ns);
struct unit_text count_text(uint64_t count);
struct unit_text percent_text(double share);
const char *mount_text(const struct report *report, uint32_t fsid);
/* Completes "the time was spent ...". */
const char *cause_phrase(enum cause cause);

#endif
