// SPDX-License-Identifier: MIT
/* iolens hist: a histogram as bars, one for each power of two. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/bins.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/index.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BAR_WIDTH 40
#define SIGNAL_POLL_MS 200

struct bars {
	cJSON *labels;
	uint64_t count, sum;
	struct bins bins;
};

/* One answer, or many ticks added up. */
struct tally {
	cJSON *result; /* the first answer, with the span and the losses of all */
	struct bars **rows;
	size_t row_count;
	struct index by_labels;
};

static uint64_t whole_number(const cJSON *object, const char *name)
{
	const char *digits = json_number_text(json_field(object, name));

	return digits ? strtoull(digits, NULL, 10) : 0;
}

static struct bars *find_bars(struct tally *tally, const cJSON *labels)
{
	char *key = json_print_exact(labels);
	struct bars *bars = index_get(&tally->by_labels, key);

	if (!bars) {
		bars = xcalloc(1, sizeof(*bars));
		bars->labels = cJSON_Duplicate(labels, true);
		tally->rows =
			xreallocarray(tally->rows, tally->row_count + 1, sizeof(struct bars *));
		tally->rows[tally->row_count++] = bars;
		index_put(&tally->by_labels, key, bars);
	}
	free(key);
	return bars;
}

static void set_number(cJSON *object, const char *name, double value)
{
	cJSON_ReplaceItemInObjectCaseSensitive(object, name, cJSON_CreateNumber(value));
}

static void tally_add(struct tally *tally, const cJSON *result)
{
	static const char *const sums[] = { "covered", "lost", "unattributed", "gap" };
	const cJSON *row;

	if (tally->result) {
		for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
			set_number(tally->result, sums[i],
				   json_number(tally->result, sums[i]) +
					   json_number(result, sums[i]));
		set_number(tally->result, "end", json_number(result, "end"));
	} else {
		tally->result = cJSON_Duplicate(result, true);
	}
	cJSON_ArrayForEach (row, json_field(result, "rows")) {
		struct bars *bars = find_bars(tally, json_field(row, "labels"));

		bars->count += whole_number(row, "count");
		bars->sum += whole_number(row, "sum");
		bins_add(&bars->bins, row);
	}
}

static void tally_clear(struct tally *tally)
{
	for (size_t i = 0; i < tally->row_count; i++) {
		cJSON_Delete(tally->rows[i]->labels);
		free(tally->rows[i]);
	}
	index_clear(&tally->by_labels);
	free(tally->rows);
	cJSON_Delete(tally->result);
}

static void print_bars(const struct bars *bars, const char *unit)
{
	int first = BIN_COUNT, last = -1;
	uint64_t tallest = 0;

	for (int bin = 0; bin < BIN_COUNT; bin++) {
		if (!bars->bins.counts[bin])
			continue;
		first = bin < first ? bin : first;
		last = bin;
		tallest = bars->bins.counts[bin] > tallest ? bars->bins.counts[bin] : tallest;
	}
	int digits = snprintf(NULL, 0, "%" PRIu64, tallest);

	digits = digits < 8 ? 8 : digits;
	print_line(STYLE_HEADING, "%10s -> %-8s : %*s  distribution", "above", "up to", digits,
		   "count");
	for (int bin = first; bin <= last; bin++) {
		uint64_t count = bars->bins.counts[bin];
		int stars = (int)((double)count / (double)tallest * BAR_WIDTH);
		char bar[BAR_WIDTH + 1] = "";

		/* The rare slow calls are what one is looking for. */
		memset(bar, '*', count && !stars ? 1 : (size_t)stars);
		printf("%10s -> %-8s : %*" PRIu64 " |%-*s|\n",
		       bin ? format_value(bin_edge(bin - 1), unit).text : "",
		       format_value(bin_edge(bin), unit).text, digits, count, BAR_WIDTH, bar);
	}
	printf("count %" PRIu64 ", mean %s\n", bars->count,
	       format_value((double)bars->sum / (double)bars->count, unit).text);
}

static void print_chart(struct view *view, const struct tally *tally)
{
	char *filters = filter_describe(view->requests->params);
	bool any = false;

	view->has_printed = view->has_named_filesystems = false;
	view_heading(view, tally->result, "%s%s%s", view->invocation->words[0], *filters ? " " : "",
		     filters);
	free(filters);
	for (size_t i = 0; i < tally->row_count; i++) {
		const cJSON *label;

		if (!tally->rows[i]->count)
			continue;
		any = true;
		putchar('\n');
		cJSON_ArrayForEach (label, tally->rows[i]->labels)
			print_text(STYLE_HEADING, "%s=%s%s", label->string, label->valuestring,
				   label->next ? " " : "");
		if (cJSON_GetArraySize(tally->rows[i]->labels))
			print_line(STYLE_PLAIN, "%s", "");
		print_bars(tally->rows[i], json_text(tally->result, "unit"));
	}
	if (!any)
		puts(view_empty_text(tally->result, "Nothing happened."));
}

static void print_csv(const struct view *view, const struct tally *tally)
{
	struct table *table = table_new_as(true);
	const cJSON *by = json_field(view->requests->params, "by"), *label;

	table_label_columns(table, view->requests->params);
	table_columns(table, ALIGN_RIGHT, "up_to", "count", NULL);
	for (size_t i = 0; i < tally->row_count; i++) {
		const struct bars *bars = tally->rows[i];

		for (int bin = 0; bin < BIN_COUNT; bin++) {
			if (!bars->bins.counts[bin])
				continue;
			cJSON_ArrayForEach (label, by)
				table_text(table, json_text(bars->labels, label->valuestring));
			table_value(table, bin_edge(bin), "count");
			table_format(table, "%" PRIu64, bars->bins.counts[bin]);
		}
	}
	table_finish(table, NULL);
}

static void print_tally(struct view *view, const struct tally *tally)
{
	if (view_is_csv(view))
		print_csv(view, tally);
	else
		print_chart(view, tally);
	caveats_of_counting(view->caveats, view->requests->params, tally->result);
	caveats_of_scope(view->caveats, view->requests->params, tally->result);
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal_number)
{
	interrupted = 1;
}

static int subscribe(struct view *view, struct failure *failure)
{
	cJSON *params = cJSON_CreateObject();

	cJSON_AddItemReferenceToObject(params, "params", view->requests->params);

	cJSON *answer = connection_call(view->invocation->connection, "subscribe", params, failure);

	cJSON_Delete(answer);
	return answer ? 0 : -1;
}

/* A signal does not end the wait: the calls of the last second come with the next tick. */
static cJSON *next_tick(const struct invocation *invocation, struct failure *failure)
{
	int64_t deadline = monotonic_ms() + invocation->timeout_ms + 1000;
	cJSON *tick = NULL;

	while (!tick && !failure->code) {
		tick = connection_notification(invocation->connection, SIGNAL_POLL_MS, failure);
		if (!tick && !failure->code && monotonic_ms() > deadline)
			failure_set(
				failure, FAILURE_TIMEOUT,
				"the daemon has stopped sending: see `systemctl status iolens`");
	}
	const cJSON *error = json_field(tick, "error");

	if (error)
		failure_set(failure, RPC_NOT_MEASURED, "%s", json_text(error, "message"));
	return tick;
}

static int count_live(struct view *view, struct tally *tally)
{
	const struct invocation *invocation = view->invocation;
	struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESETHAND };
	bool redraw = output_is_terminal() && !view_is_csv(view);
	struct failure failure = { 0 };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* The first tick began before this command did. */
	if (!subscribe(view, &failure))
		cJSON_Delete(next_tick(invocation, &failure));
	if (!failure.code)
		fprintf(stderr, "Counting %s. Ctrl-C ends it.\n", invocation->words[0]);
	for (bool last = false; !last && !failure.code;) {
		cJSON *tick = next_tick(invocation, &failure);

		last = interrupted;
		if (json_field(tick, "result"))
			tally_add(tally, json_field(tick, "result"));
		cJSON_Delete(tick);
		if (redraw && tally->result)
			fputs(CLEAR_SCREEN, stdout);
		if (redraw && !last && !failure.code) {
			print_chart(view, tally);
			print_line(STYLE_DIM, "Ctrl-C ends it.");
			fflush(stdout);
		}
	}
	/* What was counted is the whole span. */
	cJSON_AddStringToObject(view->requests->params, "window", "total");
	if (tally->result)
		print_tally(view, tally);

	int status = failure.code ? invocation_fail(invocation, &failure) : EXIT_ANSWERED;

	failure_clear(&failure);
	return status;
}

static int run_hist(struct invocation *invocation)
{
	bool live = invocation_option(invocation, "live");
	struct tally tally = { 0 };
	struct view view;

	if (live && (invocation->json || invocation->watch_ms || invocation->start ||
		     invocation->end || invocation_option(invocation, "window")))
		return usage_error(invocation, "--live counts from now on, and does not go with "
					       "--window, --start, --end, --watch or --json");
	view_init(&view, invocation);

	struct request *query =
		view_query(&view, invocation->words[0], invocation_option(invocation, "by"));

	cJSON_AddTrueToObject(query->params, "buckets");

	int status = view_ask(&view, query);

	if (status)
		return view_finish(&view, status);
	if (live) {
		status = count_live(&view, &tally);
	} else if (invocation->json) {
		print_json(query->result);
	} else {
		tally_add(&tally, query->result);
		print_tally(&view, &tally);
	}
	tally_clear(&tally);
	return view_finish(&view, status);
}

static const struct command_option options[] = {
	{ "by", "LABELS", "a histogram for each value of these labels" },
	{ "live", NULL, "count from now until Ctrl-C" },
	CSV_OPTION,
	{ 0 },
};

const struct command hist_command = {
	.name = "hist",
	.synopsis = "METRIC [FILTER...]",
	.summary = "Draw a histogram, with a bar for each power of two",
	.examples = "  iolens hist fs.latency mount=/data --by op\n"
		    "  iolens hist block.size disk=sda --window 1h\n"
		    "  iolens hist runq.latency app=postgres --live\n",
	.options = options,
	.takes = TAKES_ALL,
	.word_count = 1,
	.run = run_hist,
};
