/* SPDX-License-Identifier: MIT */
/* The filters `pid`, `file` and `dir`, which no metric has. */
#ifndef IOLENS_CALL_SUBJECT_H
#define IOLENS_CALL_SUBJECT_H

#include "daemon/recording/recording.h"
#include "proto/errors.h"

enum subject_label {
	SUBJECT_PID,
	SUBJECT_FILE,
	SUBJECT_DIR,
	SUBJECT_LABEL_COUNT,
};

/* Their names, for filter_parse_beside(). Ends with NULL. */
extern const char *const subject_labels[];

/* Starts zeroed, which keeps everything. */
struct call_subject {
	struct buffer patterns[SUBJECT_LABEL_COUNT][2]; /* of char *: `where`, then `not` */
};

enum subject_verdict {
	SUBJECT_KEPT,
	SUBJECT_LEFT_OUT,
	SUBJECT_UNDECIDED, /* `where` asks about what is not known */
};

/* Reads them from `where` and `not`. Release it after a failure too. */
int call_subject_parse(struct call_subject *subject, const struct recording *recording,
		       const cJSON *params, struct rpc_error *error);
void call_subject_release(struct call_subject *subject);
bool call_subject_is_used(const struct call_subject *subject);
/*
 * A pid of 0 and a NULL path are not known. Pass those for what the caller may not see, so that a
 * filter tells no more than the list would. It adds its work to *steps, and once that is too much
 * for one piece, decides no more.
 */
enum subject_verdict call_subject_judge(const struct call_subject *subject, uint32_t pid,
					const char *path, size_t *steps);

#endif
