// SPDX-License-Identifier: MIT
/* iolens metrics */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/caveats.h"
#include "client/lib/text.h"

#include <stdlib.h>

static void print_catalogue(struct view *view, const cJSON *catalogue)
{
	bool csv = view_is_csv(view);
	struct table *table = table_new_as(csv);
	cJSON *reasons = cJSON_CreateObject();
	const cJSON *metric;

	table_columns(table, ALIGN_LEFT, "metric", "kind", "unit", "measured", "labels", NULL);
	cJSON_ArrayForEach (metric, json_field(catalogue, "metrics")) {
		bool available = cJSON_IsTrue(json_field(metric, "available"));
		char *labels = text_join(json_field(metric, "labels"), " ");

		table_text(table, json_text(metric, "name"));
		table_text(table, json_text(metric, "kind"));
		table_text(table, json_text(metric, "unit"));
		table_styled(table, available ? STYLE_PLAIN : STYLE_WARNING,
			     available ? "yes" : "no");
		table_text(table, labels);
		free(labels);
		if (!csv && !available && json_field(metric, "reason"))
			remark_add(reasons, json_text(metric, "name"), json_text(metric, "reason"));
	}
	table_finish(table, NULL);
	if (!csv)
		print_line(
			STYLE_DIM,
			"unit, pod, container, namespace and pod_name go with cgroup, and "
			"persistentvolume with mount. `iolens metrics NAME` describes a metric.");
	remarks_finish(reasons);
}

static void print_values(struct view *view, const cJSON *metric, const cJSON *values)
{
	const cJSON *value;

	view_heading(view, NULL, "Values of %s%s", values->string,
		     text_equal(values->string, json_text(metric, "distinct"))
			     ? " (group by it, or select one)"
			     : "");
	if (!json_field(values->child, "description") && !json_field(values->child, "unit")) {
		cJSON_ArrayForEach (value, values)
			print_text(STYLE_PLAIN, "  %s",
				   *json_text(value, "name") ? json_text(value, "name") : "\"\"");
		print_line(STYLE_PLAIN, "%s", "");
		return;
	}
	struct table *table = table_new();

	table_columns(table, ALIGN_LEFT, values->string, "unit", "meaning", NULL);
	cJSON_ArrayForEach (value, values) {
		const char *unit = json_text(value, "unit");

		table_text(table, json_text(value, "name"));
		table_text(table, unit ? unit : json_text(metric, "unit"));
		table_text(table, json_text(value, "description"));
	}
	table_finish(table, NULL);
}

static void print_metric(struct view *view, const cJSON *metric)
{
	char *labels = text_join(json_field(metric, "labels"), " ");
	const cJSON *values;

	view_heading(view, NULL, "%s: %s, %s", json_text(metric, "name"), json_text(metric, "kind"),
		     json_text(metric, "unit"));
	print_line(STYLE_PLAIN, "%s", json_text(metric, "description"));
	print_line(STYLE_PLAIN, "Collector: %s. Labels: %s.", json_text(metric, "collector"),
		   *labels ? labels : "none");
	if (!cJSON_IsTrue(json_field(metric, "available")))
		print_line(STYLE_WARNING, "Not measured: %s", json_text(metric, "reason"));
	cJSON_ArrayForEach (values, json_field(metric, "values"))
		print_values(view, metric, values);
	free(labels);
}

static int run_metrics(struct invocation *invocation)
{
	const char *name = invocation->words[0];
	struct view view;

	view_init(&view, invocation);

	const struct request *catalogue = view_add(&view, "metrics", "metrics", NULL);
	int status = view_ask(&view, catalogue);
	const cJSON *metric = catalogue_metric(catalogue->result, name);

	if (status)
		return view_finish(&view, status);
	if (name && !metric)
		status = refuse_metric(invocation, catalogue->result, name);
	else if (name && view_is_csv(&view))
		status = usage_error(invocation, "--csv lists every metric: leave out the name");
	else if (invocation->json)
		print_json(name ? metric : catalogue->result);
	else if (name)
		print_metric(&view, metric);
	else
		print_catalogue(&view, catalogue->result);
	return view_finish(&view, status);
}

static const struct command_option options[] = {
	CSV_OPTION,
	{ 0 },
};

const struct command metrics_command = {
	.name = "metrics",
	.synopsis = "[METRIC]",
	.summary = "List the metrics and their labels, or describe one",
	.examples = "  iolens metrics\n"
		    "  iolens metrics xfs.stats\n",
	.options = options,
	.takes = TAKES_JSON | TAKES_WATCH,
	.optional_word_count = 1,
	.run = run_metrics,
};
