/* SPDX-License-Identifier: MIT */
/* Single calls as a client gets them: picked by its filter, and with only what it may see. */
#ifndef IOLENS_CALL_VIEW_H
#define IOLENS_CALL_VIEW_H

#include "daemon/answers/call_subject.h"
#include "daemon/answers/method.h"
#include "daemon/answers/query/filter.h"

struct call_view {
	const struct recording *recording;
	struct filter *filter; /* with the labels of fs.latency, and every operation */
	uid_t uid;
	gid_t gid;
	bool redact;
	struct moment now;
	struct call_subject subject;
};

/* Reads `where`, `not` and `redact`. Release it after a failure too. */
int call_view_parse(struct call_view *view, const struct request *request, struct period period,
		    struct rpc_error *error);
/* The same, and also the filters `pid`, `file` and `dir`. */
int call_view_parse_with_subject(struct call_view *view, const struct request *request,
				 struct period period, struct rpc_error *error);
void call_view_release(struct call_view *view);

/* Whether the filter lets any of fs.latency's operations through. */
bool view_keeps_common_ops(const struct call_view *view);
/* Whether it may see the call's path, inode, pid, tid and uid: /proc would have shown them. */
bool view_sees(const struct call_view *view, const struct call_identity *call);
bool view_sees_holder(const struct call_view *view, const struct lock_holder *holder);
/* By what the caller is entitled to see, whether or not it has asked for `redact`. */
enum subject_verdict view_judges_subject(const struct call_view *view,
					 const struct call_identity *call, size_t *steps);
bool view_keeps_slow_call(const struct call_view *view, const struct call_record *record);
/* What is not known of a stuck call passes every condition. */
bool view_keeps_stuck_call(const struct call_view *view, const struct call_record *record);

/* Writes a call's members into an open object. */
typedef void call_writer(struct buffer *out, const struct call_view *view,
			 const struct call_record *record);
call_writer slow_call_members, stuck_call_members;
/* The whole object, or null for a NULL record. */
void json_put_call(struct buffer *out, const char *name, call_writer *members,
		   const struct call_view *view, const struct call_record *record);

#endif
