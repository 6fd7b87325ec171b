/* SPDX-License-Identifier: MIT */
/*
 * What was measured, where, how fully, why not, from when and until when. Collectors publish it as
 * it changes, so that an answer about 03:00 is qualified by how things stood at 03:00.
 */
#ifndef IOLENS_COVERAGE_H
#define IOLENS_COVERAGE_H

#include "daemon/recording/metric.h"
#include "proto/buffer.h"
#include "proto/moment.h"

enum coverage_level {
	MEASURED,
	PARTLY_MEASURED, /* some such events are counted, and some are not */
	NOT_MEASURED,
	NOT_APPLICABLE, /* there is nothing to measure: ext4.commit on XFS */
};

struct coverage {
	enum coverage_level level;
	const char *reason;      /* completes "not measured, because ..."; NULL when MEASURED */
	const char *past_reason; /* the same once it is over, without a remedy; NULL: as `reason` */
	bool routine; /* it follows any mount, so a few seconds of it are not worth a word */
};

extern const struct coverage coverage_while_attaching;

/* A filesystem, a disk, or with neither the host as a whole. */
struct coverage_subject {
	const struct filesystem *fs;
	const struct known_disk *disk;
	const char *value; /* one of the fixed values of the metric's first label; NULL: any */
};

/* The changes in each collector's coverage of one subject. Starts zeroed. */
struct coverage_history {
	struct buffer changes[COLLECTOR_COUNT];
};

/* Starts zeroed. Filesystems and disks hold their own histories. */
struct coverage_log {
	struct coverage_history running; /* whether each collector was on at all */
	struct coverage_history host;
	struct buffer states, texts; /* what the changes point to, each kept once */
};

struct recording;

/* ---- For collectors: coverage_log.c ---- */

/* How a collector that is on covers a subject now. */
typedef struct coverage coverage_source(const struct metric *metric,
					struct coverage_subject subject);

/* Asks the source about each of the collector's metrics, and keeps the result if it is news. */
void coverage_publish(struct recording *recording, enum collector_id collector,
		      struct coverage_subject subject, coverage_source *source, uint64_t from_ns);
/* Says that a collector is on (MEASURED), or why it is not. */
void coverage_publish_running(struct recording *recording, enum collector_id collector,
			      struct coverage coverage, uint64_t from_ns);
bool coverage_is_published(const struct coverage_history *history, enum collector_id collector);
/* A copy whose words last as long as the log. */
struct coverage coverage_keep(struct coverage_log *log, struct coverage coverage);
const char *coverage_keep_text(struct coverage_log *log, const char *text);
void coverage_history_release(struct coverage_history *history);
void coverage_log_release(struct coverage_log *log);

/* ---- For answers: coverage.c ---- */

struct coverage_interval {
	struct period period;
	struct coverage coverage;
	bool collector_off;
	bool ongoing; /* it has not ended yet, whatever the period was cut to */
};

/*
 * Appends the intervals that make up the subject's part of a period, oldest first. If it has no
 * part in it, that is one empty interval, with how things stood at the nearest time.
 */
void coverage_intervals(const struct recording *recording, const struct metric *metric,
			struct coverage_subject subject, struct period period,
			struct buffer *intervals);
/*
 * The intervals as one: a gap that came and went makes it PARTLY_MEASURED. With `while_on`, the
 * times at which the collector was off are passed over, if there are others.
 */
struct coverage coverage_overall(const struct buffer *intervals, bool while_on);
/* Both steps. */
struct coverage coverage_during(const struct recording *recording, const struct metric *metric,
				struct coverage_subject subject, struct period period);
/* Whether the collector was on, whatever it could see. */
struct coverage coverage_of_collector(const struct recording *recording,
				      enum collector_id collector, struct period period);
/* Whether it was on at any time in the period. */
bool coverage_was_on(const struct recording *recording, enum collector_id collector,
		     struct period period);

static inline bool coverage_sees_any(struct coverage coverage)
{
	return coverage.level <= PARTLY_MEASURED;
}

#endif
