// SPDX-License-Identifier: MIT
/* iolens line: a template filled in with one round trip, for prompts and status bars. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/range.h"
#include "client/lib/template.h"
#include "client/lib/text.h"

#include <stdio.h>
#include <string.h>

#define LINE_TIMEOUT_MS 200

struct field {
	const struct template_field *text;
	const char *over;
	bool raw;
};

static const char *after_prefix(const char *word, const char *prefix)
{
	return strncmp(word, prefix, strlen(prefix)) ? NULL : word + strlen(prefix);
}

static bool set_window(cJSON *params, const char *span)
{
	uint64_t ns;

	cJSON_DeleteItemFromObject(params, "window");
	if (text_equal(span, "total"))
		return cJSON_AddStringToObject(params, "window", span);
	return parse_duration(span, NS_PER_SECOND, &ns) &&
	       cJSON_AddNumberToObject(params, "window", (double)ns / NS_PER_SECOND);
}

static bool read_field_word(struct field *field, cJSON *params, cJSON *own, const char *word)
{
	const char *window = after_prefix(word, "window="), *over = after_prefix(word, "over=");
	double value;

	if (text_equal(word, "raw")) {
		field->raw = true;
		return true;
	}
	if (window)
		return set_window(params, window);
	if (!over)
		return filter_add(cJSON_GetObjectItem(own, "where"),
				  cJSON_GetObjectItem(own, "not"), word);
	field->over = over;
	return guess_threshold(over, &value) && cJSON_AddNumberToObject(params, "over", value);
}

/* A field's own filters replace the command line's on the same labels. */
static void merge_filters(cJSON *params, const cJSON *own)
{
	const cJSON *filters, *filter;

	cJSON_ArrayForEach (filters, own)
		cJSON_ArrayForEach (filter, filters)
			filter_drop_labels(params, filter->string);
	cJSON_ArrayForEach (filters, own) {
		cJSON *merged = cJSON_GetObjectItem(params, filters->string);

		cJSON_ArrayForEach (filter, filters) {
			if (!merged)
				merged = cJSON_AddObjectToObject(params, filters->string);
			cJSON_AddItemToObject(merged, filter->string,
					      cJSON_Duplicate(filter, true));
		}
	}
}

static int prepare(const struct invocation *invocation, struct field *field,
		   struct request *request)
{
	const struct template_field *text = field->text;
	cJSON *own = cJSON_CreateObject();
	int status = 0;

	cJSON_AddObjectToObject(own, "where");
	cJSON_AddObjectToObject(own, "not");
	request->method = "query";
	request->params = ask_query_params(invocation, text->words[0], NULL);
	for (size_t i = 2; i < text->word_count && !status; i++)
		if (!read_field_word(field, request->params, own, text->words[i]))
			status = usage_error(invocation,
					     "\"%s\" in a field is not a filter, window=SPAN, "
					     "over=VALUE or raw",
					     text->words[i]);
	merge_filters(request->params, own);
	cJSON_Delete(own);
	return status;
}

/* Leaves a failure in the request when there is nothing to show. */
static void print_field(const struct field *field, struct request *request, const char *placeholder)
{
	const cJSON *result = request->result, *row = first_row(result);
	const char *stat = field->text->words[1];
	const char *digits = json_number_text(json_field(row, stat));

	if (result && !check_stat(result, stat, &request->failure) && field->over &&
	    !threshold_has_unit(field->over, json_text(result, "unit")))
		failure_set(&request->failure, FAILURE_USAGE, "%s is in %s, which over=%s is not",
			    field->text->words[0], json_text(result, "unit"), field->over);
	if (request->failure.code || !was_measured(result))
		fputs(placeholder, stdout);
	else if (field->raw)
		fputs(digits ? digits : "null", stdout);
	else
		fputs(format_stat(result, row, stat).text, stdout);
}

/* The template is the user's own text, so escape sequences in it are meant. */
static int fill_in(struct invocation *invocation, const struct line_template *line)
{
	const char *placeholder = invocation_option(invocation, "placeholder");
	struct field fields[TEMPLATE_MOST_FIELDS] = { 0 };
	struct request requests[TEMPLATE_MOST_FIELDS] = { 0 };
	int status = 0;

	for (size_t i = 0; i < line->field_count && !status; i++) {
		fields[i].text = &line->fields[i];
		status = prepare(invocation, &fields[i], &requests[i]);
	}
	if (!status) {
		ask_batch(invocation, requests, line->field_count);
		for (size_t i = 0; i < line->field_count; i++) {
			fputs(line->fields[i].before, stdout);
			print_field(&fields[i], &requests[i], placeholder ? placeholder : "?");
		}
		puts(line->tail);
	}
	for (size_t i = 0; i < line->field_count && !status; i++)
		if (requests[i].failure.code)
			status = invocation_fail(invocation, &requests[i].failure);
	requests_clear(requests, line->field_count);
	return status;
}

static int run_line(struct invocation *invocation)
{
	struct line_template line;
	const char *fault = template_parse(&line, invocation->words[0]);
	int status = fault ? usage_error(invocation, "in the template, %s", fault)
			   : fill_in(invocation, &line);

	template_clear(&line);
	return status;
}

static const struct command_option options[] = {
	{ "placeholder", "TEXT", "shown for what cannot be answered (default ?)" },
	{ 0 },
};

const struct command line_command = {
	.name = "line",
	.synopsis = "TEMPLATE [FILTER...]",
	.summary = "Fill in a line of text, for a prompt or a status bar",
	.details =
		"Each {METRIC STAT [FILTER...]} becomes a figure, or - when there is no data. A\n"
		"field also takes window=SPAN, over=VALUE, and raw for base units. Quotes protect\n"
		"spaces in a field, and {{ and }} are braces. It waits for 200ms unless given\n"
		"--timeout, and prints the line even when it cannot answer.\n",
	.examples = "  iolens line 'fsync {fs.latency p99 op=fsync}'\n"
		    "  iolens line 'r {fs.bytes rate op=read} w {fs.bytes rate op=write}' /home\n",
	.options = options,
	.takes = TAKES_ALL & ~TAKES_JSON,
	.word_count = 1,
	.timeout_ms = LINE_TIMEOUT_MS,
	.for_scripts = true,
	.run = run_line,
};
