/* SPDX-License-Identifier: MIT */
/*
 * The report in plain sentences. They give lengths of time and never the time of day, since the
 * reader's time zone is not known here.
 */
#ifndef IOLENS_WHY_WORDING_H
#define IOLENS_WHY_WORDING_H

#include <stdio.h>

#include "daemon/answers/why/report.h"

/* These two write strings into an open list. */
void put_summary_sentences(struct buffer *out, const struct report *report);
void put_finding_sentences(struct buffer *out, const struct finding *finding);
void put_advice(struct buffer *out, const char *name, const struct finding *finding);

struct prose {
	const struct recording *recording;
	struct buffer *out;
	const char *name; /* of the member; NULL in a list */
	char *open;       /* the sentence being written, or NULL */
};

void say(struct prose *prose, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* "pod shop/db-0", or else its path. */
void say_cgroup(struct prose *prose, const char *cgroup);
void say_who(struct prose *prose, struct who who);
/* "1 call", "12.3k calls" */
void say_count(struct prose *prose, uint64_t count, const char *noun);
/* What goes before the index-th item of a list: nothing, a comma, or "and". */
void say_separator(struct prose *prose, size_t index, size_t count);
/* "persistent volume pvc-1", or else its mount point. */
void say_filesystem(struct prose *prose, const struct report *report, uint32_t fsid);
/* "fsync on /data", "read on the disk sda" */
void say_activity(struct prose *prose, const struct report *report,
		  const struct activity *activity);
/* "mean 5ms, p99 9ms (before: 1ms, 2ms)" */
void say_latency(struct prose *prose, const struct breakdown_row *row);
/* "/proc/sys/vm/dirty_ratio was 20" */
void say_setting(struct prose *prose, struct setting setting);
/* That it is slow under no more load than before, with both rates. */
void say_slow_device(struct prose *prose, const struct finding *finding,
		     const struct device *device);
void say_headline(struct prose *prose, const struct finding *finding);
void end_sentence(struct prose *prose);

/* "12s", "5m20s", "3h05m" */
struct unit_text length_text(int64_t ns);
struct unit_text duration_text(uint64_t ns);
struct unit_text count_text(uint64_t count);
struct unit_text percent_text(double share);
const char *mount_text(const struct report *report, uint32_t fsid);
/* For load that has no owner: "write-back", "swapping" */
const char *origin_phrase(const char *origin);
/* Completes "80% of ...". */
const char *share_base_phrase(enum share_base base);

#endif
