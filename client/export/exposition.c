// SPDX-License-Identifier: MIT
#include "client/export/exposition.h"

#include "client/export/scrape.h"
#include "client/lib/filter.h"
#include "client/lib/text.h"
#include "proto/memory.h"
#include "proto/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How a unit of the catalogue is exported. The bucket edges are part of the interface. */
static const struct unit {
	const char *name;
	const char *suffix;
	unsigned first_power, last_power;
} units[] = {
	{ "count", NULL, 0, 20 },
	{ "ns", "seconds", 10, 36 }, /* 1 µs to 69 s */
	{ "bytes", "bytes", 9, 24 }, /* 512 B to 16 MiB */
};

struct family {
	char *name;
	const struct unit *unit;
	const char *hidden_label; /* one that has gone into the name, or NULL */
};

struct number {
	char text[32];
};

static const struct unit *unit_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (text_equal(name, units[i].name))
			return &units[i];
	return &units[0];
}

/* Nanoseconds become seconds by moving the point, so that no digit changes. */
static struct number in_base_unit(uint64_t value, const struct unit *unit)
{
	struct number number;

	if (!text_equal(unit->name, "ns")) {
		snprintf(number.text, sizeof(number.text), "%" PRIu64, value);
		return number;
	}
	int length = snprintf(number.text, sizeof(number.text), "%llu.%09llu",
			      value / NS_PER_SECOND, value % NS_PER_SECOND);

	while (number.text[length - 1] == '0')
		length--;
	number.text[length - (number.text[length - 1] == '.')] = '\0';
	return number;
}

static void put_escaped(FILE *out, const char *text, bool quoted)
{
	for (; text && *text; text++) {
		if (*text == '\\' || *text == '\n' || (quoted && *text == '"'))
			fputc('\\', out);
		fputc(*text == '\n' ? 'n' : *text, out);
	}
}

static void put_header(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s ", name);
	put_escaped(out, help, false);
	fprintf(out, "\n# TYPE %s %s\n", name, type);
}

/* Prometheus takes an empty label for a missing one, so it is left out. */
static void put_sample(FILE *out, const char *name, const char *suffix, const cJSON *labels,
		       const char *value)
{
	const cJSON *label;
	bool any = false;

	fprintf(out, "%s%s", name, suffix);
	cJSON_ArrayForEach (label, labels) {
		if (!label->valuestring || !*label->valuestring)
			continue;
		fprintf(out, "%c%s=\"", any ? ',' : '{', label->string);
		put_escaped(out, label->valuestring, true);
		fputc('"', out);
		any = true;
	}
	fprintf(out, "%s %s\n", any ? "}" : "", value);
}

/* Takes the labels. */
static void put_flag(FILE *out, const char *name, cJSON *labels, bool flag)
{
	put_sample(out, name, "", labels, flag ? "1" : "0");
	cJSON_Delete(labels);
}

/* Adds a label to a set, or to a new one when that is NULL. */
static cJSON *with_label(cJSON *labels, const char *name, const char *value)
{
	labels = labels ? labels : cJSON_CreateObject();
	json_add_text(labels, name, value);
	return labels;
}

static bool has_word(const char *name, const char *word)
{
	char *padded_name = xasprintf("%s_", name);
	char *padded_word = xasprintf("_%s_", word);
	bool found = strstr(padded_name, padded_word);

	free(padded_name);
	free(padded_word);
	return found;
}

/* fs.time is iolens_fs_time_seconds_total. quantity is an entry of `values`, or NULL. */
static char *family_name(const cJSON *metric, const cJSON *quantity, const struct unit *unit)
{
	char *name = xasprintf("iolens_%s", json_text(metric, "name"));

	if (quantity)
		text_append(&name, "_%s", json_text(quantity, "name"));
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	if (unit->suffix && !has_word(name, unit->suffix))
		text_append(&name, "_%s", unit->suffix);
	if (metric_is(metric, "counter"))
		text_append(&name, "_total");
	return name;
}

static void put_field(FILE *out, const struct family *family, const char *suffix,
		      const cJSON *labels, const cJSON *field)
{
	put_sample(out, family->name, suffix, labels,
		   in_base_unit(exact_integer(field), family->unit).text);
}

static void put_bucket(FILE *out, const struct family *family, cJSON *labels, const char *edge,
		       const char *count)
{
	put_sample(out, family->name, "_bucket", with_label(labels, "le", edge), count);
	cJSON_DeleteItemFromObjectCaseSensitive(labels, "le");
}

static void put_histogram(FILE *out, const struct family *family, cJSON *labels, const cJSON *row)
{
	const struct unit *unit = family->unit;
	const char *count = json_number_text(json_field(row, "count"));

	for (unsigned power = unit->first_power; power <= unit->last_power; power++)
		put_bucket(out, family, labels, in_base_unit(1ULL << power, unit).text,
			   in_base_unit(count_up_to(row, 1ULL << power), &units[0]).text);
	put_bucket(out, family, labels, "+Inf", count);
	put_field(out, family, "_sum", labels, json_field(row, "sum"));
	put_sample(out, family->name, "_count", labels, count);
}

static void put_row(FILE *out, const cJSON *metric, const struct family *family, const cJSON *row)
{
	const cJSON *figure = json_field(row, metric_is(metric, "gauge") ? "value" : "sum");

	if (!figure)
		return;

	cJSON *labels = cJSON_Duplicate(json_field(row, "labels"), true);

	if (family->hidden_label)
		cJSON_DeleteItemFromObjectCaseSensitive(labels, family->hidden_label);
	if (metric_is(metric, "histogram"))
		put_histogram(out, family, labels, row);
	else
		put_field(out, family, "", labels, figure);
	cJSON_Delete(labels);
}

static void put_family(FILE *out, const struct inventory *inventory, const cJSON *metric,
		       const cJSON *quantity, const cJSON *answer)
{
	const struct unit *unit = unit_named(metric_value_unit(metric, quantity));
	struct family family = { family_name(metric, quantity, unit), unit,
				 metric_quantity_label(metric) };
	const cJSON *described = json_text(quantity, "description") ? quantity : metric;
	const cJSON *row;

	put_header(out, family.name, json_text(metric, "kind"),
		   json_text(described, "description"));
	cJSON_ArrayForEach (row, json_field(answer, "rows")) {
		const cJSON *labels = json_field(row, "labels");

		if (quantity && !text_equal(json_text(labels, family.hidden_label),
					    json_text(quantity, "name")))
			continue;
		if (inventory_holds(inventory, labels))
			put_row(out, metric, &family, row);
	}
	free(family.name);
}

/* One family has one unit, so a metric of several quantities becomes several families. */
static void put_metric(FILE *out, const struct inventory *inventory, const cJSON *metric,
		       const cJSON *answer)
{
	const char *label = metric_quantity_label(metric);
	const cJSON *quantity;

	if (!label) {
		put_family(out, inventory, metric, NULL, answer);
		return;
	}
	cJSON_ArrayForEach (quantity, json_field(json_field(metric, "values"), label))
		put_family(out, inventory, metric, quantity, answer);
}

static void put_daemon(FILE *out, const cJSON *status)
{
	static const char *const states[] = { "on", "off", "unavailable" };
	const cJSON *collector;

	put_header(out, "iolens_info", "gauge", "The daemon's version and the kernel it runs on.");
	put_flag(out, "iolens_info",
		 with_label(with_label(NULL, "version", json_text(status, "version")), "kernel",
			    json_text(status, "kernel")),
		 true);
	put_header(out, "iolens_start_time_seconds", "gauge", "When the daemon started.");
	fprintf(out, "iolens_start_time_seconds %.0f\n", json_number(status, "started"));
	put_header(out, "iolens_collector_state", "gauge",
		   "1 for the state that a collector is in.");
	cJSON_ArrayForEach (collector, json_field(status, "collectors"))
		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			put_flag(out, "iolens_collector_state",
				 with_label(with_label(NULL, "collector",
						       json_text(collector, "name")),
					    "state", states[i]),
				 text_equal(json_text(collector, "state"), states[i]));
}

static cJSON *filesystem_labels(const cJSON *filesystem)
{
	cJSON *labels = NULL;
	const cJSON *field;

	cJSON_ArrayForEach (field, filesystem)
		if (label_is_filesystem(field->string))
			labels = with_label(labels, field->string, field->valuestring);
	return labels;
}

static void put_topology(FILE *out, const struct inventory *inventory)
{
	const cJSON *fs, *disk;

	put_header(out, "iolens_filesystem_monitored", "gauge",
		   "Whether calls on a mounted filesystem are timed.");
	cJSON_ArrayForEach (fs, inventory->filesystems)
		if (field_is_true(fs, "mounted"))
			put_flag(out, "iolens_filesystem_monitored", filesystem_labels(fs),
				 field_is_true(fs, "monitored"));
	put_header(out, "iolens_filesystem_disk_info", "gauge", "The disks beneath a filesystem.");
	cJSON_ArrayForEach (fs, inventory->filesystems)
		cJSON_ArrayForEach (disk, json_field(fs, "disks"))
			if (field_is_true(fs, "mounted"))
				put_flag(out, "iolens_filesystem_disk_info",
					 with_label(filesystem_labels(fs), "disk",
						    json_text(disk, "name")),
					 true);
	put_header(out, "iolens_disk_traced", "gauge", "Whether a disk's requests are timed.");
	cJSON_ArrayForEach (disk, inventory->disks)
		put_flag(out, "iolens_disk_traced",
			 with_label(with_label(NULL, "disk", json_text(disk, "name")), "model",
				    json_text(disk, "model")),
			 field_is_true(disk, "traced"));
}

/* A flag of 1, unless one with these labels has been put. Takes the labels. */
static void put_once(FILE *out, const char *name, cJSON *labels, struct index *seen,
		     const cJSON *source)
{
	char *key = json_print_exact(labels);

	if (!index_get(seen, key))
		put_sample(out, name, "", labels, "1");
	index_put(seen, key, source);
	free(key);
	cJSON_Delete(labels);
}

static void put_unmeasured(FILE *out, const struct inventory *inventory,
			   const struct request *query)
{
	struct index seen = { 0 };
	const cJSON *entry;

	cJSON_ArrayForEach (entry, json_field(query->result, "unmeasured")) {
		cJSON *labels = cJSON_Duplicate(json_field(entry, "labels"), true);

		labels = with_label(labels, "metric", json_text(query->params, "metric"));
		with_label(labels, "partial", field_is_true(entry, "partial") ? "true" : "false");

		/* Entries may differ in their reason alone. */
		if (inventory_holds(inventory, labels))
			put_once(out, "iolens_unmeasured", labels, &seen, entry);
		else
			cJSON_Delete(labels);
	}
	index_clear(&seen);
}

/* What tells a series that is missing because nothing happened from one that is not measured. */
static void put_coverage(FILE *out, const struct inventory *inventory,
			 const struct request *queries, size_t count)
{
	put_header(out, "iolens_metric_available", "gauge",
		   "Whether a metric is in this scrape. 0 is not measured.");
	for (size_t i = 0; i < count; i++)
		put_flag(out, "iolens_metric_available",
			 with_label(NULL, "metric", json_text(queries[i].params, "metric")),
			 queries[i].result);
	put_header(out, "iolens_unmeasured", "gauge",
		   "What an available metric leaves out, wholly or in part.");
	for (size_t i = 0; i < count; i++)
		put_unmeasured(out, inventory, &queries[i]);
}

/* An older daemon has no watcher, and neither has a recording. */
static void put_findings(FILE *out, struct connection *connection)
{
	static const char *const names[] = { "mount", "disk", "op", "cause", "root_cause" };
	struct failure refusal = { 0 };
	cJSON *answer = connection_call(connection, "findings", NULL, &refusal);
	struct index seen = { 0 };
	const cJSON *finding;

	put_header(out, "iolens_watching", "gauge",
		   "Whether the daemon watches for findings. 0 is not measured.");
	put_flag(out, "iolens_watching", NULL, answer);
	put_header(out, "iolens_finding", "gauge", "1 while a finding of iolens why is open.");
	cJSON_ArrayForEach (finding, json_field(answer, "findings")) {
		cJSON *labels = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			labels = with_label(labels, names[i], json_text(finding, names[i]));
		put_once(out, "iolens_finding", labels, &seen, finding);
	}
	index_clear(&seen);
	cJSON_Delete(answer);
	failure_clear(&refusal);
}

static void put_task_family(FILE *out, const cJSON *answer, const char *name, const char *field,
			    const char *help)
{
	struct family family = { xasprintf("iolens_task_%s", name),
				 .unit = unit_named(has_word(name, "seconds") ? "ns" : "count") };
	const cJSON *row;

	put_header(out, family.name, "gauge", help);
	cJSON_ArrayForEach (row, json_field(answer, "processes")) {
		cJSON *labels = with_label(NULL, "pid", json_number_text(json_field(row, "pid")));
		double started = json_number(row, "started");
		char *second = started > 0 ? xasprintf("%.0f", started) : NULL;

		with_label(labels, "started", second);
		with_label(labels, "app", json_text(row, "app"));
		with_label(labels, "cgroup", json_text(row, "cgroup"));
		put_field(out, &family, "", labels, json_field(row, field));
		cJSON_Delete(labels);
		free(second);
	}
	free(family.name);
}

/* Gauges, since a process that leaves the heaviest and comes back has no running total. */
static void put_tasks(FILE *out, struct connection *connection, unsigned count)
{
	static const char *const families[][3] = {
		{ "fs_time_seconds", "time", "Time in filesystem calls, in the last minute." },
		{ "fs_calls", "calls", "Filesystem calls in the last minute." },
		{ "fs_read_bytes", "read_bytes", "Read from files in the last minute." },
		{ "fs_write_bytes", "write_bytes", "Written to files in the last minute." },
		{ "fsyncs", "fsyncs", "Calls of fsync in the last minute." },
		{ "blocked_seconds", "blocked", "Time blocked in the last minute." },
		{ "cpu_seconds", "cpu_time", "Time on a CPU in the last minute." },
		{ "runq_seconds", "runq_time", "Waiting for a CPU in the last minute." },
		{ "disk_read_bytes", "disk_read_bytes", "Read from disks in the last minute." },
		{ "disk_write_bytes", "disk_write_bytes", "Written to disks in the last minute." },
	};
	struct failure refusal = { 0 };
	cJSON *params = cJSON_CreateObject();

	cJSON_AddNumberToObject(params, "limit", count);

	cJSON *answer = connection_call(connection, "processes", params, &refusal);

	put_header(out, "iolens_tasks_available", "gauge", "Whether processes are measured.");
	put_flag(out, "iolens_tasks_available", NULL, answer);
	for (size_t i = 0; answer && i < ARRAY_SIZE(families); i++)
		put_task_family(out, answer, families[i][0], families[i][1], families[i][2]);
	if (answer) {
		put_header(out, "iolens_tasks_covered_seconds", "gauge",
			   "How much of the last minute they were measured for.");
		fprintf(out, "iolens_tasks_covered_seconds %g\n", json_number(answer, "covered"));
		put_header(out, "iolens_tasks_max_error_seconds", "gauge",
			   "The most that a process's time in filesystem calls can be short by.");
		fprintf(out, "iolens_tasks_max_error_seconds %g\n",
			json_number(json_field(answer, "max_error"), "time") / NS_PER_SECOND);
	}
	cJSON_Delete(answer);
	failure_clear(&refusal);
}

static void put_all(FILE *out, const struct scrape *scrape)
{
	const struct inventory *inventory = &scrape->inventory;

	for (size_t i = 0; i < scrape->count; i++)
		if (scrape->queries[i].result)
			put_metric(out, inventory, scrape->metrics[i], scrape->queries[i].result);
	put_coverage(out, inventory, scrape->queries, scrape->count);
	put_header(out, "iolens_incomplete", "gauge",
		   "A measured metric of which this scrape lacks the cgroups and apps, or all.");
	for (size_t i = 0; i < scrape->count; i++)
		if (scrape->missing[i])
			put_flag(out, "iolens_incomplete",
				 with_label(with_label(NULL, "metric",
						       json_text(scrape->metrics[i], "name")),
					    "missing", scrape->missing[i]),
				 true);
	put_findings(out, scrape->connection);
	put_topology(out, inventory);
	put_daemon(out, inventory->status);
}

char *exposition_scrape(struct connection *connection, bool with_who, unsigned tasks,
			struct failure *failure)
{
	struct scrape scrape;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		abort();
	failure_clear(failure);
	if (!scrape_take(&scrape, connection, with_who, failure))
		put_all(out, &scrape);
	if (tasks && !failure->code)
		put_tasks(out, connection, tasks);
	put_header(out, "iolens_up", "gauge", "Whether the daemon answered.");
	put_flag(out, "iolens_up", NULL, !failure->code);
	if (!failure->code && scrape.shortfall.code)
		failure_set(failure, scrape.shortfall.code, "%s", scrape.shortfall.message);
	scrape_clear(&scrape);
	if (ferror(out) | fclose(out))
		abort();
	return text;
}
