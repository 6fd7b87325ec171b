// SPDX-License-Identifier: MIT
#include "daemon/answers/query/subjects.h"

#include "proto/label_values.h"

static void add_filesystems(struct subjects *subjects, struct period period, bool of_any_type)
{
	const struct filter *filter = subjects->filter;

	FOR_EACH_FILESYSTEM (fs, &subjects->recording->filesystems)
		if (periods_overlap(filesystem_life(fs), period) &&
		    filter_keeps_filesystem(filter, fs) &&
		    (of_any_type || fs->type != FS_TYPE_NONE ||
		     filter_names_filesystem(filter, fs)))
			*BUFFER_PUSH(&subjects->filesystems, const struct filesystem *) = fs;
}

/*
 * The likes of /proc count only when they are named, or are all that a wildcard finds. So do those
 * that were mounted at another time.
 */
static void list_filesystems(struct subjects *subjects)
{
	bool picks = filter_picks_filesystems(subjects->filter);

	for (int of_any_type = 0; of_any_type <= picks; of_any_type++) {
		if (!subjects->filesystems.length)
			add_filesystems(subjects, subjects->period, of_any_type);
		if (!subjects->filesystems.length && picks)
			add_filesystems(subjects, period_always(), of_any_type);
	}
}

static void offer_value(struct subjects *subjects, const char *value, const struct known_disk *disk)
{
	if (!value || filter_keeps_value(subjects->filter, LABEL_OWN, value))
		*BUFFER_PUSH(&subjects->values, struct coverage_subject) =
			(struct coverage_subject){ .disk = disk, .value = value };
	else
		subjects->all_values = false;
}

bool metric_takes_device(const struct metric *metric, const struct known_disk *known)
{
	return !metric_is_by_volume(metric) || is_volume_name(known->disk.name);
}

static void add_disks(struct subjects *subjects, struct period period)
{
	BUFFER_FOR_EACH (const struct known_disk, known, &subjects->recording->disks.known)
		if (periods_overlap(disk_life(known), period) &&
		    metric_takes_device(subjects->metric, known))
			offer_value(subjects, known->disk.name, known);
}

static void list_values(struct subjects *subjects)
{
	const struct label_value *fixed = subjects->metric->labels[0].values;

	subjects->all_values = !metric_is_by_disk(subjects->metric);
	if (metric_is_by_disk(subjects->metric)) {
		add_disks(subjects, subjects->period);
		if (!subjects->values.length)
			add_disks(subjects, period_always());
	} else if (!fixed) {
		offer_value(subjects, NULL, NULL);
	}
	for (; fixed && fixed->name; fixed++)
		offer_value(subjects, fixed->name, NULL);
}

struct subjects subjects_find(const struct recording *recording, const struct metric *metric,
			      const struct filter *filter, struct period period)
{
	struct subjects subjects = { recording, metric, filter, .period = period };

	if (metric->by_filesystem ||
	    (metric_is_by_disk(metric) && filter_picks_filesystems(filter)))
		list_filesystems(&subjects);
	list_values(&subjects);
	return subjects;
}

void subjects_release(struct subjects *subjects)
{
	buffer_release(&subjects->filesystems);
	buffer_release(&subjects->values);
}
