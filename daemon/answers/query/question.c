// SPDX-License-Identifier: MIT
/* What a query asks: built by calls, or read from JSON parameters. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/answers/query/execution.h"
#include "daemon/answers/params.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define LARGEST_NUMBER 1e9

struct query *query_new(const struct recording *recording, const struct metric *metric,
			struct span span)
{
	struct query *query = xcalloc(1, sizeof(*query));

	query->recording = recording;
	query->metric = metric;
	query->filter = filter_new(recording, metric);
	query->span = span;
	query->sort = FIELD_NONE;
	query->over_bucket = BUCKET_COUNT;
	return query;
}

struct filter *query_filter(struct query *query)
{
	return query->filter;
}

static bool groups_by(const struct query *query, enum label_id label)
{
	for (size_t i = 0; i < query->by_count; i++)
		if (query->by[i] == label)
			return true;
	return false;
}

static int query_group_by(struct query *query, const char *name, struct rpc_error *error)
{
	enum label_id label = label_by_name(query->metric, name);
	struct label_names valid = metric_label_names(query->metric, true);

	if (label == LABEL_COUNT)
		return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "label to group by", name,
					valid.names);
	if (!groups_by(query, label))
		query->by[query->by_count++] = label;
	return 0;
}

static int query_sort(struct query *query, const char *name, size_t limit, struct rpc_error *error)
{
	const enum field *fields = kind_fields(query->metric->kind, query->has_over);
	const char *valid[FIELD_NONE + 1] = { 0 };

	query->limit = limit;
	if (!name)
		return 0;
	for (size_t i = 0; fields[i] != FIELD_NONE; i++) {
		valid[i] = field_names[fields[i]];
		if (strcmp(valid[i], name) == 0) {
			query->sort = fields[i];
			return 0;
		}
	}
	return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "field to sort by", name, valid);
}

void query_where(struct query *query, const char *label, const char *value)
{
	filter_require(query->filter, label, value);
}

void query_where_fsid(struct query *query, uint32_t fsid)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", fsid);
	query_where(query, "fsid", text);
}

void query_by(struct query *query, const char *const *labels)
{
	for (; *labels && !query->refusal.code; labels++)
		query_group_by(query, *labels, &query->refusal);
}

void query_keep_largest(struct query *query, size_t rows)
{
	query->sort = FIELD_SUM;
	query->limit = rows;
}

void query_set_step(struct query *query, uint32_t seconds)
{
	query->step = seconds;
}

void query_set_over(struct query *query, uint64_t value)
{
	query->has_over = true;
	query->over_bucket = nearest_edge_bucket(value);
}

bool query_wants_who(const struct query *query)
{
	for (size_t i = 0; i < query->by_count; i++)
		if (query->by[i] >= LABEL_CGROUP)
			return true;
	return filter_uses_who(query->filter);
}

/* Counts the values that the filter keeps, and gives their unit if they share one. */
static size_t kept_values(const struct query *query, enum label_id label, enum metric_unit *unit)
{
	const struct label_value *value = query->metric->labels[label - LABEL_OWN].values;
	const char *pattern = filter_pattern(query->filter, label, 0);
	enum metric_unit shared = UNIT_NONE;
	size_t count = 0;

	if (!value)
		return pattern && !pattern_has_wildcard(pattern) &&
				       !filter_pattern(query->filter, label, 1)
			       ? 1
			       : SIZE_MAX;
	for (; value->name; value++)
		if (filter_keeps_value(query->filter, label, value->name))
			shared = !count++ || shared == value->unit ? value->unit : UNIT_NONE;
	if (shared != UNIT_NONE)
		*unit = shared;
	return count;
}

int query_check_distinct(const struct query *query, enum metric_unit *unit, struct rpc_error *error)
{
	*unit = query->metric->unit;
	for (enum label_id label = LABEL_OWN; label < LABEL_CGROUP; label++) {
		const struct metric_label *own = &query->metric->labels[label - LABEL_OWN];

		if (own->distinct && kept_values(query, label, unit) > 1 &&
		    !groups_by(query, label))
			return rpc_fail(
				error, RPC_INVALID_PARAMS,
				"the values of `%s` in %s cannot be added up; group by `%s`, "
				"or select one of them",
				own->name, query->metric->name, own->name);
	}
	return 0;
}

static const struct metric *parse_metric(const struct metric *const *catalogue, const cJSON *params,
					 struct rpc_error *error)
{
	const char *name = json_text(params, "metric");
	const struct metric *metric = name ? metric_by_name(catalogue, name) : NULL;
	size_t count = 0;

	if (metric)
		return metric;
	if (!name) {
		rpc_fail(error, RPC_INVALID_PARAMS,
			 "`metric` must be given as a string, such as \"fs.latency\"; the method "
			 "`metrics` lists them");
		return NULL;
	}
	while (catalogue[count])
		count++;

	const char **valid = xcalloc(count + 1, sizeof(*valid));

	for (size_t i = 0; i < count; i++)
		valid[i] = catalogue[i]->name;
	rpc_fail_unknown(error, RPC_INVALID_PARAMS, "metric", name, valid);
	free(valid);
	return NULL;
}

static int parse_by(struct query *query, const cJSON *by, struct rpc_error *error)
{
	const cJSON *label = NULL;

	if (cJSON_IsString(by))
		return query_group_by(query, by->valuestring, error);
	cJSON_ArrayForEach (label, by) {
		if (!cJSON_IsString(label))
			break;
		if (query_group_by(query, label->valuestring, error))
			return -1;
	}
	if (label || (by && !cJSON_IsArray(by)))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`by` must be a list of labels, such as [\"mount\",\"op\"]");
	return 0;
}

static int parse_cursor(struct query *query, const cJSON *after, struct rpc_error *error)
{
	const char *text = cJSON_IsString(after) ? after->valuestring : "";
	char again[48];
	char *end;

	if (!after)
		return 0;
	if (query->span.given)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`after` gives everything since its cursor; leave out `window`, "
				"`start` and `end`");
	query->has_cursor = true;
	query->cursor.run = strtoull(text, &end, 16);
	query->cursor.second = *end ? strtoll(end + 1, NULL, 10) : -1;
	snprintf(again, sizeof(again), CURSOR_FORMAT, query->cursor.run, query->cursor.second);
	if (query->cursor.second < 0 || strcmp(again, text) != 0)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`after` must be the `cursor` of an earlier answer");
	return 0;
}

static int parse_step(struct query *query, const cJSON *step, struct rpc_error *error)
{
	double seconds = cJSON_GetNumberValue(step);

	if (!step)
		return 0;
	if (!(seconds > 0 && seconds <= LARGEST_NUMBER))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`step` must be a number of seconds above 0 and up to %.0f",
				LARGEST_NUMBER);
	if (query->span.total)
		return rpc_fail(
			error, RPC_INVALID_PARAMS,
			"a `window` of \"total\" has no steps; give it in seconds, or leave "
			"out `step`");
	query_set_step(query, (uint32_t)ceil(seconds));
	return 0;
}

static int parse_histogram_options(struct query *query, const cJSON *params,
				   struct rpc_error *error)
{
	const cJSON *buckets = json_field(params, "buckets");
	const cJSON *over = json_field(params, "over");
	double value = cJSON_GetNumberValue(over);

	if (buckets && !cJSON_IsBool(buckets))
		return rpc_fail(error, RPC_INVALID_PARAMS, "`buckets` must be true or false");
	query->buckets = cJSON_IsTrue(buckets);
	if ((over || query->buckets) && query->metric->kind != METRIC_HISTOGRAM)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`%s` needs a histogram, and %s is a %s; leave it out",
				over ? "over" : "buckets", query->metric->name,
				metric_kind_name(query->metric->kind));
	if (over && !(value >= 0))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`over` must be a number of %s, and not negative",
				metric_unit_name(query->metric->unit));
	if (over)
		query_set_over(query, (uint64_t)fmin(value, (double)BUCKET_TOP_EDGE));
	return 0;
}

static int parse_order(struct query *query, const cJSON *params, struct rpc_error *error)
{
	const cJSON *sort = json_field(params, "sort");
	const cJSON *limit = json_field(params, "limit");
	double rows = limit ? cJSON_GetNumberValue(limit) : 0;

	if (sort && !cJSON_IsString(sort))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`sort` must be the name of a row's field, such as \"sum\"");
	if (limit && !(rows >= 1 && rows == floor(rows)))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`limit` must be a whole number of rows, at least 1");
	return query_sort(query, cJSON_GetStringValue(sort), (size_t)fmin(rows, LARGEST_NUMBER),
			  error);
}

struct query *query_parse(const struct recording *recording, const cJSON *params, struct moment now,
			  struct rpc_error *error)
{
	static const char *const names[] = { "metric", "where", "not",   "by",   "window",
					     "start",  "end",   "after", "step", "buckets",
					     "over",   "sort",  "limit", NULL };
	const struct metric *metric;
	struct filter *filter;
	struct span span;

	if (params_check_names(cJSON_IsObject(params) ? params : NULL, names, error) ||
	    !(metric = parse_metric(recording->catalogue, params, error)) ||
	    span_parse(&span, params, now, error) ||
	    !(filter = filter_parse(recording, metric, params, error)))
		return NULL;

	struct query *query = query_new(recording, metric, span);

	filter_free(query->filter);
	query->filter = filter;
	query->where = cJSON_Duplicate(json_field(params, "where"), true);
	if (parse_by(query, json_field(params, "by"), error) ||
	    parse_cursor(query, json_field(params, "after"), error) ||
	    parse_step(query, json_field(params, "step"), error) ||
	    parse_histogram_options(query, params, error) || parse_order(query, params, error) ||
	    query_check_distinct(query, &(enum metric_unit){ UNIT_NONE }, error)) {
		query_free(query);
		return NULL;
	}
	return query;
}
