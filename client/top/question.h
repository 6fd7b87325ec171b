/* SPDX-License-Identifier: MIT */
/* What `iolens top` wants to know, and what it has been told. */
#ifndef IOLENS_TOP_QUESTION_H
#define IOLENS_TOP_QUESTION_H

#include "client/lib/command.h"

enum pane_id {
	PANE_FILESYSTEMS,
	PANE_DISKS,
	PANE_APPS,
	PANE_UNITS,
	PANE_PROCESSES,
	PANE_FILES,
	PANE_COUNT,
};

enum column_id {
	COLUMN_NAME,
	COLUMN_RATE,
	COLUMN_READ,
	COLUMN_WRITE,
	COLUMN_WAITED,
	COLUMN_P99,
	COLUMN_MAX,
	SORTED_COLUMNS,
	COLUMN_BUSY = SORTED_COLUMNS,
	COLUMN_QUEUE,
	COLUMN_OP,
	COLUMN_OWNER,
	COLUMN_CHART,
	COLUMN_COUNT,
};

struct pane_kind {
	const char *heading, *label;
	const char *latency_metric, *bytes_metric; /* of a pane made from queries */
	const char *method;                        /* of another: also its list and its collector */
};

extern const struct pane_kind pane_kinds[PANE_COUNT];

enum screen_id {
	SCREEN_PANES,
	SCREEN_ENTRY,
	SCREEN_FINDINGS,
};

#define LONGEST_TYPED 128

struct question {
	double window;  /* seconds */
	double end;     /* Unix time, or 0 to follow the present */
	const char *op; /* NULL for all */
	enum column_id sort;
	char search[LONGEST_TYPED];
	enum screen_id screen;
	enum pane_id first_pane, end_pane; /* those on the screen */
	int steps;                         /* of time, that a chart has room for */
	unsigned enablings; /* how often the collectors that are off were asked for */

	/* Of SCREEN_ENTRY. */
	enum pane_id pane;
	char *name, *key;
	char *instance; /* the run of the daemon that the key is from */
};

struct question question_copy(const struct question *question);
void question_clear(struct question *question);
/* Whether they are about the same span, operation and entry. */
bool same_subject(const struct question *a, const struct question *b);
/* `why` knows no disk, process or file as a filter. */
bool question_has_findings(const struct question *question);
bool same_question(const struct question *a, const struct question *b);

#define MOST_REQUESTS 32
#define MOST_FINDINGS_TRACED 4

/* Any of these may be NULL. */
struct pane_answers {
	struct request *rows;  /* by the pane's label and `op`, or the method's result */
	struct request *bytes; /* the same */
	struct request *busy, *owners;
	bool has_more; /* than are in the rows */
};

/* The figures come first, and `why`, which takes longer, in answers of its own. */
struct answers {
	struct question question;
	struct request requests[MOST_REQUESTS];
	size_t count;

	struct request *status, *mounts, *stuck;
	struct pane_answers panes[PANE_COUNT];
	bool is_narrowed; /* the search names filesystems, and the other panes are about those */
	struct request *latency, *by_op, *slow; /* of SCREEN_ENTRY */
	cJSON *caveats;
	double history_start;
	char *notice; /* what came of turning collectors on, or NULL */

	struct request *why;
	/* On SCREEN_FINDINGS: the longest slow call of each finding's culprit, and of its victim.
	 */
	struct request *culprit_calls[MOST_FINDINGS_TRACED], *victim_calls[MOST_FINDINGS_TRACED];
};

/* These wait for the daemon. Release with answers_free(). */
struct answers *fetch_figures(struct invocation *invocation, const struct question *question);
struct answers *fetch_findings(struct invocation *invocation, const struct question *question);
/* Turns on, for a time, the panes' collectors that are off. Returns what to say of it. */
char *enable_collectors(struct invocation *invocation);
void answers_free(struct answers *answers);

/* Who is to blame for a finding, or NULL; and who waited longest. */
const cJSON *finding_culprit(const cJSON *finding);
const cJSON *finding_victim(const cJSON *finding);

#endif
