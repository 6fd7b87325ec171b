/* SPDX-License-Identifier: MIT */
#include "daemon/answers/call_view.h"

#include "daemon/collectors/collectors.h"
#include "proto/json.h"

int viewer_parse(struct viewer *viewer, const cJSON *params, uid_t uid, struct rpc_error *error)
{
	const cJSON *redact = json_field(params, "redact");

	if (redact && !cJSON_IsBool(redact))
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"redact\" must be true or false");
	*viewer = (struct viewer){ .uid = uid, .redact = cJSON_IsTrue(redact) };
	return 0;
}

bool viewer_sees(struct viewer viewer, const struct call_identity *call)
{
	return !viewer.redact && (viewer.uid == 0 || viewer.uid == call->uid);
}

struct filter *call_filter_parse(const cJSON *params, struct rpc_error *error)
{
	return filter_parse(metric_by_name("fs.latency"), params, error);
}

static const char *op_name(enum fs_op op)
{
	return op < OP_COUNT ? fs_op_names[op] : NULL;
}

static struct series_key key_of(const struct call_identity *call, const char *io)
{
	return (struct series_key){
		.fsid = call->fsid,
		.cgroup = call->cgroup,
		.app = call->app,
		.labels = { op_name(call->op), io },
	};
}

bool filter_keeps_slow_call(const struct filter *filter, const struct call_record *record)
{
	struct series_key key = key_of(&record->call, fs_io_names[record->io]);

	return filter_keeps(filter, &key);
}

bool filter_keeps_stuck_call(const struct filter *filter, const struct call_record *record)
{
	struct series_key key = key_of(&record->call, NULL);

	return filter_may_keep(filter, &key);
}

void add_filesystem_labels(cJSON *object, uint32_t fsid)
{
	const struct metric *latency = metric_by_name("fs.latency");
	const struct series_key key = { .metric = latency, .fsid = fsid };
	bool known = filesystem_by_fsid(fsid);
	struct label_buffer buffer;

	for (enum label_id label = LABEL_MOUNT; label <= LABEL_FSID; label++)
		json_add_text(object, label_name(latency, label),
			      known ? label_value_of(&key, label, &buffer) : NULL);
}

void add_cause_times(cJSON *object, const uint64_t cause_ns[CAUSE_COUNT])
{
	cJSON *causes = cJSON_AddObjectToObject(object, "causes");

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		json_add_u64(causes, cause_names[cause], cause_ns[cause]);
}

static void add_number_if(cJSON *object, const char *name, bool shown, uint64_t value)
{
	cJSON_AddItemToObject(object, name, shown ? json_u64(value) : cJSON_CreateNull());
}

static void add_identity(cJSON *object, const struct call_identity *call, struct viewer viewer)
{
	bool shown = viewer_sees(viewer, call);

	add_filesystem_labels(object, call->fsid);
	json_add_text(object, "path", shown ? call->path : NULL);
	cJSON_AddBoolToObject(object, "path_cut", shown && call->path_cut);
	add_number_if(object, "inode", shown && call->inode, call->inode);
	add_number_if(object, "pid", shown, call->pid);
	add_number_if(object, "tid", shown, call->tid);
	add_number_if(object, "uid", shown, call->uid);
	json_add_text(object, "app", call->app ? call->app : "");
	json_add_text(object, "cgroup", call->cgroup ? call->cgroup : "");
	cJSON_AddBoolToObject(object, "redacted", !shown);
}

cJSON *slow_call_json(const struct call_record *record, struct viewer viewer, struct moment now)
{
	cJSON *object = cJSON_CreateObject();

	json_add_time(object, "time", unix_time_of(record->end_ns, now));
	json_add_u64(object, "duration", record->duration_ns);
	json_add_text(object, "op", op_name(record->call.op));
	json_add_text(object, "io", fs_io_names[record->io]);
	add_identity(object, &record->call, viewer);
	json_add_u64(object, "bytes", record->bytes);
	json_add_text(object, "error", record->error);
	add_cause_times(object, record->cause_ns);
	return object;
}

cJSON *stuck_call_json(const struct call_record *record, struct viewer viewer, struct moment now)
{
	cJSON *object = cJSON_CreateObject();

	json_add_time(object, "since", unix_time_of(record->end_ns - record->duration_ns, now));
	json_add_u64(object, "age", record->duration_ns);
	cJSON_AddBoolToObject(object, "ongoing", record->ongoing);
	json_add_text(object, "op", op_name(record->call.op));
	add_identity(object, &record->call, viewer);
	json_add_text(object, "waiting", cause_names[record->waiting]);
	return object;
}
