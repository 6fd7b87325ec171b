/* SPDX-License-Identifier: MIT */
/*
 * The figures behind a finding, fetched as they are needed. A stage reads them as if they were
 * there. The first that is not is asked for, the rest of that run sees none, and the stage is run
 * again from its start. So a stage must set all that it concludes, each time.
 */
#ifndef IOLENS_WHY_EVIDENCE_H
#define IOLENS_WHY_EVIDENCE_H

#include "daemon/answers/why/finding.h"

enum when {
	DURING,
	COMPARED,    /* with the finding's better past */
	JUST_BEFORE, /* what a load must have grown from */
	/* Buffered writes load the disk when they are written back, by default within 30 s. */
	LAG_BEFORE,
	LAG_AND_DURING,
};

/* Makes the query. `name` and `who` are the question's. */
struct question;
typedef struct query *scope(const struct finding *finding, const struct question *question,
			    struct span span);

struct question {
	const struct metric *metric;
	scope *of;
	enum when when;
	const char *by[BREAKDOWN_LABELS + 1];
	/* For the scope. They must last as long as the finding. */
	const char *name;
	struct who who;
};

struct evidence {
	const struct finding *finding;
	struct question question;
	struct breakdown answer;
};

extern const struct breakdown no_evidence;

/* Never NULL. The answer lasts as long as the finding. */
const struct breakdown *evidence(struct finding *finding, struct question question);
/* What is missing may be just what would have cleared someone. */
bool evidence_went_wrong(const struct finding *finding);
void evidence_release(struct finding *finding);

scope of_everyone, of_its_activity, of_its_filesystem;
/* The disk of that name, or without one, all that are beneath the finding. */
scope of_its_disks;
scope of_its_volumes;
/* Its own and those that share a disk with it. */
scope of_filesystems_on_its_disks;
scope of_its_waiters_cgroups;
/* The question's cgroup and app. */
scope of_someone;

#endif
