// SPDX-License-Identifier: MIT
/* What a filter keeps, and what it names. */
#include <stdio.h>
#include <string.h>

#include "daemon/answers/fields.h"
#include "daemon/answers/query/filter_state.h"
#include "proto/json.h"
#include "proto/label.h"

static bool value_matches(const struct condition *condition, const char *value)
{
	if (condition->index)
		return pattern_index_matches(condition->index, value, ALL_PATTERNS);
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
	const struct disk_stay *stays = BUFFER_ITEMS(&mounts->disks, struct disk_stay);
	size_t count = BUFFER_COUNT(&mounts->disks, struct disk_stay), first = 0;

	for (size_t high = count; first < high;) {
		size_t middle = (first + high) / 2;

		if (strcmp(stays[middle].name, name) < 0)
			first = middle + 1;
		else
			high = middle;
	}
	for (size_t i = first; i < count && strcmp(stays[i].name, name) == 0; i++)
		if (periods_overlap(stays[i].period, period))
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
	       filter_keeps_value(filter, LABEL_PERSISTENT_VOLUME, "") &&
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
		struct pattern_index *index = filter->conditions[label][0].index;

		if (index && pattern_index_matches(
				     index, label_value_of(filter->recording, &key, label, &buffer),
				     LITERAL_PATTERNS))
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

bool filter_find_unseen(const struct filter *filter, struct buffer *unseen)
{
	size_t missing[LABEL_COUNT] = { 0 };
	bool matches_nothing = false;

	BUFFER_FOR_EACH (const struct typed_name, name, &filter->typed_names) {
		struct unseen_name found;

		if (!typed_name_is_unseen(name, filter->recording, filter->metric, &found))
			continue;
		*BUFFER_PUSH(unseen, struct unseen_name) = found;
		for (char *const *pattern = name->patterns; *pattern; pattern++)
			missing[name->label]++;
		matches_nothing |= missing[name->label] == filter->conditions[name->label][0].count;
	}
	return matches_nothing;
}

void unseen_names_release(struct buffer *unseen)
{
	BUFFER_FOR_EACH (struct unseen_name, name, unseen)
		unseen_name_clear(name);
	buffer_release(unseen);
}

static void put_unseen(const struct filter *filter, struct buffer *out)
{
	struct buffer unseen = { 0 };

	filter_find_unseen(filter, &unseen);
	if (!unseen.length)
		return;
	json_open_list(out, "unseen");
	BUFFER_FOR_EACH (const struct unseen_name, name, &unseen) {
		json_open_object(out, NULL);
		json_put_text(out, "label", name->label);
		json_put_text(out, "value", name->similar.typed);
		json_open_list(out, "similar");
		for (char *const *similar = name->similar.names; *similar; similar++)
			json_put_text(out, NULL, *similar);
		json_close_list(out);
		json_put_text(out, "message", name->message);
		json_close_object(out);
	}
	json_close_list(out);
	unseen_names_release(&unseen);
}

void filter_put_picks(const struct filter *filter, struct moment now, struct buffer *out)
{
	const struct recording *recording = filter->recording;

	put_unseen(filter, out);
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
