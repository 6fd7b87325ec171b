// SPDX-License-Identifier: MIT
#include "client/lib/source.h"

#include "client/lib/caveats.h"
#include "client/lib/moment.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MEMORY_SECONDS 86400
/* A span that starts this little before the daemon's memory is only rounded differently. */
#define SLACK_SECONDS 1
/* A screen that refreshes must not wait for a stalled disk every time. */
#define RETRY_MS 30000

/* The installed archive is the past of the installed daemon, and of no other. */
static const char *archive_of(const char *socket_path)
{
	const char *named = getenv("IOLENS_ARCHIVE");

	if (named)
		return *named ? named : NULL;
	return text_equal(socket_path, DEFAULT_SOCKET) ? DEFAULT_ARCHIVE : NULL;
}

struct source *source_new(const char *socket_path, const char *from, int timeout_ms)
{
	struct source *source = xcalloc(1, sizeof(*source));

	source->socket_path = socket_path;
	source->from = from;
	source->caveats = cJSON_CreateArray();
	source->widened = cJSON_CreateObject();
	if (from) {
		source->files = connection_to_files(from, NULL, timeout_ms);
		return source;
	}
	source->daemon = connection_new(socket_path, timeout_ms);
	source->archive = archive_of(socket_path);
	if (source->archive)
		source->files = connection_to_files(source->archive, socket_path, timeout_ms);
	return source;
}

void source_free(struct source *source)
{
	if (!source)
		return;
	connection_free(source->daemon);
	connection_free(source->files);
	cJSON_Delete(source->files_status);
	cJSON_Delete(source->caveats);
	cJSON_Delete(source->widened);
	free(source->trouble);
	free(source);
}

const cJSON *source_open(struct source *source, struct failure *failure)
{
	cJSON_Delete(source->files_status);
	source->files_status = connection_call(source->files, "status", NULL, failure);
	return source->files_status;
}

static bool has_default_window(const char *method)
{
	static const char *const methods[] = { "query", "slow",  "why",      "profile",
					       "diff",  "files", "processes" };

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (text_equal(method, methods[i]))
			return true;
	return false;
}

/* The running totals, and what is stuck now, are about no span. */
static struct time_span span_of(const struct request *request, double now)
{
	const cJSON *params = request->params;
	double window = json_number(params, "window");
	double start = json_number(params, "start"), end = json_number(params, "end");
	bool is_given = json_field(params, "window") || !isnan(start) || !isnan(end);

	if (json_text(params, "window") || (!is_given && !has_default_window(request->method)))
		return (struct time_span){ 0 };
	if (isnan(end))
		end = isnan(start + window) ? now : start + window;
	if (isnan(start))
		start = end - (isnan(window) ? DEFAULT_WINDOW_SECONDS : window);
	return (struct time_span){ start, end };
}

static struct time_span span_union(struct time_span a, struct time_span b)
{
	if (a.end <= 0 || b.end <= 0)
		return a.end > 0 ? a : b;
	return (struct time_span){ a.start < b.start ? a.start : b.start,
				   a.end > b.end ? a.end : b.end };
}

struct time_span requests_span(const struct request *requests, size_t count)
{
	struct time_span span = { 0 };
	double now = unix_now();

	for (size_t i = 0; i < count; i++)
		span = span_union(span, span_of(&requests[i], now));
	return span;
}

double status_history_start(const cJSON *status)
{
	double started = json_number(status, "started");
	double day_ago = json_number(status, "time") - MEMORY_SECONDS;

	if (json_field(status, "recording"))
		return json_number(json_field(status, "recording"), "start");
	if (json_field(status, "history_start"))
		return json_number(status, "history_start");
	return started > day_ago ? started : day_ago;
}

static bool begins_before_memory(struct source *source, struct time_span span)
{
	struct failure failure = { 0 };
	cJSON *status = connection_call(source->daemon, "status", NULL, &failure);

	source->memory_start = status_history_start(status);
	cJSON_Delete(status);
	failure_clear(&failure);
	return span.start < source->memory_start - SLACK_SECONDS;
}

void source_give_up_archive(struct source *source, const char *reason)
{
	cJSON_Delete(source->files_status);
	source->files_status = NULL;
	source->retry_ms = monotonic_ms() + RETRY_MS;
	free(source->trouble);
	source->trouble = xasprintf("the archive is left out: %s", reason);
	caveat_add(source->caveats, "%s", source->trouble);
}

static void open_archive(struct source *source)
{
	struct failure failure = { 0 };

	free(source->trouble);
	source->trouble = NULL;
	source->retry_ms = monotonic_ms() + RETRY_MS;
	if (!access(source->archive, R_OK | X_OK))
		source_open(source, &failure);
	else if (errno == EACCES)
		failure_set(&failure, FAILURE_NO_ACCESS,
			    "you may not read %s; use sudo, or unless it is private, join the "
			    "group iolens",
			    source->archive);
	else if (errno != ENOENT)
		failure_set(&failure, FAILURE_NO_RECORDING, "%s: %s", source->archive,
			    strerror(errno));
	if (failure.code)
		source_give_up_archive(source, failure.message);
	failure_clear(&failure);
}

static bool archive_has_more(struct source *source, struct time_span span)
{
	if (source->may_be_stale && span.end > json_number(source->files_status, "time")) {
		connection_close(source->files);
		open_archive(source);
	} else if (!source->files_status && monotonic_ms() >= source->retry_ms) {
		open_archive(source);
	}
	source->may_be_stale = false;
	if (source->trouble)
		caveat_add(source->caveats, "%s", source->trouble);
	return status_history_start(source->files_status) < source->memory_start - SLACK_SECONDS;
}

struct connection *source_choose(struct source *source, struct time_span span)
{
	if (!source->from &&
	    !(source->archive && source->reads_archive && span.end > 0 &&
	      begins_before_memory(source, span) && archive_has_more(source, span)))
		return source->daemon;
	if (!source->has_read_files && !source->is_silent)
		source_announce(source);
	source->has_read_files = true;
	source->asked = span_union(source->asked, span);
	return source->files;
}

void source_forget_questions(struct source *source)
{
	cJSON_Delete(source->caveats);
	source->caveats = cJSON_CreateArray();
	source->has_read_files = false;
	source->asked = (struct time_span){ 0 };
}
