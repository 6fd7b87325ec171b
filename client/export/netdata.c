// SPDX-License-Identifier: MIT
/* iolens netdata: an external plugin. It waits for a missing daemon, since Netdata would not. */
#include "client/cli/commands.h"
#include "client/export/netdata_chart.h"
#include "client/export/netdata_view.h"
#include "client/lib/moment.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "proto/memory.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_INTERVAL 3600
/* Between Netdata's own charts of disks and those of networks. */
#define FIRST_PRIORITY 2900
/* Samples are taken this long after a tick, so that jitter does not move a tick between them. */
#define TICK_MARGIN_SECONDS 0.4
/* Netdata 2 ends a plugin that has written nothing for 120 s. */
#define LONGEST_SILENCE_MS 10000

struct named_view {
	char *name;
	struct view *view;
	bool wanted;
};

struct plugin {
	struct connection *connection;
	int interval;
	struct named_view *views;
	size_t view_count;
	struct chart up, collectors, findings;
	double last_tick; /* Unix time */
	bool was_down;
};

static void want_view(struct plugin *plugin, const cJSON *metric, enum view_scope scope, int place)
{
	char *name = xasprintf("%s %d", json_text(metric, "name"), scope);

	for (size_t i = 0; i < plugin->view_count; i++) {
		if (text_equal(plugin->views[i].name, name)) {
			plugin->views[i].wanted = true;
			free(name);
			return;
		}
	}
	plugin->views =
		xreallocarray(plugin->views, plugin->view_count + 1, sizeof(*plugin->views));
	plugin->views[plugin->view_count++] = (struct named_view){
		name, view_new(metric, scope, FIRST_PRIORITY + place, plugin->interval), true
	};
}

/* Keeps the views of the metrics that are available, and no others. */
static void follow_catalogue(struct plugin *plugin, const cJSON *metrics)
{
	const cJSON *metric;
	size_t kept = 0;
	int place = 0;

	cJSON_ArrayForEach (metric, metrics)
		for (enum view_scope scope = 0; scope < VIEW_SCOPE_COUNT; scope++, place++)
			if (field_is_true(metric, "available") && view_applies(metric, scope))
				want_view(plugin, metric, scope, place);
	for (size_t i = 0; i < plugin->view_count; i++) {
		if (plugin->views[i].wanted) {
			plugin->views[i].wanted = false;
			plugin->views[kept++] = plugin->views[i];
		} else {
			view_free(plugin->views[i].view);
			free(plugin->views[i].name);
		}
	}
	plugin->view_count = kept;
}

static void update_views(struct plugin *plugin, const struct inventory *inventory,
			 struct failure *failure)
{
	struct request *queries = xcalloc(plugin->view_count + 1, sizeof(*queries));
	struct subjects subjects;

	subjects_list(&subjects, inventory);
	for (size_t i = 0; i < plugin->view_count; i++) {
		queries[i].method = "query";
		queries[i].params = view_params(plugin->views[i].view);
	}
	inventory_ask(inventory, plugin->connection, queries, plugin->view_count, failure);
	for (size_t i = 0; i < plugin->view_count && !failure->code; i++) {
		if (!queries[i].result) {
			view_forget_cursor(plugin->views[i].view);
			continue;
		}
		view_update(plugin->views[i].view, &subjects, queries[i].result);
		plugin->last_tick = json_number(queries[i].result, "end");
	}
	subjects_clear(&subjects);
	requests_clear(queries, plugin->view_count);
	free(queries);
}

static void set_flag(struct chart *chart, const char *name, bool flag)
{
	struct dimension *dimension = chart_dimension(chart, name, name);

	dimension->level = flag;
	dimension->measured = true;
}

static void send_status(const struct plugin *plugin, struct chart *chart, const char *title,
			const char *units)
{
	chart_send(chart, &(struct chart_look){ .title = title,
						.units = units,
						.family = "status",
						.context = chart->id,
						.style = "line",
						.priority = FIRST_PRIORITY - 1,
						.interval = plugin->interval,
						.divisor = 1 });
}

/* A daemon that cannot watch for findings leaves a gap, not a zero. */
static void send_findings(struct plugin *plugin)
{
	struct failure refusal = { 0 };
	cJSON *answer = connection_call(plugin->connection, "findings", NULL, &refusal);
	struct chart *chart = &plugin->findings;
	const cJSON *finding;

	failure_clear(&refusal);
	if (!answer)
		return;
	chart_dimension(chart, "all", "all")->level =
		cJSON_GetArraySize(json_field(answer, "findings"));
	cJSON_ArrayForEach (finding, json_field(answer, "findings")) {
		const char *cause = json_text(finding, "root_cause");

		chart_dimension(chart, cause, cause)->level++;
	}
	for (size_t i = 0; i < chart->dimension_count; i++)
		chart->dimensions[i].measured = true;
	send_status(plugin, chart, "Open findings of iolens why, by root cause", "findings");
	cJSON_Delete(answer);
}

static void take_sample(struct plugin *plugin)
{
	struct failure failure = { 0 };
	struct inventory inventory;
	const cJSON *collector;

	if (!inventory_load(&inventory, plugin->connection, &failure)) {
		follow_catalogue(plugin, inventory.metrics);
		update_views(plugin, &inventory, &failure);
		cJSON_ArrayForEach (collector, json_field(inventory.status, "collectors"))
			set_flag(&plugin->collectors, json_text(collector, "name"),
				 text_equal(json_text(collector, "state"), "on"));
		send_status(plugin, &plugin->collectors, "Whether each collector is measuring",
			    "boolean");
		send_findings(plugin);
	}
	inventory_clear(&inventory);
	set_flag(&plugin->up, "up", !failure.code);
	send_status(plugin, &plugin->up, "Whether iolensd answers", "boolean");

	for (size_t i = 0; i < plugin->view_count && failure.code; i++)
		view_forget_cursor(plugin->views[i].view);
	if (failure.code && !plugin->was_down)
		print_error("%s", failure.message);
	plugin->was_down = failure.code;
	failure_clear(&failure);
}

/* One interval after the last sample, moved by under half a second to keep step with the ticks. */
static int64_t next_sample_ms(const struct plugin *plugin, int64_t last_ms)
{
	int64_t next_ms = last_ms + plugin->interval * 1000LL;
	double next = unix_now() + (double)(next_ms - monotonic_ms()) / 1000;
	double seconds_past = next - plugin->last_tick - TICK_MARGIN_SECONDS;

	if (plugin->was_down || !(seconds_past > 0 && seconds_past < 2 * LONGEST_INTERVAL))
		return next_ms;
	return next_ms - (((int64_t)(seconds_past * 1000) + 500) % 1000 - 500);
}

/* Netdata passes over empty lines. Returns false once it has stopped reading. */
static bool keep_alive_until(int64_t until_ms)
{
	while (!fflush(stdout)) {
		int64_t left = until_ms - monotonic_ms();

		if (left <= LONGEST_SILENCE_MS) {
			poll(NULL, 0, left > 0 ? (int)left : 0);
			return true;
		}
		poll(NULL, 0, LONGEST_SILENCE_MS);
		putchar('\n');
	}
	return false;
}

static int run_netdata(struct invocation *invocation)
{
	const char *word = invocation->words[0] ? invocation->words[0] : "1";
	char *end;
	long interval = strtol(word, &end, 10);

	if (*end || interval < 1 || interval > LONGEST_INTERVAL)
		return usage_error(invocation, "the interval is 1 to %d whole seconds, not \"%s\"",
				   LONGEST_INTERVAL, word);

	struct plugin plugin = { .connection = invocation->connection, .interval = (int)interval };

	chart_init(&plugin.up, "up", false);
	chart_init(&plugin.collectors, "collectors", false);
	chart_init(&plugin.findings, "findings", false);
	for (;;) {
		int64_t began_ms = monotonic_ms();

		take_sample(&plugin);
		if (!keep_alive_until(next_sample_ms(&plugin, began_ms)))
			break;
	}
	follow_catalogue(&plugin, NULL);
	free(plugin.views);
	chart_retire(&plugin.up);
	chart_retire(&plugin.collectors);
	chart_retire(&plugin.findings);
	return EXIT_NO_ANSWER;
}

const struct command netdata_command = {
	.name = "netdata",
	.synopsis = "[SECONDS]",
	.summary = "Feed Netdata, as an external plugin",
	.details = "Netdata starts it through iolens.plugin, and gives the interval. Its user must "
		   "be\n"
		   "in the group iolens.\n",
	.examples = "  sudo usermod -aG iolens netdata && sudo systemctl restart netdata\n",
	.optional_word_count = 1,
	.needs_daemon = true,
	.run = run_netdata,
};
