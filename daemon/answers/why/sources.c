/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/sources.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/answers/why/words.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/system_calls.h"

/* clang-format off */
const struct source sources[SOURCE_COUNT] = {
	[SOURCE_CALLS] = { "calls", "call", MEASURE_TIMES, &fs_latency_metric,
		&fs_time_metric, &fs_bytes_metric, "fsid", "op", "io", 12 },
	[SOURCE_OTHER_CALLS] = { "calls", "call", MEASURE_TIMES, &fs_other_latency_metric,
		&fs_other_time_metric, NULL, "fsid", "op", "io", 6 },
	[SOURCE_ASYNC] = { "async", "asynchronous request", MEASURE_TIMES, &fs_async_metric,
		NULL, &fs_async_bytes_metric, "fsid", "op", "io", 4 },
	[SOURCE_WAITS] = { "waits", "wait", MEASURE_TIMES, &wait_latency_metric,
		&wait_latency_metric, NULL, "fsid", "call", NULL, 12 },
	[SOURCE_BARE_WAITS] = { "waits", "wait", MEASURE_TIMES, &wait_latency_metric,
		&wait_latency_metric, NULL, "fsid", "call", NULL, 4 },
	[SOURCE_ERRORS] = { "errors", "call", MEASURE_FAILURES, &fs_errors_metric,
		NULL, NULL, "fsid", "op", NULL, 6 },
	[SOURCE_OTHER_ERRORS] = { "errors", "call", MEASURE_FAILURES, &fs_other_errors_metric,
		NULL, NULL, "fsid", "op", NULL, 4 },
	[SOURCE_ASYNC_ERRORS] = { "errors", "request", MEASURE_FAILURES, &fs_async_errors_metric,
		NULL, NULL, "fsid", "op", NULL, 4 },
	[SOURCE_DISK] = { "disk", "request", MEASURE_TIMES, &block_latency_metric,
		NULL, &block_size_metric, "disk", "op", NULL, 6 },
	[SOURCE_DISK_ERRORS] = { "disk", "request", MEASURE_FAILURES, &block_errors_metric,
		NULL, NULL, "disk", "op", NULL, 4 },
	[SOURCE_HUNG_DISK] = { "disk", "request", MEASURE_AGE, &block_stuck_age_metric,
		NULL, NULL, "disk", NULL, NULL, 4 },
};
/* clang-format on */

/* What only the storage answers, and not a program's own mistake. */
static const char *const storage_errors[] = {
	"EIO",      "ENOSPC",    "EDQUOT",    "EUCLEAN",      "EBADMSG", "EREMOTEIO",
	"ENOTCONN", "ETIMEDOUT", "EHOSTDOWN", "ECONNABORTED", NULL,
};
/* Routine for a path, on a read-only mount or before NFS looks again, but not for an open file. */
static const char *const open_file_errors[] = { "EROFS", "ESTALE", NULL };

/* Without a filesystem, a wait for a lock or for something else need not be about storage. */
static const enum cause storage_causes[] = { CAUSE_DISK,    CAUSE_JOURNAL, CAUSE_DIRTY,
					     CAUSE_NETWORK, CAUSE_FREEZE,  CAUSE_MEMORY,
					     CAUSE_FUSE,    CAUSE_THROTTLE };

/* These take as long as the job that they were given. If one hangs, it is found as stuck. */
static const char *const administrative_calls[] = {
	"ioctl",  "mount",   "umount",   "umount2",     "fsconfig",     "fsmount",    "move_mount",
	"swapon", "swapoff", "quotactl", "quotactl_fd", "finit_module", "exit_group", NULL,
};

static enum fs_op op_of_request(const char *name)
{
	return strcmp(name, "flush") ? index_of_name(fs_op_names, name) : OP_FSYNC;
}

struct activity activity_new(enum source_id source, const char *place, const char *act)
{
	struct activity activity = { .source = source };

	snprintf(activity.act, sizeof(activity.act), "%s", act);
	if (source_is_by_disk(source))
		snprintf(activity.disk, sizeof(activity.disk), "%s", place);
	else
		activity.fsid = fsid_of_label(place);
	activity.op = source_is_of_waits(source) ? op_of_system_call(act) : op_of_request(act);
	return activity;
}

struct activity activity_of_call(const struct call_identity *call)
{
	const char *act = call->op < OP_COUNT ? fs_op_names[call->op] : "";
	enum source_id source = call->op < FIRST_OTHER_OP ? SOURCE_CALLS : SOURCE_OTHER_CALLS;

	if (call->kind == KIND_ASYNC) {
		source = SOURCE_ASYNC;
	} else if (call->kind == KIND_WAIT || !call->fsid || call->op == OP_COUNT) {
		source = call->fsid ? SOURCE_WAITS : SOURCE_BARE_WAITS;
		act = call->syscall ? call->syscall : "";
	}
	struct activity activity = activity_new(source, "", act);

	activity.fsid = call->fsid;
	activity.op = call->op;
	return activity;
}

bool activities_are_alike(const struct activity *a, const struct activity *b)
{
	return a->source == b->source && !strcmp(a->act, b->act) &&
	       same_text(a->who.cgroup, b->who.cgroup) && same_text(a->who.app, b->who.app);
}

static void keep_values(struct query *query, const char *label, const char *const *values)
{
	while (*values)
		query_where(query, label, *values++);
}

static void keep_what_is_of_storage(struct query *query, enum source_id source, bool of_open_files)
{
	bool has_errno = sources[source].measure == MEASURE_FAILURES && !source_is_by_disk(source);

	if (has_errno)
		keep_values(query, "error", storage_errors);
	if (has_errno && source != SOURCE_OTHER_ERRORS && of_open_files)
		keep_values(query, "error", open_file_errors);
	for (size_t i = 0; source == SOURCE_BARE_WAITS && i < ARRAY_SIZE(storage_causes); i++)
		query_where(query, "cause", cause_names[storage_causes[i]]);
}

struct query *source_query(const struct call_view *view, enum source_id source, struct span span)
{
	struct query *query = query_new(view->recording, sources[source].metric, span);

	if (source_is_by_disk(source))
		return query;
	if (source == SOURCE_BARE_WAITS)
		query_where(query, "fsid", "");
	else
		filter_inherit(query_filter(query), view->filter,
			       source == SOURCE_WAITS ? LABEL_OWN : LABEL_OWN + 1);
	filter_inherit_who(query_filter(query), view->filter);
	keep_what_is_of_storage(query, source, true);
	return query;
}

struct query *activity_query(const struct call_view *view, const struct activity *activity,
			     const struct metric *metric, struct span span)
{
	const struct source *source = &sources[activity->source];
	struct query *query = query_new(view->recording, metric, span);
	enum fs_op op = activity->op;

	if (source->act)
		query_where(query, source->act, activity->act);
	if (activity->who.app) {
		query_where(query, "cgroup", activity->who.cgroup);
		query_where(query, "app", activity->who.app);
	} else if (!source_is_by_disk(activity->source)) {
		filter_inherit_who(query_filter(query), view->filter);
	}
	keep_what_is_of_storage(query, activity->source,
				op == OP_READ || op == OP_WRITE || op == OP_FSYNC);
	return query;
}

void activity_add_place(struct query *query, const struct activity *activity)
{
	if (source_is_by_disk(activity->source))
		query_where(query, "disk", activity->disk);
	else if (activity->fsid)
		query_where_fsid(query, activity->fsid);
	else
		query_where(query, "fsid", "");
}

bool filesystem_has_disk(const struct filesystem *fs, const char *disk)
{
	for (size_t i = 0; i < fs->disk_count; i++)
		if (!strcmp(fs->disks[i].disk.name, disk))
			return true;
	return false;
}

const struct filesystem *filesystem_on_disk(const struct call_view *view, const char *disk,
					    struct period period)
{
	const struct filesystem *only = NULL;

	FOR_EACH_FILESYSTEM (fs, &view->recording->filesystems) {
		if (!filesystem_has_disk(fs, disk) ||
		    !periods_overlap(filesystem_life(fs), period) ||
		    !filter_keeps_filesystem(view->filter, fs))
			continue;
		if (only)
			return NULL;
		only = fs;
	}
	return only;
}

bool is_storage_error(const char *name)
{
	return is_listed(storage_errors, name) || is_listed(open_file_errors, name);
}

bool activity_is_judged(const struct call_view *view, const struct activity *activity)
{
	enum source_id source = activity->source;
	const char *op = activity->op < OP_COUNT ? fs_op_names[activity->op] : "";

	if (!filter_keeps_value(view->filter, LABEL_OWN, op))
		return false;
	if (source_is_by_disk(source))
		return source == SOURCE_HUNG_DISK || activity->op < OP_COUNT;
	if (source_is_of_waits(source) && is_listed(administrative_calls, activity->act))
		return false;
	return activity->fsid || source == SOURCE_BARE_WAITS;
}
