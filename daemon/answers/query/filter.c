// SPDX-License-Identifier: MIT
#include "daemon/answers/query/filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/fields.h"
#include "daemon/answers/query/derived.h"
#include "daemon/answers/query/mount_picks.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define MAX_PATTERNS 1024

/* A label's list in `where`, or in `not`. */
struct condition {
	char **patterns;
	size_t count;
};

/* A disk, while a picked filesystem was on it. */
struct disk_stay {
	char name[DISK_NAME_SIZE];
	struct period period;
};

/* What the mount points of `where`, or of `not`, stand for. */
struct mount_condition {
	struct mount_picks picks;
	struct buffer disks; /* of struct disk_stay, for a metric by disk */
};

struct filter {
	const struct recording *recording;
	const struct metric *metric;
	struct condition conditions[LABEL_COUNT][2]; /* `where`, then `not` */
	struct mount_condition mounts[2];
	bool picks_are_inherited;
	size_t pattern_count;
	struct rpc_error refusal; /* of a condition that the daemon set itself */
};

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
		}
		buffer_release(&filter->mounts[negated].picks.all);
		buffer_release(&filter->mounts[negated].disks);
	}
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

static void add_pattern(struct filter *filter, enum label_id label, const char *pattern,
			bool negated)
{
	struct condition *condition = &filter->conditions[label][negated];
	char *text = xstrdup(pattern);

	if (label == LABEL_MOUNT)
		mount_tidy(text);
	if (label == LABEL_CONTAINER && strlen(text) > SHORT_ID_LENGTH &&
	    !text[strspn(text, HEX_DIGITS)])
		text[SHORT_ID_LENGTH] = '\0';
	condition->patterns =
		xreallocarray(condition->patterns, condition->count + 1, sizeof(char *));
	condition->patterns[condition->count++] = text;
	filter->pattern_count++;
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

void filter_inherit(struct filter *filter, const struct filter *from, enum label_id end)
{
	for (int negated = 0; negated < 2; negated++) {
		const struct buffer *picks = &from->mounts[negated].picks.all;

		for (enum label_id label = 0; label < end; label++) {
			const struct condition *condition = &from->conditions[label][negated];

			for (size_t i = 0; i < condition->count; i++)
				add_own_pattern(filter,
						label == LABEL_MOUNT
							? "mount"
							: label_name(from->metric, label),
						condition->patterns[i], negated);
		}
		buffer_append(&filter->mounts[negated].picks.all, picks->data, picks->length);
	}
	filter->picks_are_inherited = true;
}

void filter_forget(struct filter *filter, enum label_id label)
{
	struct condition *condition = &filter->conditions[label][0];

	filter->pattern_count -= condition->count;
	while (condition->count)
		free(condition->patterns[--condition->count]);
}

static int parse_value(struct filter *filter, const char *name, const cJSON *value, bool negated,
		       struct rpc_error *error)
{
	enum label_id label = filter_label(filter, name);
	const char *pattern = cJSON_GetStringValue(value);
	char number[32];

	if (filter->pattern_count >= MAX_PATTERNS)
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
	add_pattern(filter, label, pattern, negated);
	return 0;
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

struct filter *filter_parse(const struct recording *recording, const struct metric *metric,
			    const cJSON *params, struct rpc_error *error)
{
	struct filter *filter = filter_new(recording, metric);

	if (parse_conditions(filter, params, false, error) ||
	    parse_conditions(filter, params, true, error)) {
		filter_free(filter);
		return NULL;
	}
	return filter;
}

/*
 * In `not`, a wildcard is held only against the main mount point: leaving out what is mounted
 * under /var/lib/kubelet must not take the root filesystem with it for one bind mount.
 */
static int pick(struct filter *filter, const char *pattern, bool negated, struct period period,
		struct rpc_error *error)
{
	const struct filesystems *filesystems = &filter->recording->filesystems;
	struct mount_picks *picks = &filter->mounts[negated].picks;

	if (pattern_has_wildcard(pattern)) {
		mount_pick_wildcard(picks, filesystems, pattern, negated, period);
		return 0;
	}
	char *path = xstrdup(pattern);
	int result = 0;

	for (char *star = path; (star = strstr(star, "\\*")); star++)
		memmove(star, star + 1, strlen(star));
	/* To leave out what is not there is no mistake: one filter may serve many hosts. */
	if (strcmp(path, label_of_no_filesystem(filter->metric)) != 0 &&
	    !mount_pick_path(picks, filesystems, path, period) && !negated && error &&
	    strcmp(path, LABEL_OTHER) != 0)
		result = mount_fail_unknown(filesystems, path, error);
	free(path);
	return result;
}

static void add_stay(struct mount_condition *mounts, const char name[DISK_NAME_SIZE],
		     const struct filesystem *fs)
{
	struct disk_stay *stay = BUFFER_PUSH(&mounts->disks, struct disk_stay);

	memcpy(stay->name, name, sizeof(stay->name));
	stay->period = filesystem_life(fs);
}

static void find_disks(struct filter *filter, bool negated, struct period period)
{
	struct mount_condition *mounts = &filter->mounts[negated];

	mounts->disks.length = 0;
	FOR_EACH_FILESYSTEM (fs, &filter->recording->filesystems) {
		if (!mount_pick_of(&mounts->picks, fs->fsid) ||
		    (negated && !periods_overlap(filesystem_life(fs), period)))
			continue;
		for (size_t i = 0; i < fs->disk_count; i++) {
			const struct disk_use *use = &fs->disks[i];
			size_t between = metric_is_by_volume(filter->metric) ? use->via_count : 0;

			add_stay(mounts, use->disk.name, fs);
			for (size_t step = 0; step < between; step++)
				add_stay(mounts, use->via[step], fs);
		}
	}
}

int filter_resolve(struct filter *filter, struct period period, struct rpc_error *error)
{
	int result = 0;

	if (filter->refusal.code && error)
		return rpc_fail(error, filter->refusal.code, "%s", filter->refusal.message);
	for (int negated = 0; negated < 2; negated++) {
		const struct condition *condition = &filter->conditions[LABEL_MOUNT][negated];

		if (!filter->picks_are_inherited) {
			filter->mounts[negated].picks.all.length = 0;
			for (size_t i = 0; i < condition->count; i++)
				result |= pick(filter, condition->patterns[i], negated, period,
					       result ? NULL : error);
		}
		if (condition->count && metric_is_by_disk(filter->metric))
			find_disks(filter, negated, period);
	}
	return result;
}

static bool value_matches(const struct condition *condition, const char *value)
{
	for (size_t i = 0; i < condition->count; i++)
		if (label_matches(condition->patterns[i], value))
			return true;
	return false;
}

static bool mount_matches(const struct filter *filter, uint32_t fsid, bool negated)
{
	if (!filesystem_by_fsid(&filter->recording->filesystems, fsid))
		return value_matches(&filter->conditions[LABEL_MOUNT][negated],
				     fsid ? LABEL_OTHER : label_of_no_filesystem(filter->metric));
	return mount_pick_of(&filter->mounts[negated].picks, fsid);
}

static bool has_disk(const struct mount_condition *mounts, const char *name, struct period period)
{
	BUFFER_FOR_EACH (const struct disk_stay, stay, &mounts->disks)
		if (strcmp(stay->name, name) == 0 && periods_overlap(stay->period, period))
			return true;
	return false;
}

static bool filters_by_disk(const struct filter *filter)
{
	return filter_uses(filter, LABEL_MOUNT) && metric_is_by_disk(filter->metric);
}

bool filter_keeps_disk_during(const struct filter *filter, const char *disk, struct period period)
{
	return !filter->conditions[LABEL_MOUNT][0].count ||
	       has_disk(&filter->mounts[0], disk, period);
}

bool filter_disks_change(const struct filter *filter, struct period period)
{
	BUFFER_FOR_EACH (const struct disk_stay, stay, &filter->mounts[0].disks)
		if (stay->period.start_ns > period.start_ns || stay->period.end_ns < period.end_ns)
			return true;
	return false;
}

bool filter_keeps_value(const struct filter *filter, enum label_id label, const char *value)
{
	const struct condition *pair = filter->conditions[label];

	if (label == LABEL_OWN && filters_by_disk(filter) &&
	    (!filter_keeps_disk_during(filter, value, period_always()) ||
	     has_disk(&filter->mounts[1], value, period_always())))
		return false;
	return (!pair[0].count || value_matches(&pair[0], value)) &&
	       !value_matches(&pair[1], value);
}

static bool keeps_label(const struct filter *filter, const struct series_key *key,
			enum label_id label)
{
	struct label_buffer buffer;

	if (!filter_uses(filter, label) && !(label == LABEL_OWN && filters_by_disk(filter)))
		return true;
	if (label != LABEL_MOUNT)
		return filter_keeps_value(filter, label,
					  label_value_of(filter->recording, key, label, &buffer));
	return filters_by_disk(filter) ||
	       ((!filter->conditions[label][0].count || mount_matches(filter, key->fsid, false)) &&
		!mount_matches(filter, key->fsid, true));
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
		return mount_matches(filter, fs->fsid, false);
	return keeps_labels(filter, &(struct series_key){ filter->metric, .fsid = fs->fsid },
			    LABEL_OWN, false);
}

bool filter_keeps_mount_event(const struct filter *filter, const struct mount_event *event)
{
	const struct filesystem *fs =
		filesystem_by_fsid(&filter->recording->filesystems, event->fsid);
	char fsid[16];

	if (fs)
		return filter_keeps_filesystem(filter, fs);
	snprintf(fsid, sizeof(fsid), "%u", event->fsid);
	return filter_keeps_value(filter, LABEL_MOUNT, event->mount) &&
	       filter_keeps_value(filter, LABEL_FSTYPE, event->fstype) &&
	       filter_keeps_value(filter, LABEL_DEVICE, event->device) &&
	       filter_keeps_value(filter, LABEL_DEVNUM, "") &&
	       filter_keeps_value(filter, LABEL_FSID, fsid);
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
	const struct mount_pick *picked = mount_pick_of(&filter->mounts[0].picks, fs->fsid);
	struct series_key key = { .fsid = fs->fsid };
	struct label_buffer buffer;

	for (enum label_id label = LABEL_MOUNT + 1; label < LABEL_OWN; label++) {
		const struct condition *condition = &filter->conditions[label][0];

		for (size_t i = 0; i < condition->count; i++)
			if (!pattern_has_wildcard(condition->patterns[i]) &&
			    label_matches(condition->patterns[i],
					  label_value_of(filter->recording, &key, label, &buffer)))
				return true;
	}
	return picked && picked->named;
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

	return index < condition->count ? condition->patterns[index] : NULL;
}

size_t filter_pattern_count(const struct filter *filter)
{
	return filter->pattern_count;
}

void filter_put_picks(const struct filter *filter, struct moment now, struct buffer *out)
{
	const struct recording *recording = filter->recording;

	json_open_list(out, "filesystems");
	BUFFER_FOR_EACH (const struct mount_pick, picked, &filter->mounts[0].picks.all) {
		const struct filesystem *fs =
			filesystem_by_fsid(&recording->filesystems, picked->fsid);

		if (!fs || !picked->named)
			continue;
		json_open_object(out, NULL);
		json_put_fsid(out, fs->fsid);
		json_put_text(out, "mount", fs->mount);
		json_put_text(out, "fstype", fs->fstype);
		json_put_text(out, "device", fs->device);
		json_put_moment(out, "mounted_at",
				fs->seen_ns > recording->origin.start_ns ? fs->seen_ns : 0, now);
		json_put_moment(out, "unmounted_at", fs->unmounted_ns, now);
		json_close_object(out);
	}
	json_close_list(out);
}
