// SPDX-License-Identifier: MIT
/* The method `metrics`: the catalogue. */
#include "daemon/collectors/collectors.h"
#include "daemon/answers/query/labels.h"
#include "daemon/answers/method.h"
#include "proto/json.h"

static cJSON *values_json(const struct label_value *value)
{
	cJSON *list = cJSON_CreateArray();

	for (; value->name; value++) {
		cJSON *item = json_append_object(list);

		json_add_text(item, "name", value->name);
		json_add_text(item, "unit", metric_unit_name(value->unit));
		json_add_text(item, "description", value->description);
	}
	return list;
}

static void add_labels(cJSON *item, const struct metric *metric)
{
	struct label_names labels = metric_label_names(metric, false);
	cJSON *names = cJSON_AddArrayToObject(item, "labels");
	cJSON *values = cJSON_CreateObject();
	const char *distinct = NULL;

	for (const char *const *name = labels.names; *name; name++)
		json_append_text(names, *name);
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++) {
		const struct metric_label *label = &metric->labels[i];

		if (label->distinct)
			distinct = label->name;
		if (label->values)
			cJSON_AddItemToObject(values, label->name, values_json(label->values));
	}
	json_add_text(item, "distinct", distinct);
	cJSON_AddItemToObject(item, "values", values);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const struct metric *metric;

	reply->result = cJSON_CreateObject();

	cJSON *list = cJSON_AddArrayToObject(reply->result, "metrics");

	for (size_t i = 0; (metric = metric_at(i)); i++) {
		struct coverage coverage = metric_coverage(metric, (struct coverage_subject){ 0 });
		bool available = coverage.level == MEASURED || coverage.level == PARTLY_MEASURED;
		cJSON *item = json_append_object(list);

		json_add_text(item, "name", metric->name);
		json_add_text(item, "kind", metric_kind_name(metric->kind));
		json_add_text(item, "unit", metric_unit_name(metric->unit));
		json_add_text(item, "collector", collector_names[metric->collector]);
		json_add_text(item, "description", metric->description);
		add_labels(item, metric);
		cJSON_AddBoolToObject(item, "available", available);
		json_add_text(item, "reason", coverage.reason);
	}
	return 0;
}

const struct method metrics_method = {
	.name = "metrics",
	.params = (const char *const[]){ NULL },
	.call = call,
};
