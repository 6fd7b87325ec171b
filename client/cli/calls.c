// SPDX-License-Identifier: MIT
#include "client/cli/calls.h"

#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/moment.h"
#include "client/lib/text.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RESUBSCRIBE_MS 250

cJSON *call_params(const struct invocation *invocation)
{
	cJSON *params = ask_params(invocation);

	if (invocation_option(invocation, "redact"))
		cJSON_AddTrueToObject(params, "redact");
	return params;
}

static bool subscribe(struct connection *connection, const char *topic, cJSON *params,
		      struct failure *failure)
{
	cJSON *subscription = cJSON_CreateObject();

	cJSON_AddStringToObject(subscription, "topic", topic);
	cJSON_AddItemReferenceToObject(subscription, "params", params);
	cJSON_Delete(connection_call(connection, "subscribe", subscription, failure));
	return !failure->code;
}

/* A daemon that has just started may not know the filesystem yet, so only a wrong request ends it.
 */
static void subscribe_again(struct connection *connection, const char *topic, cJSON *params,
			    struct failure *failure)
{
	double since = unix_now();
	int told = failure->code;

	print_warning("the daemon has gone; waiting for it to come back");
	do {
		if (failure->code != told && failure->code != FAILURE_NO_DAEMON) {
			print_warning("%s", failure->message);
			told = failure->code;
		}
		poll(NULL, 0, RESUBSCRIBE_MS);
	} while (!subscribe(connection, topic, params, failure) &&
		 failure->code != RPC_INVALID_PARAMS);
	if (!failure->code)
		print_warning("following again; nothing was heard from %s to %s",
			      format_clock(since).text, format_clock(unix_now()).text);
}

int follow_topic(const struct view *view, const char *topic, cJSON *params,
		 void (*print_start)(const struct view *view),
		 void (*print_result)(const struct view *view, const cJSON *result))
{
	struct connection *connection = view->invocation->connection;
	struct failure failure = { 0 };

	cJSON_DeleteItemFromObject(params, "window");
	source_finish(view->invocation->source);
	if (subscribe(connection, topic, params, &failure))
		print_start(view);
	while (!failure.code && fflush(stdout) == 0) {
		cJSON *notification = connection_notification(connection, -1, &failure);
		const char *problem = json_text(json_field(notification, "error"), "message");

		if (json_field(notification, "result"))
			print_result(view, json_field(notification, "result"));
		else if (problem)
			print_warning("%s", problem);
		cJSON_Delete(notification);
		/* Another run of the daemon gives an fsid to another filesystem. */
		if (failure.code == FAILURE_NO_DAEMON && !params_use_labels(params, "fsid"))
			subscribe_again(connection, topic, params, &failure);
	}
	int status = failure.code ? invocation_fail(view->invocation, &failure) : EXIT_NO_ANSWER;

	failure_clear(&failure);
	return status;
}

void print_csv_heading(const char *const *fields)
{
	for (; *fields; fields++) {
		const char *dot = strchr(*fields, '.');

		/* A cause's name speaks for itself. */
		if (dot && strncmp(*fields, "causes.", strlen("causes.")) != 0)
			printf("%.*s_", (int)(dot - *fields), *fields);
		printf("%s%c", dot ? dot + 1 : *fields, fields[1] ? ',' : '\n');
	}
}

static const cJSON *field_at(const cJSON *object, const char *path)
{
	const char *dot = strchr(path, '.');
	char outer[32];

	if (!dot)
		return json_field(object, path);
	snprintf(outer, sizeof(outer), "%.*s", (int)(dot - path), path);
	return json_field(json_field(object, outer), dot + 1);
}

void print_csv_row(const char *const *fields, const cJSON *object)
{
	for (; *fields; fields++) {
		const cJSON *value = field_at(object, *fields);

		if (cJSON_IsString(value)) {
			char *text = text_csv(value->valuestring);

			fputs(text, stdout);
			free(text);
		} else if (cJSON_IsNumber(value)) {
			fputs(json_number_text(value), stdout);
		} else if (cJSON_IsBool(value)) {
			fputs(cJSON_IsTrue(value) ? "true" : "false", stdout);
		}
		putchar(fields[1] ? ',' : '\n');
	}
}

void print_csv_list(const char *const *fields, const cJSON *list)
{
	const cJSON *object;

	print_csv_heading(fields);
	cJSON_ArrayForEach (object, list)
		print_csv_row(fields, object);
}

const char *digits_of(const cJSON *object, const char *field)
{
	const cJSON *value = json_field(object, field);

	return cJSON_IsNumber(value) ? json_number_text(value) : NULL;
}

const char *call_file(const cJSON *call)
{
	return cJSON_IsTrue(json_field(call, "redacted")) ? "(hidden)" : json_text(call, "path");
}

void shed_call_columns(struct table *table, const cJSON *calls)
{
	const char *spare[] = { "inode", "cgroup", NULL, NULL, NULL };
	bool has_error = false, lacks_path = false;
	size_t count = 2;
	const cJSON *call;

	cJSON_ArrayForEach (call, calls) {
		has_error |= json_field(call, "error") != NULL;
		lacks_path |=
			!json_field(call, "path") || cJSON_IsTrue(json_field(call, "path_cut"));
	}
	if (!lacks_path)
		spare[count++] = "mount";
	if (!has_error)
		spare[count] = "result";
	table_shed_columns(table, spare);
}

void note_holder(struct table *table, const cJSON *call)
{
	char *holder = describe_holder(call);

	if (holder)
		table_note(table, "  %s", holder);
	free(holder);
}

void warn_about_calls(struct view *view, const cJSON *result)
{
	double covered = json_number(result, "covered");
	double length = json_number(result, "end") - json_number(result, "start");
	const cJSON *call;

	/* The last second is not in the history yet, though its calls are in the list. */
	if (covered + 2 < 0.95 * length)
		caveat_add(view->caveats, "only %s of that span was measured",
			   format_span(covered).text);
	if (cJSON_IsTrue(json_field(result, "thinned")))
		caveat_add(view->caveats, "older calls may be missing: of each filesystem and app, "
					  "only the longest were kept");
	if (json_number(result, "undecided") > 0)
		caveat_add(
			view->caveats,
			"%s more may match: their paths or pids are unknown, or shown to root only",
			digits_of(result, "undecided"));
	cJSON_ArrayForEach (call, json_field(result, "calls"))
		if (cJSON_IsTrue(json_field(call, "redacted")) &&
		    !invocation_option(view->invocation, "redact"))
			caveat_add(view->caveats,
				   "paths and pids of other users' calls are shown to root only");
}
