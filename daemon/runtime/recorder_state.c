// SPDX-License-Identifier: MIT
#include "daemon/runtime/recorder_state.h"

#include <pwd.h>

#define RECORDER_USER "iolens-record"
#define MOST_BYTES 9e15

static struct recorders *recorders;

void recorder_state_keep_in(struct recorders *table)
{
	recorders = table;
}

uid_t recorder_uid(void)
{
	const struct passwd *user = getpwnam(RECORDER_USER);

	return user ? user->pw_uid : 0;
}

static int take_text(char *kept, const cJSON *params, const char *name, struct rpc_error *error)
{
	const char *text = json_text(params, name);

	if (!text || !*text || strlen(text) >= RECORDER_TEXT_BYTES || text[utf8_valid_length(text)])
		return rpc_fail(error, RPC_INVALID_PARAMS, "`%s` must be text of 1 to %d bytes",
				name, RECORDER_TEXT_BYTES - 1);
	memcpy(kept, text, strlen(text) + 1);
	return 0;
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const cJSON *params = request->params, *stopped = json_field(params, "stopped");
	struct recorder_state state = { .uid = request->uid, .heard_ns = request->now.mono_ns };
	double bytes = json_number(params, "bytes");

	if (take_text(state.folder, params, "folder", error) ||
	    (json_field(params, "problem") && take_text(state.problem, params, "problem", error)))
		return -1;
	if (!(bytes >= 0 && bytes <= MOST_BYTES))
		return rpc_fail(error, RPC_INVALID_PARAMS, "`bytes` must be the archive's size");
	if (stopped && !cJSON_IsBool(stopped))
		return rpc_fail(error, RPC_INVALID_PARAMS, "`stopped` must be true or false");
	state.bytes = (uint64_t)bytes;
	if (cJSON_IsTrue(stopped))
		recorders_remove(recorders, &state);
	else
		recorders_update(recorders, &state);
	json_open_object(&reply->result, NULL);
	json_close_object(&reply->result);
	return 0;
}

const struct method recorder_state_method = {
	.name = "recorder_state",
	.params = (const char *const[]){ "folder", "bytes", "problem", "stopped", NULL },
	.has_effect = true,
	.call = call,
};
