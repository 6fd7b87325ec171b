// SPDX-License-Identifier: MIT
#include "daemon/answers/query/filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/query/derived.h"
#include "daemon/answers/query/mount_lookup.h"
#include "proto/buffer.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define MAX_PATTERNS 1024
#define NO_FILESYSTEM (-1)

struct pattern {
	char *text;
	bool wildcard;
	int64_t fsid; /* that a mount point without a wildcard stands for */
};

/* A label's list in `where`, or in `not`. */
struct condition {
	struct pattern *patterns;
	size_t count;
	struct buffer disks; /* beneath its mount points, for a metric by disk */
};

struct filter {
	const struct metric *metric;
	struct condition conditions[LABEL_COUNT][2]; /* `where`, then `not` */
	size_t pattern_count;
};

struct filter *filter_new(const struct metric *metric)
{
	struct filter *filter = xcalloc(1, sizeof(*filter));

	filter->metric = metric;
	return filter;
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	for (enum label_id label = 0; label < LABEL_COUNT; label++)
		for (int negated = 0; negated < 2; negated++) {
			struct condition *condition = &filter->conditions[label][negated];

			for (size_t i = 0; i < condition->count; i++)
				free(condition->patterns[i].text);
			free(condition->patterns);
			buffer_release(&condition->disks);
		}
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
	struct label_names valid = metric_label_names(filter->metric, true);
	size_t count = 0;

	while (valid.names[count])
		count++;
	if (metric_is_by_disk(filter->metric))
		valid.names[count] = "mount";
	return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "label", name, valid.names);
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

int filter_add(struct filter *filter, const char *name, const char *pattern, bool negated,
	       struct rpc_error *error)
{
	enum label_id label = filter_label(filter, name);

	if (label == LABEL_COUNT)
		return fail_unknown_label(filter, name, error);
	if (label >= LABEL_OWN && label < LABEL_CGROUP &&
	    check_fixed_value(&filter->metric->labels[label - LABEL_OWN], pattern, error))
		return -1;

	struct condition *condition = &filter->conditions[label][negated];
	char *text = xstrdup(pattern);

	if (label == LABEL_MOUNT)
		mount_tidy(text);
	if (label == LABEL_CONTAINER && strlen(text) > SHORT_ID_LENGTH &&
	    !text[strspn(text, HEX_DIGITS)])
		text[SHORT_ID_LENGTH] = '\0';
	condition->patterns =
		xreallocarray(condition->patterns, condition->count + 1, sizeof(struct pattern));
	condition->patterns[condition->count++] =
		(struct pattern){ text, pattern_has_wildcard(text), NO_FILESYSTEM };
	filter->pattern_count++;
	return 0;
}

void filter_forget(struct filter *filter, enum label_id label)
{
	struct condition *condition = &filter->conditions[label][0];

	filter->pattern_count -= condition->count;
	while (condition->count)
		free(condition->patterns[--condition->count].text);
}

void filter_inherit(struct filter *filter, const struct filter *from)
{
	struct rpc_error ignored = { 0 };

	for (enum label_id label = 0; label < LABEL_COUNT; label++) {
		const char *name = label == LABEL_MOUNT ? "mount" : label_name(from->metric, label);

		for (int negated = 0; negated < 2; negated++) {
			const struct condition *condition = &from->conditions[label][negated];

			for (size_t i = 0; i < condition->count; i++)
				filter_add(filter, name, condition->patterns[i].text, negated,
					   &ignored);
		}
	}
	rpc_error_clear(&ignored);
}

static int parse_value(struct filter *filter, const char *label, const cJSON *value, bool negated,
		       struct rpc_error *error)
{
	char number[32];

	if (filter->pattern_count >= MAX_PATTERNS)
		return rpc_fail(error, RPC_LIMIT,
				"`where` and `not` may hold %d values; use a wildcard instead",
				MAX_PATTERNS);
	if (cJSON_IsString(value))
		return filter_add(filter, label, value->valuestring, negated, error);
	if (!cJSON_IsNumber(value) || strcmp(label, "fsid") != 0)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`%s` in `%s` must be a string or a list of strings", label,
				negated ? "not" : "where");
	snprintf(number, sizeof(number), "%.15g", value->valuedouble);
	return filter_add(filter, label, number, negated, error);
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

struct filter *filter_parse(const struct metric *metric, const cJSON *params,
			    struct rpc_error *error)
{
	struct filter *filter = filter_new(metric);

	if (parse_conditions(filter, params, false, error) ||
	    parse_conditions(filter, params, true, error) || filter_resolve(filter, error)) {
		filter_free(filter);
		return NULL;
	}
	return filter;
}

/*
 * In `not`, a wildcard is held only against the main mount point: leaving out what is mounted
 * under /var/lib/kubelet must not take the root filesystem with it for one bind mount.
 */
static bool mount_matches(const struct condition *condition, uint32_t fsid, bool negated)
{
	const struct filesystem *fs = filesystem_by_fsid(fsid);

	for (size_t i = 0; i < condition->count; i++) {
		const struct pattern *pattern = &condition->patterns[i];

		if (!fs ? label_matches(pattern->text, LABEL_OTHER) : pattern->fsid == fsid)
			return true;
		if (fs && pattern->wildcard &&
		    (label_matches(pattern->text, fs->mount) ||
		     (!negated && mount_matches_any_point(pattern->text, fs))))
			return true;
	}
	return false;
}

static int resolve_pattern(struct pattern *pattern, bool negated, struct rpc_error *error)
{
	char *path = xstrdup(pattern->text);
	int result = 0;

	for (char *star = path; (star = strstr(star, "\\*")); star++)
		memmove(star, star + 1, strlen(star));

	const struct filesystem *fs = mount_lookup(path);

	pattern->fsid = fs ? (int64_t)fs->fsid : NO_FILESYSTEM;
	/* To leave out what is not there is no mistake: one filter may serve many hosts. */
	if (!fs && !negated && error && strcmp(path, LABEL_OTHER) != 0)
		result = mount_fail_unknown(path, error);
	free(path);
	return result;
}

static void resolve_disks(struct condition *condition, bool negated)
{
	condition->disks.length = 0;
	for (size_t i = 0; condition->count && i < filesystem_count(); i++) {
		const struct filesystem *fs = filesystem_at(i);

		if (mount_matches(condition, fs->fsid, negated))
			for (size_t d = 0; d < fs->disk_count; d++)
				*BUFFER_PUSH(&condition->disks, struct disk) = fs->disks[d].disk;
	}
}

int filter_resolve(struct filter *filter, struct rpc_error *error)
{
	int result = 0;

	for (int negated = 0; negated < 2; negated++) {
		struct condition *condition = &filter->conditions[LABEL_MOUNT][negated];

		for (size_t i = 0; i < condition->count; i++)
			if (!condition->patterns[i].wildcard &&
			    resolve_pattern(&condition->patterns[i], negated,
					    result ? NULL : error))
				result = -1;
		if (metric_is_by_disk(filter->metric))
			resolve_disks(condition, negated);
	}
	return result;
}

static bool value_matches(const struct condition *condition, const char *value)
{
	for (size_t i = 0; i < condition->count; i++)
		if (label_matches(condition->patterns[i].text, value))
			return true;
	return false;
}

static bool disk_matches(const struct condition *condition, const char *name)
{
	for (size_t i = 0; i < BUFFER_COUNT(&condition->disks, struct disk); i++)
		if (strcmp(BUFFER_ITEMS(&condition->disks, struct disk)[i].name, name) == 0)
			return true;
	return false;
}

static bool filters_by_disk(const struct filter *filter)
{
	return filter_uses(filter, LABEL_MOUNT) && metric_is_by_disk(filter->metric);
}

bool filter_keeps_value(const struct filter *filter, enum label_id label, const char *value)
{
	const struct condition *pair = filter->conditions[label];
	const struct condition *mounts = filter->conditions[LABEL_MOUNT];

	if (label == LABEL_OWN && filters_by_disk(filter) &&
	    ((mounts[0].count && !disk_matches(&mounts[0], value)) ||
	     disk_matches(&mounts[1], value)))
		return false;
	return (!pair[0].count || value_matches(&pair[0], value)) &&
	       !value_matches(&pair[1], value);
}

static bool keeps_label(const struct filter *filter, const struct series_key *key,
			enum label_id label)
{
	const struct condition *pair = filter->conditions[label];
	struct label_buffer buffer;

	if (!filter_uses(filter, label) && !(label == LABEL_OWN && filters_by_disk(filter)))
		return true;
	if (label != LABEL_MOUNT)
		return filter_keeps_value(filter, label, label_value_of(key, label, &buffer));
	return filters_by_disk(filter) ||
	       ((!pair[0].count || mount_matches(&pair[0], key->fsid, false)) &&
		!mount_matches(&pair[1], key->fsid, true));
}

static bool keeps_labels(const struct filter *filter, const struct series_key *key,
			 enum label_id end, bool unknown_passes)
{
	for (enum label_id label = 0; filter->pattern_count && label < end; label++) {
		bool unknown = label < LABEL_OWN
				       ? !key->fsid
				       : label < LABEL_CGROUP && !key->labels[label - LABEL_OWN];

		if (!(unknown && unknown_passes) && !keeps_label(filter, key, label))
			return false;
	}
	return true;
}

bool filter_keeps(const struct filter *filter, const struct series_key *key)
{
	return keeps_labels(filter, key, LABEL_COUNT, false);
}

bool filter_may_keep(const struct filter *filter, const struct series_key *key)
{
	return keeps_labels(filter, key, LABEL_COUNT, true);
}

bool filter_keeps_total(const struct filter *filter, const struct series_key *key)
{
	return keeps_labels(filter, key, LABEL_CGROUP, false);
}

bool filter_keeps_filesystem(const struct filter *filter, const struct filesystem *fs)
{
	if (filters_by_disk(filter))
		return mount_matches(&filter->conditions[LABEL_MOUNT][0], fs->fsid, false);
	return keeps_labels(filter, &(struct series_key){ .fsid = fs->fsid }, LABEL_OWN, false);
}

bool filter_uses(const struct filter *filter, enum label_id label)
{
	return filter->conditions[label][0].count || filter->conditions[label][1].count;
}

bool filter_picks_filesystems(const struct filter *filter)
{
	for (enum label_id label = 0; label < LABEL_OWN; label++)
		if (filter->conditions[label][0].count)
			return true;
	return false;
}

bool filter_names_filesystem(const struct filter *filter, const struct filesystem *fs)
{
	struct series_key key = { .fsid = fs->fsid };
	struct label_buffer buffer;

	for (enum label_id label = 0; label < LABEL_OWN; label++) {
		const struct condition *condition = &filter->conditions[label][0];

		for (size_t i = 0; i < condition->count; i++) {
			const struct pattern *pattern = &condition->patterns[i];

			if (pattern->fsid == fs->fsid ||
			    (label != LABEL_MOUNT && !pattern->wildcard &&
			     label_matches(pattern->text, label_value_of(&key, label, &buffer))))
				return true;
		}
	}
	return false;
}

bool filter_uses_who(const struct filter *filter)
{
	for (enum label_id label = LABEL_CGROUP; label < LABEL_COUNT; label++)
		if (filter_uses(filter, label))
			return true;
	return false;
}

const char *filter_pattern(const struct filter *filter, enum label_id label, size_t index)
{
	const struct condition *condition = &filter->conditions[label][0];

	return index < condition->count ? condition->patterns[index].text : NULL;
}

size_t filter_pattern_count(const struct filter *filter)
{
	return filter->pattern_count;
}
