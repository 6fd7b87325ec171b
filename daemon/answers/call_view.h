/* SPDX-License-Identifier: MIT */
/* Single calls as a client gets them: picked by its filter, and with only what it may see. */
#ifndef IOLENS_CALL_VIEW_H
#define IOLENS_CALL_VIEW_H

#include <sys/types.h>

#include "daemon/recording/call_log.h"
#include "daemon/answers/query/filter.h"
#include "proto/clock.h"

struct viewer {
	uid_t uid;
	bool redact;
};

/* Reads `redact`. */
int viewer_parse(struct viewer *viewer, const cJSON *params, uid_t uid, struct rpc_error *error);
/* Whether it may see the call's path, inode, pid, tid and uid. */
bool viewer_sees(struct viewer viewer, const struct call_identity *call);

/* Reads `where` and `not`, with the labels of fs.latency. NULL on an error. */
struct filter *call_filter_parse(const cJSON *params, struct rpc_error *error);
bool filter_keeps_slow_call(const struct filter *filter, const struct call_record *record);
/* What is not known of a stuck call passes every condition. */
bool filter_keeps_stuck_call(const struct filter *filter, const struct call_record *record);

cJSON *slow_call_json(const struct call_record *record, struct viewer viewer, struct moment now);
cJSON *stuck_call_json(const struct call_record *record, struct viewer viewer, struct moment now);
/* Adds mount, fstype, device, devnum and fsid, as null for one that is not in the table. */
void add_filesystem_labels(cJSON *object, uint32_t fsid);
/* Adds `causes`: each cause's name with its nanoseconds. */
void add_cause_times(cJSON *object, const uint64_t cause_ns[CAUSE_COUNT]);

#endif
