// SPDX-License-Identifier: MIT
#include "client/lib/answer.h"

#include "client/lib/filter.h"
#include "client/lib/join.h"
#include "client/lib/text.h"

#include <math.h>
#include <string.h>

const char *row_label(const cJSON *row, const char *label)
{
	return json_text(json_field(row, "labels"), label);
}

const cJSON *first_row(const cJSON *result)
{
	return cJSON_GetArrayItem(json_field(result, "rows"), 0);
}

static bool has_value_or_none(const cJSON *row, const char *label, const char *value)
{
	const char *own = label ? row_label(row, label) : NULL;

	return !own || !value || text_equal(own, value);
}

static bool agrees(const cJSON *row, const cJSON *labels)
{
	const cJSON *own;

	cJSON_ArrayForEach (own, json_field(row, "labels")) {
		const char *wanted = json_text(labels, own->string);

		if (wanted && !text_equal(own->valuestring, wanted))
			return false;
	}
	return true;
}

/* All rows of a result have the same labels. */
static struct join_key shared_labels(const cJSON *result, const cJSON *labels, const char *label,
				     const char *value)
{
	struct join_key key = { .within = "labels" };
	const cJSON *own;

	cJSON_ArrayForEach (own, json_field(first_row(result), "labels")) {
		const char *wanted[] = { json_text(labels, own->string),
					 text_equal(own->string, label) ? value : NULL };

		for (size_t i = 0; i < 2 && key.count < MOST_JOIN_FIELDS; i++) {
			key.names[key.count] = own->string;
			key.values[key.count] = wanted[i];
			key.count += wanted[i] != NULL;
		}
	}
	return key;
}

const cJSON *next_row_like(const cJSON *result, const cJSON *labels, const cJSON *after)
{
	struct join_key key = shared_labels(result, labels, NULL, NULL);

	return join_next(json_field(result, "rows"), &key, after);
}

const cJSON *row_with(const cJSON *result, const cJSON *labels, const char *label,
		      const char *value)
{
	struct join_key key = shared_labels(result, labels, label, value);

	return join_next(json_field(result, "rows"), &key, NULL);
}

bool was_measured(const cJSON *result)
{
	return json_number(result, "covered") > 0;
}

/* A gap on a label that the caller does not tell apart leaves the rest of the amount measured. */
static bool gap_covers(const cJSON *gap, const cJSON *labels, const char *label)
{
	const cJSON *own;
	bool named = false;

	cJSON_ArrayForEach (own, json_field(gap, "labels")) {
		if (json_text(labels, own->string) || text_equal(own->string, label))
			named = true;
		else if (!text_equal(own->string, "fstype"))
			return false;
	}
	return named && agrees(gap, labels);
}

/* Among the gaps on this mount point, or with NULL, among those on none. */
static bool has_gap(const cJSON *result, const char *mount, const cJSON *labels, const char *label,
		    const char *value)
{
	const struct join_key key = { "labels", 1, { "mount" }, { mount } };

	for (const cJSON *gap = NULL;
	     (gap = join_next(json_field(result, "unmeasured"), &key, gap));)
		if (gap_covers(gap, labels, label) && has_value_or_none(gap, label, value))
			return true;
	return false;
}

double amount_with(const cJSON *result, const cJSON *labels, const char *label, const char *value,
		   const char *stat)
{
	const cJSON *row = row_with(result, labels, label, value);
	const char *mount = text_equal(label, "mount") ? value : json_text(labels, "mount");

	if (row)
		return json_number(row, stat);
	if (has_gap(result, NULL, labels, label, value) ||
	    (mount && has_gap(result, mount, labels, label, value)))
		return NAN;
	return was_measured(result) ? 0 : NAN;
}

bool filesystem_holds_data(const cJSON *filesystem)
{
	const char *device = json_text(filesystem, "device");

	return cJSON_IsTrue(json_field(filesystem, "monitored")) ||
	       json_field(filesystem, "monitored_since") || (device && strchr(device, '/'));
}

bool filesystem_is_present_or_named(const cJSON *filesystem, const cJSON *result)
{
	return cJSON_IsTrue(json_field(filesystem, "mounted")) ||
	       find_by(json_field(result, "filesystems"), "fsid", json_text(filesystem, "fsid"));
}

bool filesystem_is_in_answer(const cJSON *filesystem, const cJSON *result)
{
	bool monitored = cJSON_IsTrue(json_field(filesystem, "mounted"))
				 ? cJSON_IsTrue(json_field(filesystem, "monitored"))
				 : json_field(filesystem, "monitored_since") != NULL;

	return next_row_like(result, filesystem, NULL) ||
	       (monitored && filesystem_is_present_or_named(filesystem, result));
}

bool filesystem_was_watched(const cJSON *filesystem, const cJSON *params, const cJSON *result)
{
	const cJSON *op = cJSON_GetArrayItem(json_field(json_field(params, "where"), "op"), 0);

	return next_row_like(result, filesystem, NULL) ||
	       (json_number(filesystem, "monitored_since") <= json_number(result, "end") &&
		!(json_number(filesystem, "unmounted_at") < json_number(result, "start")) &&
		!isnan(amount_with(result, filesystem, op ? "op" : NULL, cJSON_GetStringValue(op),
				   "count")));
}

bool disk_is_picked(const struct request *mounts, const cJSON *result, const char *disk)
{
	const cJSON *filesystem;

	if (!params_use_labels(mounts->params, FILESYSTEM_LABELS))
		return true;
	cJSON_ArrayForEach (filesystem, json_field(mounts->result, "filesystems"))
		if (find_by(json_field(filesystem, "disks"), "name", disk) &&
		    filesystem_is_present_or_named(filesystem, result))
			return true;
	return false;
}

const cJSON *find_by(const cJSON *list, const char *field, const char *text)
{
	return text ? join_next(list, &(struct join_key){ NULL, 1, { field }, { text } }, NULL)
		    : NULL;
}

const cJSON *catalogue_metric(const cJSON *catalogue, const char *metric)
{
	return find_by(json_field(catalogue, "metrics"), "name", metric);
}

const char *catalogue_unit(const cJSON *metric, const cJSON *params, const cJSON *row)
{
	const char *label = json_text(metric, "distinct");

	if (!label)
		return json_text(metric, "unit");
	const cJSON *chosen = json_field(json_field(params, "where"), label);
	const char *value = row_label(row, label);

	if (!value)
		value = cJSON_GetStringValue(cJSON_GetArrayItem(chosen, 0));
	const cJSON *values = json_field(json_field(metric, "values"), label);
	const char *unit = json_text(find_by(values, "name", value), "unit");

	return unit ? unit : json_text(metric, "unit");
}
