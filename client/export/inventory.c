// SPDX-License-Identifier: MIT
#include "client/export/inventory.h"

#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>

static int copy_failure(struct failure *failure, const struct request *request)
{
	return failure_set(failure, request->failure.code, "%s", request->failure.message);
}

int inventory_load(struct inventory *inventory, struct connection *connection,
		   struct failure *failure)
{
	struct request *requests = inventory->requests;
	const cJSON *item;

	*inventory = (struct inventory){
		.requests = { { .method = "status" },
			      { .method = "metrics" },
			      { .method = "mounts" } },
	};
	connection_batch(connection, requests, ARRAY_SIZE(inventory->requests));
	for (size_t i = 0; i < ARRAY_SIZE(inventory->requests); i++)
		if (!requests[i].result)
			return copy_failure(failure, &requests[i]);
	inventory->status = requests[0].result;
	inventory->metrics = json_field(requests[1].result, "metrics");
	inventory->filesystems = json_field(requests[2].result, "filesystems");
	inventory->disks = json_field(requests[2].result, "disks");
	cJSON_ArrayForEach (item, inventory->filesystems)
		if (field_is_true(item, "mounted"))
			index_put(&inventory->mounted, json_text(item, "fsid"), item);
	cJSON_ArrayForEach (item, inventory->disks)
		index_put(&inventory->present_disks, json_text(item, "name"), item);
	return 0;
}

void inventory_clear(struct inventory *inventory)
{
	index_clear(&inventory->mounted);
	index_clear(&inventory->present_disks);
	requests_clear(inventory->requests, ARRAY_SIZE(inventory->requests));
}

int inventory_ask(const struct inventory *inventory, struct connection *connection,
		  struct request *requests, size_t count, struct failure *failure)
{
	if (count && connection_batch(connection, requests, count))
		return copy_failure(failure, requests);

	cJSON *status = connection_call(connection, "status", NULL, failure);

	if (status &&
	    !text_equal(json_text(status, "instance"), json_text(inventory->status, "instance")))
		failure_set(failure, FAILURE_NO_DAEMON,
			    "the daemon restarted while it was being asked: try again");
	cJSON_Delete(status);
	return failure->code ? -1 : 0;
}

bool inventory_holds(const struct inventory *inventory, const cJSON *labels)
{
	const char *fsid = json_text(labels, "fsid");
	const char *disk = json_text(labels, "disk");

	return (!fsid || text_equal(fsid, LABEL_OTHER) || index_get(&inventory->mounted, fsid)) &&
	       (!disk || index_get(&inventory->present_disks, disk));
}

bool metric_is(const cJSON *metric, const char *kind)
{
	return text_equal(json_text(metric, "kind"), kind);
}

bool metric_has_label(const cJSON *metric, const char *label)
{
	const cJSON *item;

	cJSON_ArrayForEach (item, json_field(metric, "labels"))
		if (text_equal(item->valuestring, label))
			return true;
	return false;
}

const char *metric_quantity_label(const cJSON *metric)
{
	const char *label = json_text(metric, "distinct");
	const cJSON *value;

	if (!label || !metric_is(metric, "counter"))
		return NULL;
	cJSON_ArrayForEach (value, json_field(json_field(metric, "values"), label))
		if (json_text(value, "unit"))
			return label;
	return NULL;
}

const cJSON *metric_label_value(const cJSON *metric, const char *label, const char *value)
{
	const cJSON *item;

	cJSON_ArrayForEach (item, json_field(json_field(metric, "values"), label))
		if (text_equal(json_text(item, "name"), value))
			return item;
	return NULL;
}

const char *metric_value_unit(const cJSON *metric, const cJSON *value)
{
	return json_text(json_text(value, "unit") ? value : metric, "unit");
}

bool label_is_filesystem(const char *label)
{
	static const char *const labels[] = { "mount", "fstype", "device", "devnum", "fsid" };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (text_equal(label, labels[i]))
			return true;
	return false;
}

bool field_is_true(const cJSON *object, const char *name)
{
	return cJSON_IsTrue(json_field(object, name));
}

uint64_t exact_integer(const cJSON *number)
{
	const char *digits = json_number_text(number);

	return digits ? strtoull(digits, NULL, 10) : 0;
}

uint64_t count_up_to(const cJSON *row, uint64_t edge)
{
	const cJSON *bucket;
	uint64_t count = 0;

	cJSON_ArrayForEach (bucket, json_field(row, "buckets")) {
		if (cJSON_GetNumberValue(cJSON_GetArrayItem(bucket, 0)) > (double)edge)
			break;
		count += exact_integer(cJSON_GetArrayItem(bucket, 1));
	}
	return count;
}
