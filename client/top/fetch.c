// SPDX-License-Identifier: MIT
#include "client/lib/ask.h"
#include "client/lib/filter.h"
#include "client/lib/text.h"
#include "client/top/top.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/names.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define MOST_APPS 500

const struct pane_kind pane_kinds[PANE_COUNT] = {
	[PANE_FILESYSTEMS] = { "FILESYSTEM", "fsid", "fs.latency", "fs.bytes" },
	[PANE_DISKS] = { "DISK", "disk", "block.latency", "block.size" },
	[PANE_APPS] = { "APP", "app", "fs.latency", "fs.bytes" },
};

const char *const column_names[COLUMN_COUNT] = { "name", "rate", "bytes", "p50", "p99", "max" };

static struct request *add_request(struct top *top, const char *method, cJSON *params)
{
	assert(top->request_count < MOST_REQUESTS);
	top->requests[top->request_count] = (struct request){ .method = method, .params = params };
	return &top->requests[top->request_count++];
}

/* The invocation's own times are blank: the keys decide the span. */
static cJSON *with_span(const struct top *top, cJSON *params)
{
	cJSON_AddNumberToObject(params, "window", top->window);
	if (top->end > 0)
		cJSON_AddNumberToObject(params, "end", top->end);
	return params;
}

static void narrow(const struct top *top, enum pane_id pane, cJSON *params)
{
	bool is_disk = pane == PANE_DISKS;

	if (is_disk)
		filter_keep_labels(params, "mount");
	/* A disk sees only three of a filesystem's operations. */
	if (is_disk && text_equal(top->op, "fsync"))
		filter_set(params, "op", "flush");
	else if (top->op &&
		 (!is_disk || text_equal(top->op, "read") || text_equal(top->op, "write")))
		filter_set(params, "op", top->op);
}

/* Whether the key `o`, or else the command line, has picked an operation of fs.other_latency. */
static bool shows_other_ops(const struct top *top)
{
	const cJSON *given = cJSON_GetArrayItem(json_field(top->invocation->where, "op"), 0);

	for (enum fs_op op = FIRST_OTHER_OP; op < OP_COUNT; op++)
		if (text_equal(top->op ? top->op : cJSON_GetStringValue(given), fs_op_names[op]))
			return true;
	return false;
}

static struct request *add_query(struct top *top, enum pane_id pane, const char *metric,
				 const char *by, int steps)
{
	if (text_equal(metric, "fs.latency") && shows_other_ops(top))
		metric = "fs.other_latency";

	cJSON *params = with_span(top, ask_query_params(top->invocation, metric, by));

	narrow(top, pane, params);
	if (steps)
		cJSON_AddNumberToObject(params, "step", ceil(top->window / steps));
	return add_request(top, "query", params);
}

static void add_pane_requests(struct top *top, int steps)
{
	bool by_latency = top->sort >= COLUMN_P50;

	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		const struct pane_kind *kind = &pane_kinds[id];

		top->panes[id].latency =
			add_query(top, id, kind->latency_metric, kind->label, steps);
		top->panes[id].bytes = add_query(top, id, kind->bytes_metric, kind->label, 0);
	}
	cJSON *apps = top->panes[PANE_APPS].latency->params;

	cJSON_AddStringToObject(apps, "sort", by_latency ? column_names[top->sort] : "count");
	cJSON_AddNumberToObject(apps, "limit", MOST_APPS);
}

static void add_detail_requests(struct top *top, int steps)
{
	struct detail *detail = &top->detail;

	detail->latency =
		add_query(top, detail->pane, pane_kinds[detail->pane].latency_metric, NULL, steps);
	cJSON_AddTrueToObject(detail->latency->params, "buckets");
	filter_set(detail->latency->params, detail->label, detail->pattern);
	detail->why = detail->slow = NULL;
	if (detail->pane == PANE_DISKS)
		return;
	detail->why = add_request(top, "why", with_span(top, ask_params(top->invocation)));
	detail->slow = add_request(top, "slow", with_span(top, ask_params(top->invocation)));
	filter_drop_labels(detail->why->params, "io");
	for (struct request *request = detail->why; request <= detail->slow; request++) {
		narrow(top, detail->pane, request->params);
		filter_set(request->params, detail->label, detail->pattern);
	}
}

static void ask_for_screen(struct top *top, int steps)
{
	cJSON *stuck = ask_params(top->invocation);
	cJSON *question = with_span(top, ask_params(top->invocation));

	requests_clear(top->requests, top->request_count);
	top->request_count = 0;
	for (enum pane_id id = 0; id < PANE_COUNT; id++)
		top->panes[id].latency = top->panes[id].bytes = NULL;
	filter_keep_labels(stuck, FILESYSTEM_LABELS);
	top->stuck = add_request(top, "stuck", top->end > 0 ? with_span(top, stuck) : stuck);
	if (top->detail.name)
		add_detail_requests(top, steps);
	else
		add_pane_requests(top, steps);
	top->mounts = add_request(top, "mounts", ask_mounts_params(question));
	cJSON_Delete(question);
	/* Last, so that it names the damage in the files that the others needed. */
	top->status = add_request(top, "status", NULL);
	source_forget_questions(top->invocation->source);
	top->invocation->source->may_be_stale = true;
	ask_batch(top->invocation, top->requests, top->request_count);
}

void top_fetch(struct top *top, int steps)
{
	struct detail *detail = &top->detail;

	ask_for_screen(top, steps);

	const char *instance = json_text(top->status->result, "instance");

	if (instance && !text_equal(instance, top->instance)) {
		free(top->instance);
		top->instance = xstrdup(instance);
		/* Another run of the daemon gives that fsid to another filesystem. */
		if (detail->name && text_equal(detail->label, "fsid")) {
			free(detail->pattern);
			detail->label = "mount";
			detail->pattern = pattern_of_literal(detail->name);
			ask_for_screen(top, steps);
		}
	}
	top_arrange(top);
}

void top_close_detail(struct top *top)
{
	free(top->detail.name);
	free(top->detail.pattern);
	top->detail = (struct detail){ 0 };
}

void top_clear(struct top *top)
{
	top_close_detail(top);
	requests_clear(top->requests, top->request_count);
	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		free(top->panes[id].entries);
		free(top->panes[id].cursor_key);
	}
	free(top->instance);
}
