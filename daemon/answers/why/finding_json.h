/* SPDX-License-Identifier: MIT */
/* A finding as JSON, and the parts that the report's overview has too. */
#ifndef IOLENS_WHY_FINDING_JSON_H
#define IOLENS_WHY_FINDING_JSON_H

#include "daemon/answers/why/report.h"

void put_finding(struct buffer *out, const struct report *report, size_t index);
void put_figures(struct buffer *out, const char *name, struct figures figures);
void put_ranked_causes(struct buffer *out, const uint64_t cause_ns[CAUSE_COUNT]);
void put_slow(struct buffer *out, const struct slow_sample *sample, const struct report *report);
void put_stuck(struct buffer *out, const char *name, const struct stuck_group *group,
	       const struct report *report);

#endif
