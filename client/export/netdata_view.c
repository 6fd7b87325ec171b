// SPDX-License-Identifier: MIT
#include "client/export/netdata_view.h"

#include "client/export/netdata_chart.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_APPS 50
#define APP_IDLE_SECONDS 300
#define CROWDED_APP_IDLE_SECONDS 30
/* Powers of four, since a stack of more bands cannot be read. */
#define FIRST_EDGE 1024ULL
#define EDGE_FACTOR 4

static const struct unit {
	const char *name;
	const char *level, *rate;
	uint64_t divisor;
	uint64_t last_edge;
} units[] = {
	{ "count", "count", "events/s", 1, 1ULL << 22 },
	{ "ns", "milliseconds", "milliseconds/s", 1000000, 1ULL << 32 },
	{ "bytes", "KiB", "KiB/s", 1024, 1ULL << 22 },
	{ "ratio", "percentage", "percentage", 1, 0 },
};

struct view_chart {
	struct chart chart;
	char *subject; /* "" for the host */
	char *part;    /* the value of the view's part label, the unit of a quantity, or "" */
	struct view_chart *next;
};

struct view {
	cJSON *metric;
	enum view_scope scope;
	char *context;
	const char *subject_label;   /* "fsid", "disk" or NULL */
	const char *part_label;      /* each of its values has a chart; may be NULL */
	const char *dimension_label; /* NULL for buckets, or for one dimension */
	int priority, interval;
	char *cursor;
	struct view_chart *charts;
	struct index chart_ids;
};

static const struct unit *find_unit(const char *name)
{
	size_t i = ARRAY_SIZE(units) - 1;

	while (i && !text_equal(units[i].name, name))
		i--;
	return &units[i];
}

static void add_subject(struct subjects *subjects, struct index *names, const char *key, char *name,
			const cJSON *subject)
{
	cJSON *kept = cJSON_CreateString(name);

	cJSON_AddItemToArray(subjects->names, kept);
	index_put(&subjects->by_name, name, subject);
	index_put(names, key, kept->valuestring);
	free(name);
}

void subjects_list(struct subjects *subjects, const struct inventory *inventory)
{
	const cJSON *item;

	*subjects = (struct subjects){ .names = cJSON_CreateArray() };
	cJSON_ArrayForEach (item, inventory->disks)
		add_subject(subjects, &subjects->name_of_disk, json_text(item, "name"),
			    netdata_id(json_text(item, "name")), item);
	cJSON_ArrayForEach (item, inventory->filesystems) {
		if (!field_is_true(item, "mounted"))
			continue;
		char *name = netdata_id(json_text(item, "mount"));

		/* It is mounted over another. */
		if (index_get(&subjects->by_name, name))
			text_append(&name, "_%s", json_text(item, "fsid"));
		add_subject(subjects, &subjects->name_of_fsid, json_text(item, "fsid"), name, item);
	}
}

void subjects_clear(struct subjects *subjects)
{
	index_clear(&subjects->by_name);
	index_clear(&subjects->name_of_fsid);
	index_clear(&subjects->name_of_disk);
	cJSON_Delete(subjects->names);
}

/* The index-th label that says what was measured, rather than where or for whom; or NULL. */
static const char *own_label(const cJSON *metric, int index)
{
	const cJSON *item;

	cJSON_ArrayForEach (item, json_field(metric, "labels")) {
		const char *label = item->valuestring;

		if (!label_is_filesystem(label) && !label_is_who(label) &&
		    !text_equal(label, "disk") && !index--)
			return label;
	}
	return NULL;
}

bool view_applies(const cJSON *metric, enum view_scope scope)
{
	bool adds_up = (metric_is(metric, "counter") || metric_is(metric, "ratio")) &&
		       metric_has_label(metric, "app") && !json_text(metric, "distinct");

	if (scope == VIEW_HOST)
		return adds_up && metric_has_label(metric, "fsid") && !own_label(metric, 1);
	return scope == VIEW_EACH || adds_up;
}

struct view *view_new(const cJSON *metric, enum view_scope scope, int priority, int interval)
{
	static const char *const suffixes[] = { "", "_host", "_by_app" };
	struct view *view = xcalloc(1, sizeof(*view));

	view->metric = cJSON_Duplicate(metric, true);
	view->scope = scope;
	view->priority = priority;
	view->interval = interval;
	view->context = xasprintf("%s%s", json_text(metric, "name"), suffixes[scope]);
	for (char *dot; (dot = strchr(view->context, '.'));)
		*dot = '_';
	if (scope == VIEW_EACH && metric_has_label(metric, "fsid"))
		view->subject_label = "fsid";
	else if (scope == VIEW_EACH && metric_has_label(metric, "disk"))
		view->subject_label = "disk";

	const char *first = own_label(view->metric, 0), *second = own_label(view->metric, 1);
	const char *distinct = json_text(view->metric, "distinct");

	if (scope == VIEW_BY_APP) {
		view->dimension_label = "app";
	} else if (metric_is(metric, "histogram")) {
		view->part_label = distinct ? distinct : first;
	} else {
		view->part_label = second ? first : NULL;
		view->dimension_label = second ? second : first;
	}
	return view;
}

static void drop_chart(struct view *view, struct view_chart **link)
{
	struct view_chart *chart = *link;

	*link = chart->next;
	index_remove(&view->chart_ids, chart->chart.id);
	chart_retire(&chart->chart);
	free(chart->subject);
	free(chart->part);
	free(chart);
}

void view_free(struct view *view)
{
	while (view->charts)
		drop_chart(view, &view->charts);
	cJSON_Delete(view->metric);
	free(view->context);
	free(view->cursor);
	free(view);
}

void view_forget_cursor(struct view *view)
{
	free(view->cursor);
	view->cursor = NULL;
}

cJSON *view_params(const struct view *view)
{
	const char *labels[] = { view->subject_label, view->part_label, view->dimension_label };
	cJSON *params = cJSON_CreateObject();
	cJSON *by = cJSON_AddArrayToObject(params, "by");

	json_add_text(params, "metric", json_text(view->metric, "name"));
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (labels[i])
			cJSON_AddItemToArray(by, cJSON_CreateString(labels[i]));
	if (metric_is(view->metric, "histogram"))
		cJSON_AddTrueToObject(params, "buckets");
	/* The busiest apps are first to be given a dimension. */
	if (view->scope == VIEW_BY_APP && metric_is(view->metric, "counter"))
		json_add_text(params, "sort", "sum");
	/* The first answer only says which charts there are, and where to go on from. */
	if (view->cursor)
		json_add_text(params, "after", view->cursor);
	else if (view->scope == VIEW_BY_APP)
		cJSON_AddNumberToObject(params, "window", view->interval);
	else
		json_add_text(params, "window", "total");
	return params;
}

static struct view_chart *find_chart(struct view *view, const char *subject, const char *part)
{
	char *id = xasprintf("%s%s%s", view->context, *subject ? "_" : "", subject);

	if (*part) {
		char *part_id = netdata_id(part);

		text_append(&id, "_%s", part_id);
		free(part_id);
	}
	struct view_chart *chart = index_get(&view->chart_ids, id);

	if (!chart) {
		bool counts =
			metric_is(view->metric, "counter") || metric_is(view->metric, "histogram");

		chart = xcalloc(1, sizeof(*chart));
		/* Apps come and go, and a new incremental dimension shows nothing at first. */
		chart_init(&chart->chart, id, counts && view->scope != VIEW_BY_APP);
		chart->subject = xstrdup(subject);
		chart->part = xstrdup(part);
		chart->next = view->charts;
		view->charts = chart;
		index_put(&view->chart_ids, id, chart);
	}
	free(id);
	return chart;
}

static void add_to_band(struct chart *chart, char *key, char *name, uint64_t count)
{
	chart_dimension(chart, key, name)->total += count;
	free(key);
	free(name);
}

/* A NULL row only makes the dimensions. */
static void add_buckets(const struct view *view, struct chart *chart, const cJSON *row)
{
	const struct unit *unit = find_unit(json_text(view->metric, "unit"));
	uint64_t below = 0;

	for (uint64_t edge = FIRST_EDGE; edge <= unit->last_edge; edge *= EDGE_FACTOR) {
		uint64_t count = count_up_to(row, edge);

		add_to_band(chart, xasprintf("le_%llu", (unsigned long long)edge),
			    xstrdup(format_value((double)edge, unit->name).text), count - below);
		below = count;
	}
	add_to_band(chart, xstrdup("le_inf"), xstrdup("more"),
		    exact_integer(json_field(row, "count")) - below);
}

static void add_figure(const struct view *view, struct chart *chart, const char *key,
		       const cJSON *row)
{
	bool is_ratio = metric_is(view->metric, "ratio");
	double level = json_number(row, metric_is(view->metric, "counter") ? "rate" : "value");

	if (view->scope == VIEW_BY_APP && !chart_find(chart, key)) {
		bool full = chart->dimension_count >= MOST_APPS;

		/* Ratios cannot be folded together. */
		if (isnan(level) || (full && is_ratio))
			return;
		key = full ? LABEL_OTHER : key;
	}
	struct dimension *dimension = chart_dimension(chart, key, key);

	if (isnan(level))
		return;
	dimension->total += exact_integer(json_field(row, "sum"));
	dimension->level += is_ratio ? 100 * level : level;
	dimension->has_level = true;
}

static const char *value_of(const cJSON *labels, const char *label, const char *otherwise)
{
	const char *value = label ? json_text(labels, label) : NULL;

	return value && *value ? value : otherwise;
}

static void add_row(struct view *view, const struct subjects *subjects, const cJSON *row)
{
	const cJSON *labels = json_field(row, "labels");
	const char *part = value_of(labels, view->part_label, "");
	const char *key = value_of(labels, view->dimension_label, "all");
	const char *subject = "";

	if (view->subject_label)
		subject =
			index_get(text_equal(view->subject_label, "fsid") ? &subjects->name_of_fsid
									  : &subjects->name_of_disk,
				  json_text(labels, view->subject_label));
	if (!subject)
		return;
	if (metric_quantity_label(view->metric))
		part = metric_value_unit(
			view->metric, metric_label_value(view->metric, view->dimension_label, key));

	struct chart *chart = &find_chart(view, subject, part)->chart;

	if (metric_is(view->metric, "histogram"))
		add_buckets(view, chart, view->cursor ? row : NULL);
	else
		add_figure(view, chart, key, view->cursor ? row : NULL);
}

/* dimension_value may be NULL, to ask about a whole chart. */
static bool is_measured(const struct view *view, const cJSON *answer, const cJSON *subject,
			const char *part, const char *dimension_value)
{
	const cJSON *entry, *label;

	cJSON_ArrayForEach (entry, json_field(answer, "unmeasured")) {
		bool applies = !field_is_true(entry, "partial");

		cJSON_ArrayForEach (label, json_field(entry, "labels")) {
			const char *name = label->string;
			const char *value =
				json_text(subject, text_equal(name, "disk") ? "name" : name);

			if (text_equal(name, view->part_label))
				value = part;
			else if (text_equal(name, view->dimension_label))
				value = dimension_value;
			applies = applies && text_equal(value, label->valuestring);
		}
		if (applies)
			return false;
	}
	return true;
}

/* A filesystem has its latency and stuck charts from the moment that it is mounted. */
static void add_quiet_filesystems(struct view *view, const struct subjects *subjects,
				  const cJSON *answer)
{
	const cJSON *operations = json_field(json_field(view->metric, "values"), "op");
	bool is_histogram = metric_is(view->metric, "histogram");
	const cJSON *name, *operation;

	if (!text_equal(view->subject_label, "fsid") ||
	    !(is_histogram || metric_is(view->metric, "gauge")) ||
	    !text_equal(json_text(view->metric, "collector"), "fs"))
		return;
	cJSON_ArrayForEach (name, subjects->names) {
		const cJSON *fs = index_get(&subjects->by_name, name->valuestring);

		if (!field_is_true(fs, "monitored"))
			continue;
		cJSON_ArrayForEach (operation, operations) {
			const char *op = json_text(operation, "name");

			if (!is_measured(view, answer, fs, op, op))
				continue;
			struct chart *chart =
				&find_chart(view, name->valuestring, is_histogram ? op : "")->chart;

			if (!is_histogram)
				chart_dimension(chart, op, op);
			else if (!chart->dimension_count)
				add_buckets(view, chart, NULL);
		}
	}
}

static void send_chart(const struct view *view, struct view_chart *chart, const cJSON *subject)
{
	const cJSON *metric = view->metric;
	bool is_histogram = metric_is(metric, "histogram");
	bool is_rate = is_histogram || metric_is(metric, "counter");
	const struct unit *unit =
		find_unit(metric_quantity_label(metric) ? chart->part : json_text(metric, "unit"));
	const char *where = json_text(subject, json_text(subject, "mount") ? "mount" : "name");
	char *title = xasprintf("%s%s%s%s: %s", json_text(metric, "name"), *chart->part ? " " : "",
				chart->part, view->scope == VIEW_BY_APP ? " by app" : "",
				json_text(metric, "description"));

	if (is_histogram)
		unit = find_unit("count");

	struct chart_look look = {
		.title = title,
		.units = is_rate ? unit->rate : unit->level,
		.family = where ? where : json_text(metric, "collector"),
		.context = view->context,
		.style = is_histogram || (is_rate && !json_text(metric, "distinct")) ? "stacked"
										     : "line",
		.priority = view->priority,
		.interval = view->interval,
		.divisor = unit->divisor,
		.labels = { { "mount", json_text(subject, "mount") },
			    { "fstype", json_text(subject, "fstype") },
			    { "device", json_text(subject, "device") },
			    { "disk", json_text(subject, "name") },
			    { view->part_label, view->part_label ? chart->part : NULL } },
	};

	chart_send(&chart->chart, &look);
	free(title);
}

static void send_charts(struct view *view, const struct subjects *subjects, const cJSON *answer)
{
	for (struct view_chart **link = &view->charts; *link;) {
		struct view_chart *chart = *link;
		const cJSON *subject = index_get(&subjects->by_name, chart->subject);

		if ((*chart->subject && !subject) ||
		    !is_measured(view, answer, subject, chart->part, NULL)) {
			drop_chart(view, link);
			continue;
		}
		for (size_t i = 0; i < chart->chart.dimension_count; i++) {
			struct dimension *dimension = &chart->chart.dimensions[i];
			/* No events is a rate of zero, but it is no ratio. */
			bool known = dimension->has_level || !metric_is(view->metric, "ratio");

			dimension->measured =
				known && (view->cursor || chart->chart.incremental) &&
				is_measured(view, answer, subject, chart->part, dimension->key);
		}
		send_chart(view, chart, subject);
		if (view->scope == VIEW_BY_APP)
			chart_retire_idle(&chart->chart, chart->chart.dimension_count < MOST_APPS
								 ? APP_IDLE_SECONDS
								 : CROWDED_APP_IDLE_SECONDS);
		link = &chart->next;
	}
}

void view_update(struct view *view, const struct subjects *subjects, const cJSON *answer)
{
	const cJSON *row;

	if (field_is_true(answer, "restarted") || json_number(answer, "gap") > 0)
		view_forget_cursor(view);
	/* Nothing covered: the daemon has not ticked since the last answer. */
	if (json_number(answer, "covered") > 0) {
		add_quiet_filesystems(view, subjects, answer);
		cJSON_ArrayForEach (row, json_field(answer, "rows"))
			add_row(view, subjects, row);
		send_charts(view, subjects, answer);
	}
	view_forget_cursor(view);
	if (json_text(answer, "cursor"))
		view->cursor = xstrdup(json_text(answer, "cursor"));
}
