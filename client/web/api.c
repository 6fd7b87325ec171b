// SPDX-License-Identifier: MIT
#include "client/web/api.h"

#include "client/lib/ask.h"
#include "client/lib/text.h"
#include "client/web/takeaway.h"
#include "proto/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A chart's span widens to whole steps, of which it has at least this many. */
#define FEWEST_STEPS 60
#define LEAST_MARGIN_SECONDS 480
/* A busy host's day takes seconds to read. The page waits for longer still. */
#define MS_TO_READ_A_DAY 4000
#define LONGEST_READ_MS 80000
#define LATEST_TIME 5e9

/* Any local user can reach the port, so nothing here changes the daemon. */
static const struct method {
	const char *name;
	bool names_files;
	takeaway *make_file;
	const char *file_type;
} methods[] = {
	{ .name = "status" },
	{ .name = "metrics" },
	{ .name = "mounts" },
	{ .name = "query" },
	{ .name = "diff" },
	{ .name = "verdicts" },
	{ .name = "slow", .names_files = true },
	{ .name = "stuck", .names_files = true },
	{ .name = "why", .names_files = true },
	{ .name = "files", .names_files = true },
	{ .name = "processes", .names_files = true },
	{ .name = "capture",
	  .make_file = takeaway_capture,
	  .file_type = "application/octet-stream" },
	{ .name = "report", .make_file = takeaway_report, .file_type = PLAIN_TEXT },
};

struct page_view {
	struct time_span span;
	bool in_parts; /* the page asks about parts of it, so it is not read as a whole */
};

/* There is one helper, since each would read the files again. */
static pthread_mutex_t source_lock = PTHREAD_MUTEX_INITIALIZER;

static struct page_view parse_view(const char *text)
{
	struct request request = { .method = "query",
				   .params = text ? json_parse_exact(text, strlen(text)) : NULL };
	struct page_view view = { requests_span(&request, request.params ? 1 : 0),
				  cJSON_IsTrue(json_field(request.params, "in_parts")) };

	requests_clear(&request, 1);
	return view;
}

/* The helper lists the filesystems and gaps of the files that it has read, so it reads them first.
 */
static void read_files_of(struct connection *files, struct time_span span)
{
	double margin = LEAST_MARGIN_SECONDS + (span.end - span.start) / FEWEST_STEPS;
	cJSON *params = cJSON_CreateObject();
	struct failure failure = { 0 };

	cJSON_AddStringToObject(params, "metric", "self.cpu");
	params_set_span(params, span.start > margin ? span.start - margin : 0, span.end + margin);
	cJSON_Delete(connection_call(files, "query", params, &failure));
	failure_clear(&failure);
}

static int files_timeout_ms(const struct site *site, struct time_span span)
{
	double ms = (span.end - span.start) / 86400 * MS_TO_READ_A_DAY;

	return site->timeout_ms + (ms > 0 ? (int)(ms < LONGEST_READ_MS ? ms : LONGEST_READ_MS) : 0);
}

static cJSON *ask_files(struct source *source, const char *method, cJSON *params,
			struct page_view view, struct failure *failure)
{
	if (view.span.end > 0 && !view.in_parts && text_equal(method, "status"))
		read_files_of(source->files, view.span);

	cJSON *result = connection_call(source->files, method, params, failure);

	if (failure->code > 0 && !source->from)
		source_give_up_archive(source, failure->message);
	return result;
}

/* Every call of one view goes to the same place, since an fsid means something else in another. */
static cJSON *ask_site(const struct site *site, const char *method, cJSON *params,
		       struct page_view view, struct failure *failure)
{
	struct source *source = site->source;
	bool is_answered = false;
	char *trouble = NULL;
	cJSON *result = NULL;

	if (source->from || (source->archive && view.span.end > 0)) {
		pthread_mutex_lock(&source_lock);
		/* Each refresh of the page begins with it. */
		source->may_be_stale |= text_equal(method, "status");
		connection_set_timeout(source->files, files_timeout_ms(site, view.span));
		is_answered = source_choose(source, view.span) == source->files;
		if (is_answered)
			result = ask_files(source, method, params, view, failure);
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

/* The page names the earlier span by its times, since its profile would not fit in a URL. */
static cJSON *ask_diff(const struct site *site, cJSON *params, struct page_view view,
		       struct failure *failure)
{
	cJSON *against = cJSON_DetachItemFromObjectCaseSensitive(params, "against");
	double start = json_number(against, "start"), end = json_number(against, "end");
	cJSON *earlier = cJSON_Duplicate(params, true), *later = NULL, *profile = NULL;

	if (start < end)
		later = ask_site(site, "profile", cJSON_Duplicate(params, true), view, failure);
	else
		failure_set(failure, RPC_INVALID_PARAMS,
			    "against must have a start, and an end after it");
	if (later) {
		/* The later one is widened to whole steps, and no time may count on both sides. */
		double overlap = end - json_number(later, "start");

		overlap = overlap > 0 ? overlap : 0;
		params_set_span(earlier, start - overlap, end - overlap);
		profile = ask_site(site, "profile", cJSON_Duplicate(earlier, true), view, failure);
	}
	cJSON_Delete(against);
	cJSON_Delete(earlier);
	cJSON_Delete(later);
	if (!profile) {
		cJSON_Delete(params);
		return NULL;
	}
	cJSON_AddItemToObject(params, "against", profile);
	return ask_site(site, "diff", params, view, failure);
}

/* Takes the params. */
static cJSON *forward(const struct site *site, const struct method *method, cJSON *params,
		      struct page_view view, struct failure *failure)
{
	if (text_equal(method->name, "diff"))
		return ask_diff(site, params, view, failure);
	if (method->names_files && !site->show_paths) {
		/* A name may be repeated, and the daemon would read the first. */
		while (cJSON_HasObjectItem(params, "redact"))
			cJSON_DeleteItemFromObject(params, "redact");
		cJSON_AddTrueToObject(params, "redact");
	}
	return ask_site(site, method->name, params, view, failure);
}

static int make_file(const struct site *site, const struct method *method, const cJSON *params,
		     struct failure *failure)
{
	struct time_span span = { json_number(params, "start"), json_number(params, "end") };

	if (!(span.start < span.end && span.end > 1 && span.end < LATEST_TIME))
		return failure_set(failure, RPC_INVALID_PARAMS,
				   "%s takes a start and a later end, in Unix seconds",
				   method->name);
	return method->make_file(site, span, failure);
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

static const struct method *find_method(const char *name, struct failure *failure)
{
	char *names = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (text_equal(name, methods[i].name))
			return &methods[i];
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		text_append(&names, "%s%s", i ? ", " : "", methods[i].name);
	failure_set(failure, RPC_UNKNOWN_METHOD, "iolens web is read-only: it has %s", names);
	free(names);
	return NULL;
}

/* Takes the result, or NULL, and clears the failure. */
static struct api_reply json_reply(cJSON *result, struct failure *failure)
{
	cJSON *body = cJSON_CreateObject();

	if (result)
		cJSON_AddItemToObject(body, "result", result);
	else
		add_error(body, failure);

	struct api_reply reply = { status_of(failure->code), "application/json",
				   json_print_exact(body), -1 };

	failure_clear(failure);
	cJSON_Delete(body);
	return reply;
}

struct api_reply api_call(const struct site *site, const char *name, const char *text,
			  const char *view)
{
	struct failure failure = { 0 };
	const struct method *method = find_method(name, &failure);

	if (!method)
		return json_reply(NULL, &failure);

	cJSON *params = text ? json_parse_exact(text, strlen(text)) : cJSON_CreateObject();
	int file = -1;

	if (!cJSON_IsObject(params))
		failure_set(&failure, RPC_INVALID_PARAMS,
			    "params must be a JSON object, URL-encoded");
	else if (!method->make_file)
		return json_reply(forward(site, method, params, parse_view(view), &failure),
				  &failure);
	else
		file = make_file(site, method, params, &failure);
	cJSON_Delete(params);
	if (file < 0)
		return json_reply(NULL, &failure);
	return (struct api_reply){ MHD_HTTP_OK, method->file_type, NULL, file };
}
