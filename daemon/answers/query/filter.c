// SPDX-License-Identifier: MIT
#include "daemon/answers/query/filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/query/filter_state.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define MAX_PATTERNS 1024
#define MOST_NAMES_LOOKED_UP 8

struct filter *filter_new(const struct recording *recording, const struct metric *metric)
{
	struct filter *filter = xcalloc(1, sizeof(*filter));

	filter->recording = recording;
	filter->metric = metric;
	return filter;
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	for (int negated = 0; negated < 2; negated++) {
		for (enum label_id label = 0; label < LABEL_COUNT; label++) {
			struct condition *condition = &filter->conditions[label][negated];

			for (size_t i = 0; i < condition->count; i++)
				free(condition->patterns[i]);
			free(condition->patterns);
			pattern_index_free(condition->index);
		}
		buffer_release(&filter->mounts[negated].picks.all);
		buffer_release(&filter->mounts[negated].disks);
	}
	BUFFER_FOR_EACH (struct typed_name, name, &filter->typed_names)
		typed_name_clear(name);
	buffer_release(&filter->typed_names);
	rpc_error_clear(&filter->refusal);
	free(filter);
}

static enum label_id filter_label(const struct filter *filter, const char *name)
{
	if (metric_is_by_disk(filter->metric) && strcmp(name, "mount") == 0)
		return LABEL_MOUNT;
	return label_by_name(filter->metric, name);
}

static int fail_unknown_label(const struct filter *filter, const char *name,
			      struct rpc_error *error)
{
	struct label_names own = metric_label_names(filter->metric, true);
	struct buffer valid = { 0 };

	for (const char *const *label = own.names; *label; label++)
		*BUFFER_PUSH(&valid, const char *) = *label;
	if (metric_is_by_disk(filter->metric))
		*BUFFER_PUSH(&valid, const char *) = "mount";
	for (const char *const *label = filter->more_labels; label && *label; label++)
		*BUFFER_PUSH(&valid, const char *) = *label;
	*BUFFER_PUSH(&valid, const char *) = NULL;
	rpc_fail_unknown(error, RPC_INVALID_PARAMS, "label", name,
			 BUFFER_ITEMS(&valid, const char *));
	buffer_release(&valid);
	return -1;
}

static int check_fixed_value(const struct metric_label *label, const char *pattern,
			     struct rpc_error *error)
{
	size_t count = 0;

	if (!label->values)
		return 0;
	for (; label->values[count].name; count++)
		if (label_matches(pattern, label->values[count].name))
			return 0;

	const char **valid = xcalloc(count + 1, sizeof(*valid));

	for (size_t i = 0; i < count; i++)
		valid[i] = label->values[i].name;
	rpc_fail_unknown(error, RPC_INVALID_PARAMS, label->name, pattern, valid);
	free(valid);
	return -1;
}

static void drop_index(struct condition *condition)
{
	pattern_index_free(condition->index);
	condition->index = NULL;
}

static void add_pattern(struct filter *filter, enum label_id label, const char *pattern,
			bool negated)
{
	struct condition *condition = &filter->conditions[label][negated];
	char *text = xstrdup(pattern);

	if (label == LABEL_MOUNT)
		mount_tidy(text);
	condition->patterns =
		xreallocarray(condition->patterns, condition->count + 1, sizeof(char *));
	condition->patterns[condition->count++] = text;
	filter->pattern_count++;
	drop_index(condition);
}

static void add_own_pattern(struct filter *filter, const char *name, const char *pattern,
			    bool negated)
{
	enum label_id label = filter_label(filter, name);

	if (label == LABEL_COUNT)
		rpc_fail(&filter->refusal, RPC_INTERNAL,
			 "%s has no label \"%s\" to filter by; please report this",
			 filter->metric->name, name);
	else
		add_pattern(filter, label, pattern, negated);
}

void filter_require(struct filter *filter, const char *label, const char *value)
{
	char *pattern = pattern_of_literal(value);

	add_own_pattern(filter, label, pattern, false);
	free(pattern);
}

static void inherit_labels(struct filter *filter, const struct filter *from, enum label_id first,
			   enum label_id end)
{
	for (int negated = 0; negated < 2; negated++) {
		for (enum label_id label = first; label < end; label++) {
			const struct condition *condition = &from->conditions[label][negated];

			for (size_t i = 0; i < condition->count; i++)
				add_own_pattern(filter,
						label == LABEL_MOUNT
							? "mount"
							: label_name(from->metric, label),
						condition->patterns[i], negated);
		}
	}
}

void filter_inherit(struct filter *filter, const struct filter *from, enum label_id end)
{
	inherit_labels(filter, from, 0, end);
	for (int negated = 0; negated < 2; negated++) {
		const struct buffer *picks = &from->mounts[negated].picks.all;

		buffer_append(&filter->mounts[negated].picks.all, picks->data, picks->length);
	}
	filter->picks_are_inherited = true;
}

void filter_inherit_who(struct filter *filter, const struct filter *from)
{
	inherit_labels(filter, from, LABEL_CGROUP, LABEL_COUNT);
}

void filter_forget(struct filter *filter, enum label_id label)
{
	struct condition *condition = &filter->conditions[label][0];

	filter->pattern_count -= condition->count;
	drop_index(condition);
	while (condition->count)
		free(condition->patterns[--condition->count]);
}

static void add_typed_name(struct filter *filter, enum label_id label, const char *text,
			   bool negated)
{
	/* Only a few are worth a search of the recording each. */
	bool is_among_few = filter->value_count <= MOST_NAMES_LOOKED_UP;
	struct typed_name name =
		typed_name_read(is_among_few ? filter->recording : NULL, label, text);

	for (char **pattern = name.patterns; *pattern; pattern++)
		add_pattern(filter, label, *pattern, negated);
	if (negated || !is_among_few)
		typed_name_clear(&name);
	else
		*BUFFER_PUSH(&filter->typed_names, struct typed_name) = name;
}

static int parse_value(struct filter *filter, const char *name, const cJSON *value, bool negated,
		       struct rpc_error *error)
{
	enum label_id label = filter_label(filter, name);
	const char *pattern = cJSON_GetStringValue(value);
	char number[32];

	if (filter->value_count++ >= MAX_PATTERNS)
		return rpc_fail(error, RPC_LIMIT,
				"`where` and `not` may hold %d values; use a wildcard instead",
				MAX_PATTERNS);
	if (cJSON_IsNumber(value) && label == LABEL_FSID) {
		snprintf(number, sizeof(number), "%.15g", value->valuedouble);
		pattern = number;
	}
	if (!pattern)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`%s` in `%s` must be a string or a list of strings", name,
				negated ? "not" : "where");
	if (label >= LABEL_OWN && label < LABEL_CGROUP &&
	    check_fixed_value(&filter->metric->labels[label - LABEL_OWN], pattern, error))
		return -1;
	if (label >= LABEL_CGROUP)
		add_typed_name(filter, label, pattern, negated);
	else
		add_pattern(filter, label, pattern, negated);
	return 0;
}

static bool is_among(const char *label, const char *const *labels)
{
	while (labels && *labels && strcmp(*labels, label) != 0)
		labels++;
	return labels && *labels;
}

static int parse_conditions(struct filter *filter, const cJSON *params, bool negated,
			    struct rpc_error *error)
{
	const char *name = negated ? "not" : "where";
	const cJSON *conditions = json_field(params, name);
	const cJSON *condition, *value;

	if (conditions && !cJSON_IsObject(conditions))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`%s` must be an object, such as {\"mount\":\"/data\"}", name);
	cJSON_ArrayForEach (condition, conditions) {
		const char *label = condition->string;

		if (is_among(label, filter->more_labels))
			continue;
		if (filter_label(filter, label) == LABEL_COUNT)
			return fail_unknown_label(filter, label, error);
		if (!cJSON_IsArray(condition)) {
			if (parse_value(filter, label, condition, negated, error))
				return -1;
			continue;
		}
		if (!condition->child && !negated)
			return rpc_fail(error, RPC_INVALID_PARAMS,
					"`%s` in `where` is an empty list, which matches nothing; "
					"give it a value or leave it out",
					label);
		cJSON_ArrayForEach (value, condition)
			if (parse_value(filter, label, value, negated, error))
				return -1;
	}
	return 0;
}

struct filter *filter_parse(const struct recording *recording, const struct metric *metric,
			    const cJSON *params, struct rpc_error *error)
{
	return filter_parse_beside(recording, metric, params, NULL, error);
}

struct filter *filter_parse_beside(const struct recording *recording, const struct metric *metric,
				   const cJSON *params, const char *const *more_labels,
				   struct rpc_error *error)
{
	struct filter *filter = filter_new(recording, metric);

	filter->more_labels = more_labels;
	if (parse_conditions(filter, params, false, error) ||
	    parse_conditions(filter, params, true, error)) {
		filter_free(filter);
		return NULL;
	}
	filter_make_indexes(filter);
	return filter;
}
