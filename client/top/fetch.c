// SPDX-License-Identifier: MIT
/* Asks a question of the daemon. This runs in a thread of its own, so it may join no answers. */
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/filter.h"
#include "client/lib/index.h"
#include "client/lib/offer.h"
#include "client/lib/text.h"
#include "client/top/question.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/names.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Only these get figures and a chart, however many there are. */
#define MOST_NAMES 200
#define ROWS_RANKED 600
#define ROWS_SEARCHED 20000
#define MOST_MOUNTS_SEARCHED 500

struct fetch {
	struct invocation *invocation;
	const struct question *question;
	struct answers *answers;
	size_t asked;  /* the requests before this have their answers */
	cJSON *mounts; /* the patterns of the filesystems that the search names */
	struct request *rankings[PANE_COUNT][2];
};

static struct fetch fetch_begin(struct invocation *invocation, const struct question *question)
{
	struct answers *answers = xcalloc(1, sizeof(*answers));

	answers->question = question_copy(question);
	return (struct fetch){ invocation, question, .answers = answers };
}

static struct request *add_request(struct fetch *fetch, const char *method, cJSON *params)
{
	struct answers *answers = fetch->answers;

	assert(answers->count < MOST_REQUESTS);
	answers->requests[answers->count] = (struct request){ .method = method, .params = params };
	return &answers->requests[answers->count++];
}

static bool is_away(const struct failure *failure)
{
	return failure->code == FAILURE_NO_DAEMON || failure->code == FAILURE_TIMEOUT;
}

/* What has timed out once is not waited for again. */
static void ask_round(struct fetch *fetch)
{
	struct request *first = fetch->answers->requests, *end = first + fetch->answers->count;
	struct request *round = first + fetch->asked;

	if (fetch->asked && is_away(&round[-1].failure))
		for (struct request *request = round; request < end; request++)
			failure_set(&request->failure, round[-1].failure.code, "%s",
				    round[-1].failure.message);
	else if (round < end)
		ask_batch(fetch->invocation, round, (size_t)(end - round));
	fetch->asked = fetch->answers->count;
}

/* The invocation's own times are blank: the keys decide the span. */
static cJSON *with_span(const struct fetch *fetch, cJSON *params)
{
	cJSON_AddNumberToObject(params, "window", fetch->question->window);
	if (fetch->question->end > 0)
		cJSON_AddNumberToObject(params, "end", fetch->question->end);
	return params;
}

static void set_list(cJSON *params, const char *label, const cJSON *patterns)
{
	cJSON *where = cJSON_GetObjectItemCaseSensitive(params, "where");

	filter_drop_labels(params, label);
	cJSON_AddItemToObject(where ? where : cJSON_AddObjectToObject(params, "where"), label,
			      cJSON_Duplicate(patterns, true));
}

static void set_literal(cJSON *params, const char *label, const char *value)
{
	char *pattern = pattern_of_literal(value);

	filter_set(params, label, pattern);
	free(pattern);
}

static void add_literal(cJSON *patterns, const char *value)
{
	char *pattern = pattern_of_literal(value);

	cJSON_AddItemToArray(patterns, cJSON_CreateString(pattern));
	free(pattern);
}

static void narrow(const struct fetch *fetch, enum pane_id pane, cJSON *params)
{
	const char *op = fetch->question->op;
	bool is_disk = pane == PANE_DISKS;

	if (is_disk)
		filter_keep_labels(params, "mount");
	else if (fetch->answers->is_narrowed && pane != PANE_FILESYSTEMS)
		set_list(params, "mount", fetch->mounts);
	/* A disk sees only three of a filesystem's operations. */
	if (is_disk && text_equal(op, "fsync"))
		filter_set(params, "op", "flush");
	else if (op && (!is_disk || text_equal(op, "read") || text_equal(op, "write")))
		filter_set(params, "op", op);
}

/* Whether the key `o`, or else the command line, has picked an operation of fs.other_latency. */
static bool shows_other_ops(const struct fetch *fetch)
{
	const cJSON *given = cJSON_GetArrayItem(json_field(fetch->invocation->where, "op"), 0);
	const char *shown = fetch->question->op ? fetch->question->op : cJSON_GetStringValue(given);

	for (enum fs_op op = FIRST_OTHER_OP; op < OP_COUNT; op++)
		if (text_equal(shown, fs_op_names[op]))
			return true;
	return false;
}

static struct request *add_query(struct fetch *fetch, enum pane_id pane, const char *metric,
				 const char *by, const char *also_by)
{
	if (text_equal(metric, "fs.latency") && shows_other_ops(fetch))
		metric = "fs.other_latency";

	char *labels = xasprintf("%s,%s", by ? by : "", also_by ? also_by : "");
	cJSON *params = with_span(fetch, ask_query_params(fetch->invocation, metric, labels));

	free(labels);
	narrow(fetch, pane, params);
	return add_request(fetch, "query", params);
}

static void add_steps(const struct fetch *fetch, struct request *query)
{
	cJSON_AddNumberToObject(query->params, "step",
				ceil(fetch->question->window / fetch->question->steps));
}

static struct request *largest(struct request *request, const char *field, int limit)
{
	cJSON_AddStringToObject(request->params, "sort", field);
	cJSON_AddNumberToObject(request->params, "limit", limit);
	return request;
}

static bool is_searched(const struct fetch *fetch)
{
	return *fetch->question->search && !fetch->answers->is_narrowed;
}

/* Which apps or units are worth their figures. Those with the most calls fill up the list. */
static void add_rankings(struct fetch *fetch, enum pane_id id)
{
	const struct pane_kind *kind = &pane_kinds[id];
	enum column_id sort = fetch->question->sort;
	int limit = is_searched(fetch) ? ROWS_SEARCHED : ROWS_RANKED;
	struct request **rankings = fetch->rankings[id];

	if (sort == COLUMN_READ || sort == COLUMN_WRITE) {
		rankings[0] = largest(add_query(fetch, id, kind->bytes_metric, kind->label, NULL),
				      "sum", limit);
		filter_set(rankings[0]->params, "op", sort == COLUMN_READ ? "read" : "write");
	} else if (sort >= COLUMN_WAITED) {
		rankings[0] = largest(add_query(fetch, id, kind->latency_metric, kind->label,
						sort == COLUMN_P99 ? "op" : NULL),
				      sort == COLUMN_P99   ? "p99"
				      : sort == COLUMN_MAX ? "max"
							   : "sum",
				      limit);
	}
	rankings[1] = largest(add_query(fetch, id, kind->latency_metric, kind->label, NULL),
			      "count", limit);
}

/* Patterns. Release with cJSON_Delete(). */
static cJSON *choose_names(struct fetch *fetch, enum pane_id id)
{
	struct pane_answers *pane = &fetch->answers->panes[id];
	cJSON *names = cJSON_CreateArray();
	struct index chosen = { 0 };
	const cJSON *row;
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fetch->rankings[id]); i++) {
		const cJSON *result =
			fetch->rankings[id][i] ? fetch->rankings[id][i]->result : NULL;

		cJSON_ArrayForEach (row, json_field(result, "rows")) {
			const char *name = row_label(row, pane_kinds[id].label);

			if (index_get(&chosen, name) ||
			    (is_searched(fetch) && !strcasestr(name, fetch->question->search)))
				continue;
			if (count++ < MOST_NAMES)
				add_literal(names, name);
			index_put(&chosen, name, row);
		}
	}
	pane->has_more = count > MOST_NAMES ||
			 cJSON_IsTrue(json_field(fetch->rankings[id][1]->result, "truncated"));
	index_clear(&chosen);
	return names;
}

static void add_queried_pane(struct fetch *fetch, enum pane_id id)
{
	const struct pane_kind *kind = &pane_kinds[id];
	struct pane_answers *pane = &fetch->answers->panes[id];
	cJSON *names = fetch->rankings[id][1] ? choose_names(fetch, id) : NULL;

	if (names && !names->child) {
		pane->rows = fetch->rankings[id][1];
		cJSON_Delete(names);
		return;
	}
	pane->rows = add_query(fetch, id, kind->latency_metric, kind->label, "op");
	pane->bytes = add_query(fetch, id, kind->bytes_metric, kind->label, "op");
	add_steps(fetch, pane->rows);
	if (names && (pane->has_more || is_searched(fetch))) {
		set_list(pane->rows->params, kind->label, names);
		set_list(pane->bytes->params, kind->label, names);
	}
	cJSON_Delete(names);
	if (id != PANE_DISKS)
		return;
	pane->owners =
		largest(add_query(fetch, id, "block.bytes", "disk", "app"), "sum", ROWS_RANKED);
	pane->busy = add_query(fetch, id, "block.busy", "disk", NULL);
	filter_drop_labels(pane->busy->params, "op");
}

static void add_listed_pane(struct fetch *fetch, enum pane_id id)
{
	static const char *const fields[SORTED_COLUMNS] = {
		"time", "calls", "read_bytes", "write_bytes", "time", "time", "longest",
	};
	cJSON *params = with_span(fetch, ask_params(fetch->invocation));

	narrow(fetch, id, params);
	filter_drop_labels(params, "op,io");
	fetch->answers->panes[id].rows = largest(add_request(fetch, pane_kinds[id].method, params),
						 fields[fetch->question->sort], MOST_NAMES);
}

static void search_filesystems(struct fetch *fetch)
{
	const cJSON *filesystem;

	fetch->mounts = cJSON_CreateArray();
	cJSON_ArrayForEach (filesystem, json_field(fetch->answers->mounts->result, "filesystems"))
		if (*fetch->question->search && json_field(filesystem, "monitored_since") &&
		    strcasestr(json_text(filesystem, "mount"), fetch->question->search))
			add_literal(fetch->mounts, json_text(filesystem, "mount"));
	fetch->answers->is_narrowed =
		fetch->mounts->child && cJSON_GetArraySize(fetch->mounts) <= MOST_MOUNTS_SEARCHED;
}

static void add_panes(struct fetch *fetch)
{
	const struct question *question = fetch->question;

	search_filesystems(fetch);
	for (enum pane_id id = question->first_pane; id < question->end_pane; id++)
		if (id == PANE_APPS || id == PANE_UNITS)
			add_rankings(fetch, id);
	ask_round(fetch);
	for (enum pane_id id = question->first_pane; id < question->end_pane; id++)
		(pane_kinds[id].method ? add_listed_pane : add_queried_pane)(fetch, id);
	cJSON_Delete(fetch->mounts);
}

static void pick_entry(const struct fetch *fetch, const cJSON *status, cJSON *params)
{
	const struct question *question = fetch->question;

	/* Another run of the daemon gives that fsid to another filesystem. */
	if (question->pane == PANE_FILESYSTEMS &&
	    !text_equal(question->instance, json_text(status, "instance")))
		set_literal(params, "mount", question->name);
	else
		set_literal(params, pane_kinds[question->pane].label, question->key);
}

static struct request *add_about_calls(struct fetch *fetch, const char *method)
{
	cJSON *params = with_span(fetch, ask_params(fetch->invocation));

	narrow(fetch, PANE_FILESYSTEMS, params);
	return add_request(fetch, method, params);
}

static void add_entry(struct fetch *fetch)
{
	struct answers *answers = fetch->answers;
	enum pane_id id = fetch->question->pane;
	const char *metric = pane_kinds[id].latency_metric;

	if (metric) {
		answers->latency = add_query(fetch, id, metric, NULL, NULL);
		answers->by_op = largest(add_query(fetch, id, metric, "op", NULL), "p99", OP_COUNT);
		add_steps(fetch, answers->latency);
		cJSON_AddTrueToObject(answers->latency->params, "buckets");
	}
	if (id != PANE_DISKS)
		answers->slow = add_about_calls(fetch, "slow");
	for (size_t i = fetch->asked; i < answers->count; i++)
		pick_entry(fetch, answers->status->result, answers->requests[i].params);
}

/* With a span, the round goes to the source that has it. */
static struct request *add_mounts(struct fetch *fetch)
{
	cJSON *params = with_span(fetch, ask_params(fetch->invocation));

	filter_keep_labels(params, FILESYSTEM_LABELS);
	return add_request(fetch, "mounts", params);
}

struct answers *fetch_figures(struct invocation *invocation, const struct question *question)
{
	struct fetch fetch = fetch_begin(invocation, question);
	struct answers *answers = fetch.answers;
	struct source *source = invocation->source;
	cJSON *stuck = ask_params(invocation);

	source_forget_questions(source);
	source->may_be_stale = true;
	answers->mounts = add_mounts(&fetch);
	answers->status = add_request(&fetch, "status", NULL);
	ask_round(&fetch);
	if (question->screen == SCREEN_PANES)
		add_panes(&fetch);
	else if (question->screen == SCREEN_ENTRY)
		add_entry(&fetch);
	filter_keep_labels(stuck, FILESYSTEM_LABELS);
	answers->stuck =
		add_request(&fetch, "stuck", question->end > 0 ? with_span(&fetch, stuck) : stuck);
	ask_round(&fetch);
	answers->history_start = fmin(status_history_start(answers->status->result),
				      status_history_start(source->files_status));
	answers->caveats = cJSON_CreateArray();
	source_take_caveats(source, answers->caveats);
	return answers;
}

static struct request *add_longest_call(struct fetch *fetch, const cJSON *finding, const cJSON *who,
					const char *mount)
{
	if (!json_text(who, "app") || !json_text(who, "cgroup"))
		return NULL;
	cJSON *params = cJSON_CreateObject();

	params_set_span(params, json_number(finding, "start"), json_number(finding, "end"));
	set_literal(params, "app", json_text(who, "app"));
	set_literal(params, "cgroup", json_text(who, "cgroup"));
	if (mount)
		set_literal(params, "mount", mount);
	return largest(add_request(fetch, "slow", params), "duration", 1);
}

struct answers *fetch_findings(struct invocation *invocation, const struct question *question)
{
	struct fetch fetch = fetch_begin(invocation, question);
	struct answers *answers = fetch.answers;

	if (question->screen == SCREEN_ENTRY) {
		add_mounts(&fetch);
		answers->status = add_request(&fetch, "status", NULL);
		ask_round(&fetch);
	}
	answers->why = add_about_calls(&fetch, "why");
	filter_drop_labels(answers->why->params, "io");
	if (question->screen == SCREEN_ENTRY)
		pick_entry(&fetch, answers->status->result, answers->why->params);
	ask_round(&fetch);
	for (int i = 0; question->screen == SCREEN_FINDINGS && i < MOST_FINDINGS_TRACED; i++) {
		const cJSON *finding =
			cJSON_GetArrayItem(json_field(answers->why->result, "findings"), i);
		const cJSON *culprit = finding_culprit(finding);

		answers->culprit_calls[i] =
			add_longest_call(&fetch, finding, culprit, json_text(culprit, "mount"));
		answers->victim_calls[i] = add_longest_call(
			&fetch, finding, finding_victim(finding), json_text(finding, "mount"));
	}
	ask_round(&fetch);
	return answers;
}

char *enable_collectors(struct invocation *invocation)
{
	struct failure failure = { 0 };

	for (enum pane_id id = PANE_PROCESSES; id < PANE_COUNT && !failure.code; id++)
		if (collector_is_off(invocation->source, pane_kinds[id].method))
			collector_enable_for_a_time(invocation->source, pane_kinds[id].method,
						    &failure);
	return failure.code ? failure.message
			    : xstrdup("Measuring files and processes from now on.");
}
