// SPDX-License-Identifier: MIT
#include "client/web/api.h"

#include "client/lib/connection.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>

/* Any local user can reach the port, so nothing here changes the daemon. */
static const struct method {
	const char *name;
	bool names_files;
} methods[] = {
	{ "status", false }, { "metrics", false }, { "mounts", false }, { "query", false },
	{ "slow", true },    { "stuck", true },    { "why", true },
};

static cJSON *forward(const struct site *site, const struct method *method, const char *text,
		      struct failure *failure)
{
	cJSON *params = json_parse_exact(text, strlen(text));

	if (!cJSON_IsObject(params)) {
		cJSON_Delete(params);
		failure_set(failure, RPC_INVALID_PARAMS,
			    "params must be a JSON object, URL-encoded");
		return NULL;
	}
	if (method->names_files && !site->show_paths) {
		/* A name may be repeated, and the daemon would read the first. */
		while (cJSON_HasObjectItem(params, "redact"))
			cJSON_DeleteItemFromObject(params, "redact");
		cJSON_AddTrueToObject(params, "redact");
	}
	struct connection *connection = connection_new(site->socket_path, site->timeout_ms);
	cJSON *result = connection_call(connection, method->name, params, failure);

	connection_free(connection);
	return result;
}

static unsigned status_of(int code)
{
	switch (code) {
	case 0:
	/* These two are answers about the host, not faults of the request. */
	case RPC_NOT_MEASURED:
	case RPC_NOT_MOUNTED:
		return MHD_HTTP_OK;
	case RPC_UNKNOWN_METHOD:
		return MHD_HTTP_NOT_FOUND;
	case RPC_INTERNAL:
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	default:
		return code < 0 ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_SERVICE_UNAVAILABLE;
	}
}

static void add_error(cJSON *reply, const struct failure *failure)
{
	cJSON *error = cJSON_AddObjectToObject(reply, "error");
	char *message = text_safe(failure->message);
	const char *kind = failure->code == FAILURE_NO_DAEMON ? "no_daemon" : "no_answer";

	json_add_text(error, "message", message);
	json_add_text(cJSON_AddObjectToObject(error, "data"), "kind",
		      failure->code < 0 ? rpc_code_kind(failure->code) : kind);
	free(message);
}

char *api_call(const struct site *site, const char *method, const char *params, unsigned *status)
{
	struct failure failure = { 0 };
	cJSON *reply = cJSON_CreateObject();
	cJSON *result = NULL;

	failure_set(&failure, RPC_UNKNOWN_METHOD,
		    "iolens web is read-only: it has status, metrics, mounts, query, slow, stuck "
		    "and why");
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (text_equal(method, methods[i].name))
			result = forward(site, &methods[i], params ? params : "{}", &failure);
	if (result)
		cJSON_AddItemToObject(reply, "result", result);
	else
		add_error(reply, &failure);
	*status = status_of(failure.code);

	char *text = json_print_exact(reply);

	failure_clear(&failure);
	cJSON_Delete(reply);
	return text;
}
