// SPDX-License-Identifier: MIT
/* Files may know metrics that this version does not, and the other way round. */
#include "daemon/archive/replay/loading.h"
#include "proto/memory.h"

#define MOST_METRICS 1000

static void *allocate(struct loading *loading, size_t count, size_t size)
{
	return *BUFFER_PUSH(&loading->replay->blocks, void *) = xcalloc(count, size);
}

static const char *kept_text(struct loading *loading, const cJSON *object, const char *name)
{
	return coverage_keep_text(&loading->recording->coverage, json_text(object, name));
}

static struct metric_label take_label(struct loading *loading, const cJSON *object)
{
	const cJSON *list = json_field(object, "values"), *item;
	struct label_value *values = NULL;
	size_t count = 0;

	if (list)
		values = allocate(loading, cJSON_GetArraySize(list) + 1, sizeof(*values));
	cJSON_ArrayForEach (item, list)
		if (values && json_text(item, "name"))
			values[count++] = (struct label_value){
				kept_text(loading, item, "name"),
				word_index(metric_unit_words, json_text(item, "unit"), UNIT_NONE),
				kept_text(loading, item, "description"),
			};
	return (struct metric_label){ kept_text(loading, object, "name"), count ? values : NULL,
				      cJSON_IsTrue(json_field(object, "distinct")) };
}

/* A ratio is worked out by code that this version lacks; its counters are kept. */
static const struct metric *take_metric(struct loading *loading, const cJSON *record)
{
	struct metric *metric = allocate(loading, 1, sizeof(*metric));
	const char *description = kept_text(loading, record, "description");
	const cJSON *label;
	size_t count = 0;

	*metric = (struct metric){
		.name = kept_text(loading, record, "name"),
		.description = description ? description : "",
		.kind = word_index(metric_kind_words, json_text(record, "type"), METRIC_RATIO),
		.unit = word_index(metric_unit_words, json_text(record, "unit"), UNIT_NONE),
		.collector =
			word_index(collector_names, json_text(record, "collector"), COLLECTOR_SELF),
		.by_filesystem = cJSON_IsTrue(json_field(record, "by_filesystem")),
		.who = word_index(metric_who_words, json_text(record, "who"), WHO_NONE),
	};
	cJSON_ArrayForEach (label, json_field(record, "labels"))
		if (count < METRIC_OWN_LABELS && json_text(label, "name"))
			metric->labels[count++] = take_label(loading, label);
	return metric->name && metric->kind != METRIC_RATIO && metric->unit ? metric : NULL;
}

static void add_metric(struct loading *loading, const struct metric *metric)
{
	struct buffer *list = &loading->replay->catalogue;

	*BUFFER_PUSH(list, const struct metric *) = metric;
	*(const struct metric **)buffer_room(list, sizeof(struct metric *)) = NULL;
	loading->recording->catalogue = BUFFER_ITEMS(list, const struct metric *);
}

void catalogue_build(struct loading *loading)
{
	for (const struct metric *const *metric = built_in_catalogue; *metric; metric++)
		add_metric(loading, *metric);
	BUFFER_FOR_EACH (const struct read_run, run, &loading->runs)
		BUFFER_FOR_EACH (const struct subject, subject, &run->subjects[ABOUT_METRIC]) {
			if (metric_by_name(loading->recording->catalogue, subject->key) ||
			    BUFFER_COUNT(&loading->replay->catalogue, void *) >= MOST_METRICS)
				continue;

			const struct metric *metric = take_metric(loading, subject->record);

			if (metric)
				add_metric(loading, metric);
		}
}

static const cJSON *record_of(const struct read_run *run, const struct metric *metric)
{
	BUFFER_FOR_EACH (const struct subject, subject, &run->subjects[ABOUT_METRIC])
		if (strcmp(subject->key, metric->name) == 0)
			return subject->record;
	return NULL;
}

static bool lists(const cJSON *values, const char *name)
{
	const cJSON *value;

	cJSON_ArrayForEach (value, values)
		if (same_text(json_text(value, "name"), name))
			return true;
	return !values;
}

void catalogue_shortfalls(const struct loading *loading, const struct read_run *run,
			  enum collector_id collector, struct buffer *shortfalls)
{
	static const struct coverage lacked = {
		NOT_MEASURED, .reason = "the version of iolens that recorded this did not have it"
	};
	static const struct coverage foreign = {
		PARTLY_MEASURED, .reason =
					 "this version of iolens does not know its collector, and "
					 "so cannot tell when that was on"
	};

	for (const struct metric *const *each = loading->recording->catalogue; *each; each++) {
		const struct metric *metric = *each;

		if (metric->collector != collector || !run->subjects[ABOUT_METRIC].length)
			continue;

		const cJSON *record = record_of(run, metric);
		const cJSON *label = cJSON_GetArrayItem(json_field(record, "labels"), 0);

		if (!same_text(json_text(record, "collector"), collector_names[collector]))
			*BUFFER_PUSH(shortfalls, struct shortfall) =
				(struct shortfall){ metric, NULL, record ? foreign : lacked };
		for (const struct label_value *value = metric->labels[0].values;
		     value && value->name; value++)
			if (!lists(json_field(label, "values"), value->name))
				*BUFFER_PUSH(shortfalls, struct shortfall) =
					(struct shortfall){ metric, value->name, lacked };
	}
}
