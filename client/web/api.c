// SPDX-License-Identifier: MIT
#include "client/web/api.h"

#include "client/lib/ask.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A chart's span widens to whole steps. */
#define LONGEST_STEP_SECONDS 480

/* Any local user can reach the port, so nothing here changes the daemon. */
static const struct method {
	const char *name;
	bool names_files;
} methods[] = {
	{ "status", false }, { "metrics", false }, { "mounts", false }, { "query", false },
	{ "slow", true },    { "stuck", true },    { "why", true },
};

/* There is one helper, since each would read the files again. */
static pthread_mutex_t source_lock = PTHREAD_MUTEX_INITIALIZER;

static struct time_span span_of_view(const char *view)
{
	struct request request = { .method = "query",
				   .params = view ? json_parse_exact(view, strlen(view)) : NULL };
	struct time_span span = requests_span(&request, request.params ? 1 : 0);

	requests_clear(&request, 1);
	return span;
}

/* The helper lists the filesystems and gaps of the files that it has read, so it reads them first.
 */
static void read_files_of(struct connection *files, struct time_span span)
{
	cJSON *params = cJSON_CreateObject();
	struct failure failure = { 0 };

	cJSON_AddStringToObject(params, "metric", "self.cpu");
	params_set_span(params, span.start - LONGEST_STEP_SECONDS, span.end + LONGEST_STEP_SECONDS);
	cJSON_Delete(connection_call(files, "query", params, &failure));
	failure_clear(&failure);
}

static cJSON *ask_files(struct source *source, const char *method, cJSON *params,
			struct time_span span, struct failure *failure)
{
	if (span.end > 0 && text_equal(method, "status"))
		read_files_of(source->files, span);

	cJSON *result = connection_call(source->files, method, params, failure);

	if (failure->code > 0 && !source->from)
		source_give_up_archive(source, failure->message);
	return result;
}

/* Every call of one view goes to the same place, since an fsid means something else in another. */
static cJSON *ask_site(const struct site *site, const char *method, cJSON *params,
		       struct time_span span, struct failure *failure)
{
	struct source *source = site->source;
	bool is_answered = false;
	char *trouble = NULL;
	cJSON *result = NULL;

	if (source->from || (source->archive && span.end > 0)) {
		pthread_mutex_lock(&source_lock);
		/* Each refresh of the page begins with it. */
		source->may_be_stale |= text_equal(method, "status");
		is_answered = source_choose(source, span) == source->files;
		if (is_answered)
			result = ask_files(source, method, params, span, failure);
		else if (source->caveats->child)
			trouble = text_safe(source->caveats->child->valuestring);
		source_forget_questions(source);
		pthread_mutex_unlock(&source_lock);
	}
	if (!is_answered) {
		struct connection *connection = connection_new(site->socket_path, site->timeout_ms);

		result = connection_call(connection, method, params, failure);
		connection_free(connection);
	}
	if (trouble && result && text_equal(method, "status"))
		cJSON_AddStringToObject(result, "archive_trouble", trouble);
	free(trouble);
	return result;
}

static cJSON *forward(const struct site *site, const struct method *method, const char *text,
		      const char *view, struct failure *failure)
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
	return ask_site(site, method->name, params, span_of_view(view), failure);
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

char *api_call(const struct site *site, const char *method, const char *params, const char *view,
	       unsigned *status)
{
	struct failure failure = { 0 };
	cJSON *reply = cJSON_CreateObject();
	cJSON *result = NULL;

	failure_set(&failure, RPC_UNKNOWN_METHOD,
		    "iolens web is read-only: it has status, metrics, mounts, query, slow, stuck "
		    "and why");
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (text_equal(method, methods[i].name))
			result = forward(site, &methods[i], params ? params : "{}", view, &failure);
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
