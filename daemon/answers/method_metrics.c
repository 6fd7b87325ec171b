// SPDX-License-Identifier: MIT
/* The method `metrics`: the catalogue. */
#include "daemon/answers/method.h"
#include "daemon/answers/query/labels.h"

static void put_values(struct buffer *out, const struct metric_label *label)
{
	json_open_list(out, label->name);
	for (const struct label_value *value = label->values; value->name; value++) {
		json_open_object(out, NULL);
		json_put_text(out, "name", value->name);
		json_put_text(out, "unit", metric_unit_name(value->unit));
		json_put_text(out, "description", value->description);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_labels(struct buffer *out, const struct metric *metric)
{
	struct label_names labels = metric_label_names(metric, false);
	const char *distinct = NULL;

	json_open_list(out, "labels");
	for (const char *const *name = labels.names; *name; name++)
		json_put_text(out, NULL, *name);
	json_close_list(out);
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		if (metric->labels[i].distinct)
			distinct = metric->labels[i].name;
	json_put_text(out, "distinct", distinct);
	json_open_object(out, "values");
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		if (metric->labels[i].values)
			put_values(out, &metric->labels[i]);
	json_close_object(out);
}

static void put_metric(struct buffer *out, const struct recording *recording,
		       const struct metric *metric)
{
	struct coverage coverage = coverage_during(
		recording, metric, (struct coverage_subject){ 0 }, period_present());

	json_open_object(out, NULL);
	json_put_text(out, "name", metric->name);
	json_put_text(out, "kind", metric_kind_name(metric->kind));
	json_put_text(out, "unit", metric_unit_name(metric->unit));
	json_put_text(out, "collector", collector_names[metric->collector]);
	json_put_text(out, "description", metric->description);
	put_labels(out, metric);
	json_put_bool(out, "available", coverage_sees_any(coverage));
	json_put_text(out, "reason", coverage.reason);
	json_close_object(out);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct buffer *out = &reply->result;

	json_open_object(out, NULL);
	json_open_list(out, "metrics");
	for (const struct metric *const *metric = request->recording->catalogue; *metric; metric++)
		put_metric(out, request->recording, *metric);
	json_close_list(out);
	json_close_object(out);
	return 0;
}

const struct method metrics_method = {
	.name = "metrics",
	.params = (const char *const[]){ NULL },
	.call = call,
};
