// SPDX-License-Identifier: MIT
#include "daemon/answers/call_view.h"

static const struct label_value ops[] = { FS_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value io_kinds[] = { FS_IO_KINDS(AS_LABEL_VALUE){ 0 } };

static const struct metric single_calls = {
	.name = "single calls",
	.collector = COLLECTOR_FS,
	.by_filesystem = true,
	.who = WHO_CGROUP_AND_APP,
	.labels = { { "op", .values = ops }, { "io", .values = io_kinds } },
};

static int try_on_log(const struct call_view *view, const struct call_log *log,
		      struct rpc_error *error)
{
	for (const struct call_record *call = call_log_first(log); call && !error->code;
	     call = call_log_next(call)) {
		view_keeps_stuck_call(view, call);
		filter_check_effort(view->filter, error);
	}
	return error->code;
}

/* The methods pick their calls in one piece, so a filter that is too slow for that is refused. */
static int try_on_calls(const struct call_view *view, struct rpc_error *error)
{
	const struct stuck_list *stuck = &view->recording->stuck_calls;

	if (!filter_may_be_costly(view->filter) || !filter_uses_who(view->filter))
		return 0;
	for (size_t i = 0; i < stuck->now_count && !error->code; i++) {
		view_keeps_stuck_call(view, stuck->now[i]);
		filter_check_effort(view->filter, error);
	}
	return try_on_log(view, &stuck->ended, error) ||
			       try_on_log(view, &view->recording->slow_calls, error)
		       ? -1
		       : 0;
}

static int parse(struct call_view *view, const struct request *request, struct period period,
		 const char *const *more_labels, struct rpc_error *error)
{
	const cJSON *redact = json_field(request->params, "redact");

	*view = (struct call_view){ request->recording, .uid = request->uid, .gid = request->gid,
				    .redact = cJSON_IsTrue(redact), .now = request->now };
	if (redact && !cJSON_IsBool(redact))
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"redact\" must be true or false");
	view->filter = filter_parse_beside(view->recording, &single_calls, request->params,
					   more_labels, error);
	if (!view->filter || filter_resolve(view->filter, period, error))
		return -1;
	return try_on_calls(view, error);
}

int call_view_parse(struct call_view *view, const struct request *request, struct period period,
		    struct rpc_error *error)
{
	return parse(view, request, period, NULL, error);
}

int call_view_parse_with_subject(struct call_view *view, const struct request *request,
				 struct period period, struct rpc_error *error)
{
	return parse(view, request, period, subject_labels, error) ||
			       call_subject_parse(&view->subject, view->recording, request->params,
						  error)
		       ? -1
		       : 0;
}

void call_view_release(struct call_view *view)
{
	call_subject_release(&view->subject);
	filter_free(view->filter);
	view->filter = NULL;
}

bool view_keeps_common_ops(const struct call_view *view)
{
	for (enum fs_op op = 0; op < FIRST_OTHER_OP; op++)
		if (filter_keeps_value(view->filter, LABEL_OWN, fs_op_names[op]))
			return true;
	return false;
}

/* A user keeps the group of their own number after `newgrp iolens`, and can switch back to it. */
static bool is_entitled(const struct call_view *view, uint32_t uid, uint32_t inspector_gid)
{
	if (uid == UID_HIDDEN)
		return false;
	return view->uid == 0 ||
	       (view->uid == uid && (inspector_gid == view->gid || inspector_gid == uid));
}

bool view_sees(const struct call_view *view, const struct call_identity *call)
{
	return !view->redact && is_entitled(view, call->uid, call->inspector_gid);
}

bool view_sees_holder(const struct call_view *view, const struct lock_holder *holder)
{
	return !view->redact && is_entitled(view, holder->uid, holder->inspector_gid);
}

enum subject_verdict view_judges_subject(const struct call_view *view,
					 const struct call_identity *call, size_t *steps)
{
	bool entitled = is_entitled(view, call->uid, call->inspector_gid);

	return call_subject_judge(&view->subject, entitled ? call->pid : 0,
				  entitled ? call->path : NULL, steps);
}

/* Each list of names ends with NULL, which is what the count stands for: unknown. */
static struct series_key key_of(const struct call_identity *call)
{
	return (struct series_key){
		.fsid = call->fsid,
		.cgroup = call->cgroup,
		.app = call->app,
		.labels = { fs_op_names[call->op], fs_io_names[call->io] },
	};
}

bool view_keeps_slow_call(const struct call_view *view, const struct call_record *record)
{
	struct series_key key = key_of(&record->call);

	return filter_keeps(view->filter, &key);
}

bool view_keeps_stuck_call(const struct call_view *view, const struct call_record *record)
{
	struct series_key key = key_of(&record->call);

	return filter_may_keep(view->filter, &key);
}

static void put_holder(struct buffer *out, const struct call_view *view,
		       const struct lock_holder *holder)
{
	if (!holder->pid) {
		json_put_null(out, "holder");
		return;
	}
	json_open_object(out, "holder");
	json_put_u64_if(out, "pid", view_sees_holder(view, holder), holder->pid);
	json_put_text(out, "app", holder->app ? holder->app : "");
	json_put_text(out, "cgroup", holder->cgroup ? holder->cgroup : "");
	json_close_object(out);
}

static void put_identity(struct buffer *out, const struct call_view *view,
			 const struct call_identity *call, const char *no_op)
{
	bool shown = view_sees(view, call);

	json_put_text(out, "kind", call_kind_names[call->kind]);
	json_put_text(out, "call", call->syscall);
	json_put_text(out, "op", call->op < OP_COUNT ? fs_op_names[call->op] : no_op);
	json_put_text(out, "io", fs_io_names[call->io]);
	json_put_filesystem(out, view->recording, call->fsid);
	json_put_text(out, "path", shown ? call->path : NULL);
	json_put_bool(out, "path_cut", shown && call->path_cut);
	json_put_u64_if(out, "inode", shown && call->inode, call->inode);
	json_put_u64_if(out, "pid", shown, call->pid);
	json_put_u64_if(out, "tid", shown, call->tid);
	json_put_u64_if(out, "uid", shown, call->uid);
	json_put_text(out, "app", call->app ? call->app : "");
	json_put_text(out, "cgroup", call->cgroup ? call->cgroup : "");
	json_put_bool(out, "redacted", !shown);
	put_holder(out, view, &call->holder);
}

void slow_call_members(struct buffer *out, const struct call_view *view,
		       const struct call_record *record)
{
	json_put_time(out, "time", unix_time_of(record->end_ns, view->now));
	json_put_u64(out, "duration", record->duration_ns);
	put_identity(out, view, &record->call, "wait");
	json_put_u64(out, "bytes", record->bytes);
	json_put_text(out, "error", record->error);
	json_open_object(out, "causes");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		json_put_u64(out, cause_names[cause], record->cause_ns[cause]);
	json_close_object(out);
}

void stuck_call_members(struct buffer *out, const struct call_view *view,
			const struct call_record *record)
{
	json_put_time(out, "since", unix_time_of(record->end_ns - record->duration_ns, view->now));
	json_put_u64(out, "age", record->duration_ns);
	json_put_bool(out, "ongoing", record->ongoing);
	put_identity(out, view, &record->call, NULL);
	json_put_text(out, "waiting", cause_names[record->waiting]);
}

void json_put_call(struct buffer *out, const char *name, call_writer *members,
		   const struct call_view *view, const struct call_record *record)
{
	if (!record) {
		json_put_null(out, name);
		return;
	}
	json_open_object(out, name);
	members(out, view, record);
	json_close_object(out);
}
