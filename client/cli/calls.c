// SPDX-License-Identifier: MIT
#include "client/cli/calls.h"

#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/format.h"
#include "client/lib/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cJSON *call_params(const struct invocation *invocation)
{
	cJSON *params = ask_params(invocation);

	if (invocation_option(invocation, "redact"))
		cJSON_AddTrueToObject(params, "redact");
	return params;
}

int follow_topic(const struct view *view, const char *topic, cJSON *params,
		 void (*print_start)(const struct view *view),
		 void (*print_result)(const struct view *view, const cJSON *result))
{
	struct connection *connection = view->invocation->connection;
	cJSON *subscription = cJSON_CreateObject();
	struct failure failure = { 0 };

	cJSON_DeleteItemFromObject(params, "window");
	cJSON_AddStringToObject(subscription, "topic", topic);
	cJSON_AddItemReferenceToObject(subscription, "params", params);
	cJSON_Delete(connection_call(connection, "subscribe", subscription, &failure));
	if (!failure.code)
		print_start(view);
	while (!failure.code && fflush(stdout) == 0) {
		cJSON *notification = connection_notification(connection, -1, &failure);
		const char *problem = json_text(json_field(notification, "error"), "message");

		if (json_field(notification, "result"))
			print_result(view, json_field(notification, "result"));
		else if (problem)
			print_warning("%s", problem);
		cJSON_Delete(notification);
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
	cJSON_ArrayForEach (call, json_field(result, "calls"))
		if (cJSON_IsTrue(json_field(call, "redacted")) &&
		    !invocation_option(view->invocation, "redact"))
			caveat_add(view->caveats,
				   "paths and pids of other users' calls are shown to root only");
}
