// SPDX-License-Identifier: MIT
#include "client/cli/view.h"

#include "client/cli/past_filesystems.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/range.h"
#include "client/lib/text.h"
#include "proto/likeness.h"
#include "proto/memory.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Those on no known filesystem may come first. */
#define UNTIMED_WAITS_ASKED 20
#define WAIT_WORTH_A_WARNING_NS 100e6

void view_init(struct view *view, struct invocation *invocation)
{
	*view = (struct view){ .invocation = invocation, .caveats = cJSON_CreateArray() };
}

struct request *view_add(struct view *view, const char *name, const char *method, cJSON *params)
{
	assert(view->count < VIEW_MOST_REQUESTS);
	view->names[view->count] = name;
	view->requests[view->count] = (struct request){ .method = method, .params = params };
	return &view->requests[view->count++];
}

struct request *view_query(struct view *view, const char *metric, const char *by)
{
	return view_add(view, metric, "query", ask_query_params(view->invocation, metric, by));
}

struct request *view_mounts(struct view *view, const struct request *question)
{
	return view_add(view, "mounts", "mounts",
			view->invocation->json ? NULL : ask_mounts_params(question->params));
}

void view_check_names(struct view *view)
{
	cJSON *params = ask_params(view->invocation);

	filter_keep_labels(params, WHO_LABELS);
	if (params_use_labels(params, WHO_LABELS))
		view_add(view, "stuck", "stuck", params);
	else
		cJSON_Delete(params);
}

int view_ask(struct view *view, const struct request *needed)
{
	if (view->invocation->json && view_is_csv(view))
		return usage_error(view->invocation, "give --json or --csv, not both");
	ask_batch(view->invocation, view->requests, view->count);
	return needed->result ? 0 : invocation_fail(view->invocation, &needed->failure);
}

void view_print_json(const struct view *view)
{
	cJSON *all = cJSON_CreateObject();

	for (size_t i = 0; i < view->count; i++) {
		const struct request *request = &view->requests[i];

		if (request->result) {
			cJSON_AddItemReferenceToObject(all, view->names[i], request->result);
			continue;
		}
		cJSON *error = cJSON_AddObjectToObject(cJSON_AddObjectToObject(all, view->names[i]),
						       "error");

		cJSON_AddNumberToObject(error, "code", request->failure.code);
		cJSON_AddStringToObject(error, "message", request->failure.message);
	}
	print_json(all);
	cJSON_Delete(all);
}

void view_warn(struct view *view, const struct request *query)
{
	if (!query->result || view->invocation->json)
		return;
	caveats_of_counting(view->caveats, query->params, query->result);
	(view->has_untimed_waits ? caveats_of_main_scope
				 : caveats_of_scope)(view->caveats, query->params, query->result);
	if (cJSON_IsTrue(json_field(query->result, "truncated")))
		caveat_add(view->caveats, "there are more rows: raise --limit to see them");
}

struct request *view_untimed_waits(struct view *view)
{
	struct request *waits = view_query(view, "wait.latency", "mount,call");

	view->has_untimed_waits = true;
	filter_keep_labels(waits->params, FILESYSTEM_LABELS "," WHO_LABELS);
	cJSON_AddStringToObject(waits->params, "sort", "max");
	cJSON_AddNumberToObject(waits->params, "limit", UNTIMED_WAITS_ASKED);
	return waits;
}

void view_warn_untimed(struct view *view, const struct request *query, const struct request *waits)
{
	const cJSON *row;

	if (!cJSON_GetArraySize(json_field(query->result, "unmeasured")))
		return;
	if (!was_measured(waits->result))
		caveats_of_scope(view->caveats, NULL, query->result);
	cJSON_ArrayForEach (row, json_field(waits->result, "rows")) {
		if (!*row_label(row, "mount") || json_number(row, "max") < WAIT_WORTH_A_WARNING_NS)
			continue;
		caveat_add(view->caveats,
			   "%s on %s was blocked for up to %s, and no hook here times it: see "
			   "`iolens waits`",
			   row_label(row, "call"), row_label(row, "mount"),
			   format_stat(waits->result, row, "max").text);
		return;
	}
}

int view_finish(struct view *view, int status)
{
	caveats_finish(view->caveats);
	requests_clear(view->requests, view->count);
	return status;
}

bool view_is_csv(const struct view *view)
{
	return invocation_option(view->invocation, "csv");
}

void view_heading(struct view *view, const cJSON *result, const char *format, ...)
{
	double start = json_number(result, "start"), end = json_number(result, "end");
	va_list args;

	if (view_is_csv(view))
		return;
	va_start(args, format);
	char *text = text_vformat(format, args);
	va_end(args);
	if (view->has_printed)
		putchar('\n');
	view->has_printed = true;
	print_text(STYLE_HEADING, "%s", text);
	if (result)
		print_text(STYLE_PLAIN, ", %s to %s", format_clock(start).text,
			   format_clock(end).text);
	print_line(STYLE_PLAIN, "%s", "");
	free(text);
	view_print_subject(view, result);
}

char *with_filters(const cJSON *params)
{
	char *filters = filter_describe(params);
	char *text = xasprintf("%s%s", *filters ? " with " : "", filters);

	free(filters);
	return text;
}

void view_print_subject(struct view *view, const cJSON *result)
{
	cJSON *widened = view->invocation->source->widened;

	for (; widened->child; cJSON_DeleteItemFromArray(widened, 0))
		print_line(STYLE_DIM, "%s stands for its whole filesystem, %s.%s%s",
			   widened->child->string, widened->child->valuestring,
			   view->narrower ? " " : "", view->narrower ? view->narrower : "");
	/* One line a view: its other answers are about the same filesystems. */
	if (!view->has_named_filesystems)
		view->has_named_filesystems = print_past_filesystems(result);
}

bool view_explain(const struct request *request)
{
	if (!request->result)
		print_line(STYLE_WARNING, "%s", request->failure.message);
	return request->result;
}

const char *view_empty_text(const cJSON *result, const char *idle)
{
	return was_measured(result) ? idle : "Not measured in that span.";
}

int add_query_options(const struct invocation *invocation, cJSON *params)
{
	const char *sort = invocation_option(invocation, "sort");
	const char *limit = invocation_option(invocation, "limit");
	const char *over = invocation_option(invocation, "over");
	double value;

	if (sort) {
		cJSON_DeleteItemFromObject(params, "sort");
		cJSON_AddStringToObject(params, "sort", sort);
	}
	if (limit) {
		if (!parse_threshold(limit, "count", &value) || value < 1)
			return usage_error(invocation, "--limit takes a number of rows, not \"%s\"",
					   limit);
		cJSON_DeleteItemFromObject(params, "limit");
		cJSON_AddNumberToObject(params, "limit", value);
	}
	if (over) {
		if (!guess_threshold(over, &value))
			return usage_error(invocation,
					   "--over takes a value such as 10ms or 64K, not \"%s\"",
					   over);
		cJSON_AddNumberToObject(params, "over", value);
	}
	return 0;
}

int check_over_unit(const struct invocation *invocation, const struct request *query)
{
	const char *over = invocation_option(invocation, "over");
	const char *unit = json_text(query->result, "unit");

	if (!over || threshold_has_unit(over, unit))
		return 0;
	return usage_error(invocation, "%s is in %s, which --over %s is not",
			   json_text(query->result, "metric"), unit, over);
}

int refuse_metric(const struct invocation *invocation, const cJSON *catalogue, const char *name)
{
	struct guesses guesses = { .typed = name };
	const cJSON *metric;

	cJSON_ArrayForEach (metric, json_field(catalogue, "metrics"))
		guesses_consider(&guesses, json_text(metric, "name"));

	char *question = guesses_question(&guesses, "");
	int status = usage_error(invocation, "unknown metric \"%s\": `iolens metrics` lists them%s",
				 name, question);

	free(question);
	guesses_clear(&guesses);
	return status;
}

int check_stat(const cJSON *result, const char *stat, struct failure *failure)
{
	const cJSON *field;
	char *valid = NULL;

	cJSON_ArrayForEach (field, first_row(result)) {
		if (!cJSON_IsNumber(field) && !cJSON_IsNull(field))
			continue;
		if (text_equal(field->string, stat))
			break;
		text_append(&valid, "%s%s", valid ? ", " : "", field->string);
	}
	if (!field)
		failure_set(failure, FAILURE_USAGE, "%s has no \"%s\": use one of %s%s",
			    json_text(result, "metric"), stat, valid ? valid : "none",
			    strncmp(stat, "over", 4) ? "" : ", or say what it is over");
	free(valid);
	return field ? 0 : -1;
}
